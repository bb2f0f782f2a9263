//! The job's log, which `ctl logs` and the web page show.

use agentloop_proto::EventKind;

pub trait Log {
    /// `detail` is output or a patch, which is shown on request.
    fn log_with_detail(&self, kind: EventKind, message: String, detail: String);

    fn log(&self, kind: EventKind, message: String) {
        self.log_with_detail(kind, message, String::new());
    }
}
