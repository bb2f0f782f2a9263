//! For tests that need mounts or a network of their own.

use std::process::Command;

const MARK: &str = "TEST_HAS_OWN_NAMESPACES";

/// Runs the calling test again in new user, mount and network namespaces, where only loopback exists. Returns true
/// there, and false in the first process once that run has passed.
pub fn entered() -> bool {
    if std::env::var_os(MARK).is_some() {
        shell("ip link set lo up");
        return true;
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let mut again = Command::new("unshare");
    again
        .args(["--map-root-user", "--mount", "--net"])
        .arg(std::env::current_exe().unwrap());
    let done = again
        .args([&test, "--exact", "--include-ignored", "--nocapture"])
        .env(MARK, "1")
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&done.stdout) + String::from_utf8_lossy(&done.stderr);
    assert!(
        done.status.success() && printed.contains("1 passed"),
        "{printed}"
    );
    printed
        .lines()
        .filter(|line| line.starts_with("measured"))
        .for_each(|line| println!("{line}"));
    false
}

#[track_caller]
pub fn shell(script: &str) {
    let done = Command::new("sh").args(["-ec", script]).output().unwrap();
    assert!(
        done.status.success(),
        "{script}: {}",
        String::from_utf8_lossy(&done.stderr)
    );
}
