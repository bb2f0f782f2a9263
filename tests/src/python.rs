//! Finds the machine's Python.

use std::process::Command;
use std::sync::LazyLock;

/// The real interpreter, so that no shim depends on the HOME that the tests replace.
pub fn python() -> &'static str {
    static FOUND: LazyLock<String> = LazyLock::new(find);
    &FOUND
}

fn find() -> String {
    for name in ["python3", "python"] {
        let asked = Command::new(name)
            .args(["-X", "utf8", "-c", "import sys; print(sys.executable)"])
            .output();
        if let Ok(answer) = asked
            && answer.status.success()
        {
            return String::from_utf8(answer.stdout).unwrap().trim().into();
        }
    }
    panic!("the tests need Python");
}
