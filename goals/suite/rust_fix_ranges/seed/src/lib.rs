/// Joins inclusive ranges.
pub fn merge(ranges: &[(u32, u32)]) -> Vec<(u32, u32)> {
    let mut merged: Vec<(u32, u32)> = Vec::new();
    for &(start, end) in ranges {
        match merged.last_mut() {
            Some(last) if start < last.1 => last.1 = end,
            _ => merged.push((start, end)),
        }
    }
    merged
}
