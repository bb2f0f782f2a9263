//! The program as a user meets it. Tests that need more than Rust, git and Python are ignored by
//! default and run in CI.

mod attempts;
mod cheats;
#[cfg(target_os = "linux")]
mod claude_cli;
#[cfg(unix)]
mod clean_checkout;
mod collectors;
mod commands;
mod consent;
mod conversation;
mod counting;
mod crashes;
#[cfg(target_os = "linux")]
mod deployment;
mod diagnostics;
mod evidence;
mod faults;
mod fleet;
mod honest_work;
#[cfg(target_os = "linux")]
mod images;
#[cfg(target_os = "linux")]
mod kubernetes;
mod lab;
mod levels;
mod limits;
#[cfg(target_os = "linux")]
mod networks;
mod providers;
mod questions;
mod queue;
mod repo;
mod reuse;
mod review;
mod run;
#[cfg(target_os = "linux")]
mod sandbox;
mod secret_files;
mod secrets;
mod services;
mod shell;
mod space;
mod suite_runs;
mod toolchains;
mod tools;
mod upgrade;
mod watching;
mod web;
#[cfg(windows)]
mod windows;

use std::path::{Path, PathBuf};

use agentloop_tests::Scene;
use serde_json::Value;

const PROGRAM: &str = env!("CARGO_BIN_EXE_agentloop");

fn scene() -> Scene {
    Scene::new(PROGRAM)
}

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .unwrap()
        .join(path)
}

/// Fails for a missing key, where `as_u64() <= Some(limit)` would hold.
#[track_caller]
fn number(value: &Value) -> usize {
    let Some(number) = value.as_u64() else {
        panic!("{value} is not a whole number");
    };
    number as usize
}

#[track_caller]
fn assert_says(text: impl Into<Value>, part: &str) {
    let text = text.into();
    assert!(
        text.as_str().is_some_and(|text| text.contains(part)),
        "{part:?} is not in {}",
        text.as_str().unwrap_or("a value that is no text")
    );
}
