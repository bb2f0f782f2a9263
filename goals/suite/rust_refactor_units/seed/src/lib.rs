pub fn to_mm(value: u64, unit: &str) -> Option<u64> {
    match unit.trim().to_lowercase().as_str() {
        "mm" => Some(value),
        "cm" => value.checked_mul(10),
        "m" | "metre" => value.checked_mul(1000),
        _ => None,
    }
}

pub fn from_mm(value: u64, unit: &str) -> Option<u64> {
    match unit.trim().to_lowercase().as_str() {
        "mm" => Some(value),
        "cm" => Some(value / 10),
        "m" | "metre" => Some(value / 1000),
        _ => None,
    }
}
