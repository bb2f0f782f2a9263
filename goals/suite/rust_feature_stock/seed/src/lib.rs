mod error;

pub use error::StockError;
use std::collections::HashMap;

#[derive(Default)]
pub struct Stock {
    counts: HashMap<String, u32>,
}

impl Stock {
    pub fn add(&mut self, item: &str, count: u32) {
        *self.counts.entry(item.to_string()).or_default() += count;
    }

    pub fn count(&self, item: &str) -> Result<u32, StockError> {
        let count = self.counts.get(item).copied();
        count.ok_or_else(|| StockError::Unknown(item.to_string()))
    }
}
