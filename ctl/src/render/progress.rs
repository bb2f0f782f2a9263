//! A job's progress on stderr: plain lines, and on a terminal a spinner for the step under way.

use std::io::IsTerminal;
use std::time::Duration;

use agentloop_proto::EventKind;
use agentloop_proto::v1::Event;
use agentloop_text as text;
use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;

use crate::render::lines::note;

pub struct Progress {
    spinner: Option<ProgressBar>,
    started: Option<Timestamp>,
}

impl Progress {
    pub fn new() -> Self {
        let spinner = if std::io::stderr().is_terminal() {
            Some(start_spinner())
        } else {
            None
        };
        Self {
            spinner,
            started: None,
        }
    }

    pub fn show(&mut self, event: &Event) {
        // The time is only for display, so the clock here will do for one that does not parse.
        let at = event.at.parse().unwrap_or_else(|_| Timestamp::now());
        let started = *self.started.get_or_insert(at);
        let kind = event.known_kind();
        if matches!(
            kind,
            Some(EventKind::Submitted | EventKind::Said | EventKind::Output)
        ) {
            return;
        }
        let elapsed = at.duration_since(started).as_secs_f64();
        let said = text::one_line(&event.to_string(), 400);
        let line = format!("[{elapsed:6.1}s] {said}");
        // Only the end of a check gets a line.
        let starts_check = event.is_start_of_check();
        let Some(spinner) = &self.spinner else {
            if !starts_check {
                note(line);
            }
            return;
        };
        spinner.reset_elapsed();
        if starts_check || matches!(kind, Some(EventKind::Call | EventKind::Setup)) {
            spinner.set_message(text::printable(&said));
        } else {
            spinner.set_message("");
        }
        if !starts_check {
            spinner.suspend(|| note(line));
        }
    }
}

fn start_spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {elapsed:>4} {wide_msg}")
        .expect("the template is valid");
    let spinner = ProgressBar::new_spinner().with_style(style.tick_chars(r"-\|/ "));
    spinner.enable_steady_tick(Duration::from_millis(120));
    spinner
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(spinner) = &self.spinner {
            spinner.finish_and_clear();
        }
    }
}
