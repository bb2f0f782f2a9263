use ranges::merge;

#[test]
fn nested_and_adjacent() {
    assert_eq!(merge(&[(21, 22), (0, 20), (4, 6), (24, 24)]), [(0, 22), (24, 24)]);
}

#[test]
fn extremes() {
    assert_eq!(merge(&[(5, u32::MAX), (9, 10)]), [(5, u32::MAX)]);
    assert!(merge(&[]).is_empty());
}
