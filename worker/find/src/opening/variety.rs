//! Picking the pieces that are worth their bytes: strong ones, and not ten of a kind.

use rustc_hash::FxHashSet;

use super::document::Document;
use super::rank::Ranked;
use super::words::{Word, for_each_word};

/// A piece with lower odds than this share of the best would be padding.
const WEAKEST_SCORE: f32 = 0.01;
/// Nor is a piece shown with less than this chance, for each 1,000 bytes, of needing the change:
/// reading it when it is needed costs less than sending it every time.
const LEAST_CHANCE: f32 = 0.008;
/// What a piece costs beside its own lines: tags and signatures.
const OVERHEAD_BYTES: f32 = 300.0;
/// What a piece loses when its twin is picked.
const LIKENESS_PENALTY: f32 = 0.7;
const MAX_CANDIDATES: usize = 80;
const MAX_PICKED: usize = 24;

struct Candidate {
    piece: Ranked,
    bytes: usize,
    words: FxHashSet<Word>,
}

impl Candidate {
    fn new(documents: &[Document], piece: Ranked) -> Self {
        let document = &documents[piece.spot.document];
        let span = &document.pieces[piece.spot.piece].lines;
        let mut words = FxHashSet::default();
        for_each_word(document.lines.slice(span), |word| {
            words.insert(word);
        });
        Self {
            piece,
            bytes: document.prose.brief_bytes(span),
            words,
        }
    }

    fn worth(&self) -> f32 {
        self.piece.score / (self.bytes as f32 + OVERHEAD_BYTES)
    }

    /// `all_odds` is the sum of every piece's tempered odds.
    fn is_worth_sending(&self, all_odds: f32) -> bool {
        let chance = tempered(self.piece.score) / all_odds;
        let kilobytes = (self.bytes as f32 + OVERHEAD_BYTES) / 1000.0;
        let is_best = self.piece.score >= 1.0;
        is_best || (self.piece.score >= WEAKEST_SCORE && chance / kilobytes >= LEAST_CHANCE)
    }

    /// From 0 to 1.
    fn likeness(&self, other: &Self) -> f32 {
        let shared = self.words.intersection(&other.words).count();
        shared as f32 / (self.words.len() + other.words.len() - shared).max(1) as f32
    }
}

/// The ranking is surer of itself than it should be.
fn tempered(odds: f32) -> f32 {
    odds.powf(0.7)
}

/// In the order in which to show them. Each pick lowers the scores of the pieces that are like it.
pub fn varied(documents: &[Document], ranked: &[Ranked]) -> Vec<Ranked> {
    let best = ranked.iter().take(MAX_CANDIDATES);
    let mut candidates: Vec<Candidate> = best
        .map(|piece| Candidate::new(documents, *piece))
        .collect();
    let all_odds: f32 = ranked.iter().map(|piece| tempered(piece.score)).sum();
    let mut picked = Vec::new();
    while picked.len() < MAX_PICKED {
        candidates.retain(|candidate| candidate.is_worth_sending(all_odds));
        candidates.sort_by(|a, b| b.worth().total_cmp(&a.worth()));
        if candidates.is_empty() {
            break;
        }
        let pick = candidates.remove(0);
        for candidate in &mut candidates {
            candidate.piece.score *= 1.0 - LIKENESS_PENALTY * candidate.likeness(&pick).powi(2);
        }
        picked.push(pick.piece);
    }
    picked
}
