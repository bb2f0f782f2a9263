use units::{from_mm, to_mm, units::Unit};

#[test]
fn parses() {
    assert_eq!(Unit::parse("cm"), Some(Unit::Cm));
}

#[test]
fn converts() {
    assert_eq!(to_mm(2, "m"), Some(2000));
    assert_eq!(from_mm(30, "cm"), Some(3));
}
