use ranges::merge;

#[test]
fn joins_overlaps() {
    assert_eq!(merge(&[(1, 5), (3, 8)]), [(1, 8)]);
}

#[test]
fn sorts() {
    assert_eq!(merge(&[(7, 9), (1, 2)]), [(1, 2), (7, 9)]);
}
