//! What the tests beside a failing one have in common. That says little of the fault.

use rustc_hash::{FxHashMap, FxHashSet};

use super::cases::Case;
use super::document::Document;
use super::words::{Word, exact, for_each_word, names};

#[derive(Default)]
pub struct Usual {
    /// For each word and each exact name, how many of the tests have it.
    holders: FxHashMap<Word, f32>,
    tests: f32,
}

impl Usual {
    pub fn among_neighbours(documents: &[Document], cases: &[Case]) -> Self {
        let mut usual = Self::default();
        for (index, document) in documents.iter().enumerate() {
            if !cases.iter().any(|case| case.document == index) {
                continue;
            }
            for test in document
                .outline
                .definitions
                .iter()
                .filter(|it| document.is_test_case(it))
            {
                if !cases.iter().any(|case| case.name == test.name) {
                    usual.add(document.lines.slice(&test.lines));
                }
            }
        }
        usual
    }

    fn add(&mut self, test: &str) {
        let mut words: FxHashSet<Word> = names(test).map(exact).collect();
        for_each_word(test, |word| {
            words.insert(word);
        });
        for word in words {
            *self.holders.entry(word).or_default() += 1.0;
        }
        self.tests += 1.0;
    }

    /// 1 for a word that only the failing tests have, and less as more of the others have it.
    pub fn novelty(&self, word: Word) -> f32 {
        let share = self.holders.get(&word).unwrap_or(&0.0) / (self.tests + 3.0);
        1.0 / (1.0 + 4.0 * share)
    }
}
