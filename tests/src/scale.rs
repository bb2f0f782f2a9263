//! How hard the property and stress tests try.

use proptest::test_runner::{Config, RngSeed};

/// Property tests try the same cases on every run. With `LONG=1` they serve as fuzzers.
pub fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(2027),
        cases: scaled(256, 300_000) as u32,
        failure_persistence: None,
        ..Config::default()
    }
}

/// `LONG=1` turns the stress tests up to their full size.
pub fn scaled(usual: usize, long: usize) -> usize {
    if std::env::var_os("LONG").is_some() {
        long
    } else {
        usual
    }
}
