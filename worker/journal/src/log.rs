//! The job's log, which `ctl logs` and the web page show.

use agentloop_proto::EventKind;

pub trait Log {
    /// `detail` is the telling part of `whole`, which is a prompt, a reply, output or a patch.
    /// Both are shown on request.
    fn log_with_detail(&self, kind: EventKind, message: String, detail: String, whole: &str);

    fn log(&self, kind: EventKind, message: String) {
        self.log_with_detail(kind, message, String::new(), "");
    }
}
