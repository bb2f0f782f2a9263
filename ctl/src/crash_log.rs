//! `state/crash.log`: why a service died, for the morning after.

use std::backtrace::Backtrace;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use agentloop_proto::{Error, ErrorKind, VERSION};
use agentloop_root::Root;

const MAX_BYTES: u64 = 1 << 20;

pub fn record_panics(root: &Root) {
    let file = root.crash_log();
    let print = std::panic::take_hook();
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

fn append(file: &Path, text: &str) {
    let is_long = file.metadata().is_ok_and(|found| found.len() > MAX_BYTES);
    if is_long && let Err(error) = fs::rename(file, file.with_added_extension("1")) {
        tracing::warn!(?file, %error, "cannot set the old crash log aside");
    }
    if let Err(error) = write_entry(file, text) {
        tracing::warn!(?file, %error, "cannot write the crash log");
    }
}

fn write_entry(file: &Path, text: &str) -> io::Result<()> {
    let mut log = File::options().create(true).append(true).open(file)?;
    let now = jiff::Timestamp::now();
    writeln!(log, "{now:.3} agentloop {VERSION}: {text}")
}
