//! The plain rules of a Makefile. Variables, patterns and includes are not followed.

use std::collections::BTreeSet;

pub(super) struct Makefile<'a> {
    rules: Vec<Rule<'a>>,
}

pub(super) struct Rule<'a> {
    pub target: &'a str,
    prerequisites: Vec<&'a str>,
    /// Each line as a shell would be given it.
    pub recipe: Vec<String>,
}

impl<'a> Makefile<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut rules: Vec<Rule> = Vec::new();
        for line in text.lines() {
            if let Some(command) = line.strip_prefix('\t') {
                if let Some(rule) = rules.last_mut() {
                    // To make, `$(` starts a variable; a shell would take it for a command.
                    let command = command.replace("$(MAKE)", "make").replace("$(", "${");
                    rule.recipe.push(command);
                }
            } else if !line.starts_with('#')
                && !line.contains('=')
                && let Some((target, prerequisites)) = line.split_once(':')
            {
                rules.push(Rule {
                    target: target.trim(),
                    prerequisites: prerequisites.split_whitespace().collect(),
                    recipe: Vec::new(),
                });
            }
        }
        Self { rules }
    }

    pub fn is_phony(&self, target: &str) -> bool {
        self.rules
            .iter()
            .any(|rule| rule.target == ".PHONY" && rule.prerequisites.contains(&target))
    }

    /// The rules that make may run when it is given these arguments.
    pub fn rules_run_by(&self, arguments: &[String]) -> Vec<&Rule<'a>> {
        let mut wanted: Vec<&str> = Vec::new();
        for argument in arguments {
            if self.rules.iter().any(|rule| rule.target == argument) {
                wanted.push(argument);
            }
        }
        if wanted.is_empty() {
            wanted.extend(self.default_target());
        }
        let mut seen = BTreeSet::new();
        let mut run = Vec::new();
        while let Some(target) = wanted.pop() {
            if !seen.insert(target) {
                continue;
            }
            for rule in self.rules.iter().filter(|rule| rule.target == target) {
                wanted.extend(&rule.prerequisites);
                run.push(rule);
            }
        }
        run
    }

    fn default_target(&self) -> Option<&'a str> {
        let mut targets = self.rules.iter().map(|rule| rule.target);
        targets.find(|target| !target.starts_with('.'))
    }
}
