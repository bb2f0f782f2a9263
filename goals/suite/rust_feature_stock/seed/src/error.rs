use std::fmt;

#[derive(Debug, PartialEq)]
pub enum StockError {
    Unknown(String),
}

impl fmt::Display for StockError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unknown(item) => write!(f, "{item}: unknown"),
        }
    }
}
