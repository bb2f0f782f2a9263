//! A job's progress on stderr: plain lines, and on a terminal a spinner for the step under way.

use std::io::IsTerminal;
use std::time::Duration;

use agentloop_proto::v1::Event;
use agentloop_text as text;
use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;

pub struct Progress {
    spinner: Option<ProgressBar>,
    started: Option<Timestamp>,
}

impl Progress {
    pub fn new() -> Self {
        let spinner = std::io::stderr().is_terminal().then(|| {
            let style = ProgressStyle::with_template("{spinner} {elapsed:>4} {wide_msg}")
                .expect("the template is valid");
            let spinner = ProgressBar::new_spinner().with_style(style.tick_chars(r"-\|/ "));
            spinner.enable_steady_tick(Duration::from_millis(120));
            spinner
        });
        Self {
            spinner,
            started: None,
        }
    }

    pub fn show(&mut self, event: &Event) {
        let at = event.at.parse().unwrap_or_else(|_| Timestamp::now());
        let elapsed = at
            .duration_since(*self.started.get_or_insert(at))
            .as_secs_f64();
        let said = text::one_line(&event.to_string(), 400);
        let line = format!("[{elapsed:6.1}s] {said}");
        let is_starting = event.kind == "CHECK" && event.message.ends_with(": running");
        match &self.spinner {
            _ if event.kind == "SUBMITTED" => {}
            None if is_starting => {}
            None => super::note(line),
            Some(spinner) => {
                spinner.reset_elapsed();
                spinner.set_message(if is_starting || matches!(&*event.kind, "CALL" | "SETUP") {
                    text::printable(&said)
                } else {
                    String::new()
                });
                if !is_starting {
                    spinner.suspend(|| super::note(line));
                }
            }
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.spinner.take().inspect(ProgressBar::finish_and_clear);
    }
}
