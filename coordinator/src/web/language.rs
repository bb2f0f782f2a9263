//! The page's own words in Thai. What jobs, checks and errors say stays as it is.

use std::collections::HashMap;
use std::sync::LazyLock;

/// By the English words.
static THAI: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
    toml::from_str(include_str!("../../templates/thai.toml")).expect("a test reads this file")
});

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    English,
    Thai,
}

impl Language {
    /// `wishes` is a list such as `th-TH,en;q=0.8`, which browsers give with the best first.
    pub fn first_in(wishes: Option<&str>) -> Self {
        let mut codes = wishes.unwrap_or_default().split([',', '-', ';']);
        let known = codes.find_map(|code| match code.trim() {
            "en" => Some(Self::English),
            "th" => Some(Self::Thai),
            _ => None,
        });
        known.unwrap_or(Self::English)
    }

    pub fn code(self) -> &'static str {
        match self {
            Self::English => "en",
            Self::Thai => "th",
        }
    }

    pub fn say(self, english: &str) -> &str {
        match self {
            Self::English => english,
            Self::Thai => THAI.get(english).map_or(english, String::as_str),
        }
    }
}

/// Such as "max rounds" for `MAX_ROUNDS`.
pub fn as_words(name: &str) -> String {
    name.to_lowercase().replace('_', " ")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::fs;

    use agentloop_proto::v1::{Outcome, Relation, Status};

    use super::*;

    /// The words that templates give to `say`, `fill` and `count`.
    fn words_in_templates() -> BTreeSet<String> {
        let said = regex::Regex::new(r#"at\.(?:say\(|fill\(|count\([^"]*)"([^"]+)""#).unwrap();
        let mut words = BTreeSet::new();
        for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/templates")).unwrap() {
            let template = fs::read_to_string(entry.unwrap().path()).unwrap();
            words.extend(
                said.captures_iter(&template)
                    .map(|found| found[1].to_owned()),
            );
        }
        words
    }

    #[test]
    fn the_thai_words_are_those_that_the_page_uses() {
        let mut used = words_in_templates();
        let outcomes = (1..).map_while(|number| Outcome::try_from(number).ok());
        let relations = (1..).map_while(|number| Relation::try_from(number).ok());
        used.extend(outcomes.map(|outcome| as_words(outcome.name())));
        used.extend(relations.map(|relation| as_words(relation.name())));
        used.extend(Status::ALL.map(|status| as_words(status.name())));
        used.extend(["idle", "busy", "paused", "offline"].map(String::from));
        used.extend(["accepted", "discarded"].map(String::from));
        used.extend(["added", "modified", "renamed", "deleted"].map(String::from));
        let translated: BTreeSet<_> = THAI.keys().cloned().collect();
        let odd: Vec<_> = used.symmetric_difference(&translated).collect();
        assert!(odd.is_empty(), "untranslated or unused: {odd:#?}");
        for (english, thai) in THAI.iter() {
            assert_eq!(english.contains("{}"), thai.contains("{}"), "{english}");
        }
    }

    #[test]
    fn the_first_known_wish_counts() {
        for (wishes, language) in [
            ("th-TH,en;q=0.8", Language::Thai),
            ("en-TH, th;q=0.9", Language::English),
            ("lo, th;q=0.5", Language::Thai),
            ("de", Language::English),
        ] {
            assert_eq!(Language::first_in(Some(wishes)), language, "{wishes}");
        }
    }
}
