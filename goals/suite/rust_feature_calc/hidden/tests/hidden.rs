use calc::eval;

#[test]
fn goes_left_to_right() {
    assert_eq!(eval("50 - 7 / 2 * 4 - 1"), Some(37));
    assert_eq!(eval("-7 / 2"), Some(-3));
}

#[test]
fn refuses() {
    for text in ["1 / 0", "2 *", "* 2", "2 * * 3", "2 3", "", "9223372036854775807 * 2", "-9223372036854775808 / -1"] {
        assert_eq!(eval(text), None, "{text}");
    }
}
