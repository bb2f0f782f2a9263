use truncate::truncate;

#[test]
fn counts_characters() {
    assert_eq!(truncate("ทะเล", 4), "ทะเล");
    assert_eq!(truncate("มหาสารคาม", 4), "มหา…");
}

#[test]
fn tiny_limits() {
    assert_eq!(truncate("abc", 1), "…");
    assert_eq!(truncate("abc", 0), "");
}
