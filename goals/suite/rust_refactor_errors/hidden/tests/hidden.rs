use errors::{parse_address, AddressError};

#[test]
fn keeps_rules() {
    assert_eq!(parse_address("a:b:80"), Ok(("a:b", 80)));
    assert_eq!(parse_address(":x"), Err(AddressError::EmptyHost));
    assert_eq!(parse_address("a:0"), Err(AddressError::BadPort("0".into())));
}

#[test]
fn keeps_messages() {
    let error: Box<dyn std::error::Error> = Box::new(parse_address("a:x").unwrap_err());
    assert_eq!(error.to_string(), "bad port \"x\"");
    assert_eq!(AddressError::NoColon.to_string(), "expected host:port");
    assert_eq!(AddressError::EmptyHost.to_string(), "the host is empty");
}
