//! The words to look for, and BM25, which scores a text by them.

use std::sync::LazyLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::usual::Usual;
use super::words::{Word, for_each_word};

/// From one text, later words are dropped.
const MAX_WORDS: usize = 300;
/// In a text of usual length, this many repeats of a word give half of what it can give.
const SATURATION: f32 = 1.2;

/// Words of English and of test runners. They are rare in code, so BM25 would take them for clues.
static EMPTY_WORDS: LazyLock<FxHashSet<Word>> = LazyLock::new(|| {
    let list = "a an and are as at be but by can did do does for from has have if in into is it \
        its must no not of on or should so than that the then this to was we when where which \
        while will with without fix feat bug make support use \
        test assert assertion expect expected received fail failure pass error pytest self def \
        fn let const eq equal toBe toEqual AssertionError assert_eq assertEqual py ts rs js";
    let mut words = FxHashSet::default();
    for_each_word(list, |word| {
        words.insert(word);
    });
    words
});

#[derive(Default)]
pub struct Query {
    positions: FxHashMap<Word, usize>,
    weights: Vec<f32>,
}

/// How often a text has each word of the query.
#[derive(Default)]
pub struct Counts {
    /// By the word's position in the query.
    found: FxHashMap<u16, f32>,
    length: f32,
}

impl Query {
    /// A long text counts for little more than a short one, so each of its words counts for less.
    pub fn add(&mut self, text: &str, weight: f32, usual: &Usual) {
        let mut words = Vec::new();
        for_each_word(text, |word| {
            if words.len() < MAX_WORDS && !words.contains(&word) && !EMPTY_WORDS.contains(&word) {
                words.push(word);
            }
        });
        let share = weight / (words.len() as f32 + 5.0).sqrt();
        for word in words {
            let position = *self.positions.entry(word).or_insert(self.weights.len());
            if position == self.weights.len() {
                self.weights.push(0.0);
            }
            self.weights[position] += share * usual.novelty(word);
        }
    }

    pub fn counts_of(&self, text: &str) -> Counts {
        let mut counts = Counts::default();
        self.count(&mut counts, text, 1.0);
        counts
    }

    /// Counts each of the text's words `times` times.
    pub fn count(&self, counts: &mut Counts, text: &str, times: f32) {
        for_each_word(text, |word| self.count_word(counts, word, times));
    }

    pub fn count_word(&self, counts: &mut Counts, word: Word, times: f32) {
        counts.length += 1.0;
        if let Some(&position) = self.positions.get(&word) {
            *counts.found.entry(position as u16).or_default() += times;
        }
    }

    /// The score of each text, as a share of the best. Words that few of the texts have count most.
    pub fn scores(&self, texts: &[Counts]) -> Vec<f32> {
        let mut holders = vec![0.0_f32; self.weights.len()];
        for position in texts.iter().flat_map(|text| text.found.keys()) {
            holders[usize::from(*position)] += 1.0;
        }
        let total = texts.len() as f32;
        let rarities: Vec<f32> = holders
            .iter()
            .map(|holders| ((total + 1.0) / (holders + 0.5)).ln())
            .collect();
        let usual_length = texts.iter().map(|text| text.length).sum::<f32>() / total + 1.0;
        let mut scores = Vec::new();
        for text in texts {
            let damping = SATURATION * (1.0 + text.length / usual_length) / 2.0;
            let mut score = 0.0;
            for (&position, &count) in &text.found {
                let position = usize::from(position);
                score += self.weights[position] * rarities[position] * count / (count + damping);
            }
            scores.push(score);
        }
        scale_to_one(&mut scores);
        scores
    }
}

fn scale_to_one(scores: &mut [f32]) {
    let best = scores.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
    for score in scores {
        *score /= best;
    }
}
