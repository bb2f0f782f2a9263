//! Adding up and showing tests, tokens and cost.

use std::fmt;
use std::ops::Add;

use crate::v1::{TestCounts, Tokens, Usage};

impl TestCounts {
    pub fn executed(&self) -> u32 {
        self.passed.saturating_add(self.failed)
    }
}

impl Add for TestCounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            passed: self.passed.saturating_add(other.passed),
            failed: self.failed.saturating_add(other.failed),
            skipped: self.skipped.saturating_add(other.skipped),
        }
    }
}

impl fmt::Display for TestCounts {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} passed, {} failed", self.passed, self.failed)?;
        if self.skipped > 0 {
            write!(formatter, ", {} skipped", self.skipped)?;
        }
        Ok(())
    }
}

impl Tokens {
    pub fn all_input(&self) -> u64 {
        self.input
            .saturating_add(self.cache_read)
            .saturating_add(self.cache_write)
    }
}

impl Add for Tokens {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            cache_write: self.cache_write.saturating_add(other.cache_write),
        }
    }
}

impl Usage {
    pub const FREE: Self = Self {
        tokens: None,
        cost_usd: Some(0.0),
        cost_is_estimate: false,
        cache_write_1h: 0,
    };
}

/// An unknown cost makes the sum unknown.
impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let tokens = self.tokens.unwrap_or_default() + other.tokens.unwrap_or_default();
        let cost_usd = match (self.cost_usd, other.cost_usd) {
            (Some(own), Some(added)) => Some(own + added),
            _ => None,
        };
        Self {
            tokens: Some(tokens),
            cost_usd,
            cost_is_estimate: self.cost_is_estimate || other.cost_is_estimate,
            cache_write_1h: self.cache_write_1h.saturating_add(other.cache_write_1h),
        }
    }
}

/// The cost, with `~` for an estimate.
impl fmt::Display for Usage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.cost_usd {
            Some(cost) if self.cost_is_estimate => write!(formatter, "~${cost:.4}"),
            Some(cost) => write!(formatter, "${cost:.4}"),
            None => formatter.write_str("cost unknown"),
        }
    }
}
