use units::{from_mm, to_mm, units::Unit};

#[test]
fn keeps_spellings() {
    assert_eq!(Unit::parse(" Metre ").map(Unit::millimetres), Some(1000));
    assert_eq!(Unit::parse("MM"), Some(Unit::Mm));
}

#[test]
fn keeps_edges() {
    assert_eq!(to_mm(u64::MAX, "cm"), None);
    assert_eq!(from_mm(1999, "M"), Some(1));
    assert_eq!(from_mm(1, "ft"), None);
}
