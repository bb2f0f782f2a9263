use truncate::truncate;

#[test]
fn cuts_english() {
    assert_eq!(truncate("warehouse", 5), "ware…");
}

#[test]
fn cuts_thai() {
    assert_eq!(truncate("ภาษาไทย", 5), "ภาษา…");
}
