use errors::{parse_address, AddressError};

#[test]
fn parses() {
    assert_eq!(parse_address("db:5432"), Ok(("db", 5432)));
}

#[test]
fn needs_a_colon() {
    assert_eq!(parse_address("db"), Err(AddressError::NoColon));
}
