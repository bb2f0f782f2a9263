//! Where and how a command is reached.

use agentloop_spec::RelPath;

use crate::names::is_test;

const JUDGE_WORDS: [&str; 9] = [
    "test", "check", "verif", "valid", "lint", "grade", "assert", "smoke", "expect",
];

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Site {
    /// Empty for the top.
    pub folder: String,
    /// How many scripts, shells and the like lie between it and the check.
    pub depth: usize,
    pub is_in_argv: bool,
    /// Something else looks at what it prints, so its exit code is not the verdict.
    pub is_observed: bool,
}

impl Site {
    pub fn deeper(&self) -> Self {
        Self {
            depth: self.depth + 1,
            is_in_argv: false,
            ..self.clone()
        }
    }

    /// Follows a `cd` or its like, unless a variable decides where it leads.
    pub fn move_to(&mut self, folder: Option<&str>) {
        if let Some(folder) = folder
            && !folder.contains('$')
        {
            self.folder = match self.resolve(folder) {
                Some(path) => path.to_string(),
                None => String::new(),
            };
        }
    }

    pub fn resolve(&self, written: &str) -> Option<RelPath> {
        RelPath::resolve(&self.folder, written)
    }

    /// Whether a script that is run here judges the work, rather than being the program under test.
    pub fn makes_a_judge_of(&self, script: &RelPath, arguments: &[String]) -> bool {
        let stem = script.stem().to_lowercase();
        let is_named_so = is_test(script) || JUDGE_WORDS.iter().any(|word| stem.contains(word));
        let takes_no_input = arguments.iter().all(|word| word.starts_with('-'));
        let gives_the_verdict = !self.is_observed && takes_no_input;
        self.is_in_argv || is_named_so || gives_the_verdict
    }
}
