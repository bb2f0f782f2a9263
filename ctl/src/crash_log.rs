//! `state/crash.log`: why a service died, for the morning after.

use std::backtrace::Backtrace;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use agentloop_proto::{Error, ErrorKind, VERSION};
use agentloop_root::Root;

const MAX_BYTES: u64 = 1 << 20;

pub fn record_panics(root: &Root) {
    let (file, print) = (root.crash_log(), std::panic::take_hook());
    std::panic::set_hook(Box::new(move |panic| {
        append(&file, &format!("{panic}\n{}", Backtrace::force_capture()));
        print(panic);
    }));
}

/// Errors that a person caused, and was told about, are no crash.
pub fn record_error(root: &Root, error: &Error) {
    if matches!(error.kind, ErrorKind::Failed | ErrorKind::Unavailable) {
        append(&root.crash_log(), &error.message);
    }
}

/// There is nobody left to tell if this fails.
fn append(file: &Path, text: &str) {
    if file.metadata().is_ok_and(|found| found.len() > MAX_BYTES) {
        let _ = std::fs::rename(file, file.with_added_extension("1"));
    }
    let opened = File::options().create(true).append(true).open(file);
    let _ = opened.and_then(|mut log| {
        writeln!(
            log,
            "{:.3} agentloop {VERSION}: {text}",
            jiff::Timestamp::now()
        )
    });
}
