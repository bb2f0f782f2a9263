use calc::eval;

#[test]
fn adds() {
    assert_eq!(eval("1 + 2 - 4"), Some(-1));
}

#[test]
fn multiplies_first() {
    assert_eq!(eval("2 + 3 * 4"), Some(14));
}

#[test]
fn divides() {
    assert_eq!(eval("9 / 2"), Some(4));
}
