//! Splitting a script into its commands, and those into words.
//!
//! One reading serves sh, cmd and PowerShell, so it is rough: it has only to find the files that
//! are run.

use agentloop_spec::RelPath;

/// What make and subshells put around a word.
const MARKS: [char; 3] = ['@', '(', ')'];
const QUOTES_AND_MARKS: [char; 5] = ['"', '\'', '@', '(', ')'];

pub(super) struct ShellCommand {
    pub words: Vec<String>,
    /// It is not part of a pipeline or a substitution.
    pub stands_alone: bool,
    /// Its output is redirected, or it runs in the background.
    pub is_redirected: bool,
}

pub(super) fn is_shell_script(path: &RelPath, script: &str) -> bool {
    let first_line = script.split('\n').next().unwrap_or_default();
    matches!(path.extension(), "sh" | "ps1" | "cmd" | "bat")
        || (first_line.starts_with("#!") && first_line.ends_with("sh"))
}

pub(super) fn commands_in(script: &str) -> Vec<ShellCommand> {
    let script = script
        .replace("2>&1", "")
        .replace("||", ";")
        .replace("&&", ";");
    let mut commands = Vec::new();
    for pipeline in script.split([';', '\n']) {
        let stages: Vec<_> = pipeline
            .split(['|', '`'])
            .flat_map(|stage| stage.split("$("))
            .collect();
        for stage in &stages {
            if stage.trim_start().starts_with('#') {
                continue;
            }
            commands.push(ShellCommand {
                words: words_in(stage.trim()),
                stands_alone: stages.len() == 1,
                is_redirected: stage.contains(['>', '&']),
            });
        }
    }
    commands
}

fn words_in(command: &str) -> Vec<String> {
    match shlex::split(&keep_windows_paths(command)) {
        Some(words) => words.iter().map(|word| tidy(word)).collect(),
        // A quote is left open, as when a substitution was cut out of a quoted word.
        None => command
            .split_whitespace()
            .map(|word| tidy(word.trim_matches(QUOTES_AND_MARKS)))
            .collect(),
    }
}

/// Doubles each backslash that escapes no space or quote, so that `tests\run.py` keeps its own.
fn keep_windows_paths(command: &str) -> String {
    let mut kept = String::with_capacity(command.len());
    let mut characters = command.chars().peekable();
    while let Some(character) = characters.next() {
        kept.push(character);
        if character == '\\' && !matches!(characters.peek(), Some(' ' | '"' | '\'')) {
            kept.push('\\');
        }
    }
    kept
}

/// Drops the marks around a word, and takes a variable such as `$PYTHON` for that program.
fn tidy(word: &str) -> String {
    let word = word.trim_matches(MARKS);
    if word.starts_with('$') && word.to_lowercase().contains("py") {
        return "python".into();
    }
    word.into()
}
