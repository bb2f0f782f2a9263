//! The programs that run something else, and how their arguments read.

use crate::runners::{is_option_or_variable, program_name};

/// Words that may stand before a command without changing which program it runs.
const WRAPPERS: [&str; 16] = [
    "env",
    "timeout",
    "time",
    "nice",
    "nohup",
    "exec",
    "command",
    "call",
    "xvfb-run",
    "stdbuf",
    "if",
    "then",
    "else",
    "do",
    "!",
    "cross-env",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Program {
    Shell,
    Python,
    OtherInterpreter,
    PackageManager,
    Make,
    Awk,
}

impl Program {
    pub fn named(word: &str) -> Option<Self> {
        match program_name(word).as_str() {
            "sh" | "bash" | "dash" | "zsh" | "pwsh" | "powershell" | "cmd" => Some(Self::Shell),
            "python" => Some(Self::Python),
            "node" | "deno" | "bun" | "tsx" | "ts-node" | "ruby" | "perl" | "php" | "lua" => {
                Some(Self::OtherInterpreter)
            }
            "npm" | "pnpm" | "yarn" => Some(Self::PackageManager),
            "make" => Some(Self::Make),
            "awk" => Some(Self::Awk),
            _ => None,
        }
    }
}

pub(super) fn without_wrappers(mut words: &[String]) -> &[String] {
    while let [first, rest @ ..] = words
        && (WRAPPERS.contains(&first.as_str()) || is_option_or_variable(first))
    {
        words = rest;
    }
    words
}

/// The word after the first of these flags.
pub(super) fn value_of<'a>(arguments: &'a [String], flags: &[&str]) -> Option<&'a str> {
    let at = arguments
        .iter()
        .position(|word| flags.contains(&word.as_str()))?;
    arguments.get(at + 1).map(String::as_str)
}

/// Whether a shell's flag is followed by commands, as `-c` and `-euc` are.
pub(super) fn introduces_commands(lower_flag: &str) -> bool {
    let is_short_flags = lower_flag.len() <= 5 && lower_flag.starts_with('-');
    matches!(lower_flag, "/c" | "-command") || (is_short_flags && lower_flag.ends_with('c'))
}
