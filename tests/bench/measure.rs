//! Clocks and gauges. Memory, CPU time and open files are read from /proc, and are null without it.

use std::time::Instant;

use agentloop_tests::{Running, Scene};

/// Under `target`, since the temporary folder may be in memory, where a sync costs nothing.
pub fn scene() -> Scene {
    Scene::inside(
        env!("CARGO_BIN_EXE_agentloop"),
        env!("CARGO_TARGET_TMPDIR").as_ref(),
    )
}

pub fn ms_since(start: Instant) -> f64 {
    (start.elapsed().as_secs_f64() * 1e5).round() / 100.0
}

pub fn ms<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    work();
    ms_since(start)
}

pub fn percentile(samples: &mut [f64], percent: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() * percent).div_ceil(100) - 1]
}

pub fn median_ms<T>(times: usize, mut work: impl FnMut() -> T) -> f64 {
    percentile(
        &mut (0..times).map(|_| ms(&mut work)).collect::<Vec<_>>(),
        50,
    )
}

fn read(process: &Running, file: &str) -> Option<String> {
    std::fs::read_to_string(format!("/proc/{}/{file}", process.child.id())).ok()
}

/// `field` is VmRSS for now, or VmHWM for the peak.
pub fn mib(process: &Running, field: &str) -> Option<u64> {
    let status = read(process, "status")?;
    let (_, after_name) = status.split_once(&format!("{field}:"))?;
    let kib: u64 = after_name.split_whitespace().next()?.parse().ok()?;
    Some(kib / 1024)
}

pub fn cpu_ticks(process: &Running) -> Option<u64> {
    read(process, "stat")?
        .split(' ')
        .skip(13)
        .take(2)
        .map(|ticks| ticks.parse::<u64>().ok())
        .sum()
}

pub fn open_files(process: &Running) -> Option<usize> {
    std::fs::read_dir(format!("/proc/{}/fd", process.child.id()))
        .ok()
        .map(Iterator::count)
}
