//! Scoring the pieces by how likely each is to need the change.
//!
//! Each signal adds points, and a point multiplies the odds by e. The weights were fitted to the
//! places that real commits changed, and then rounded.

use agentloop_syntax::Kind;
use rayon::prelude::*;

use super::document::Document;
use super::evidence::Evidence;
use super::failure::Place;
use super::follow::{Graph, Spot};
use super::pieces::Piece;
use super::query::{Counts, Query};
use crate::role::Role;

#[derive(Clone, Copy)]
pub struct Ranked {
    pub spot: Spot,
    /// Its odds, as a share of the best piece's.
    pub score: f32,
}

/// A piece beside its file.
struct Entry<'a> {
    document: &'a Document<'a>,
    piece: &'a Piece,
}

/// The pieces that have any claim, the best first.
pub fn rank(documents: &[Document], evidence: &Evidence) -> Vec<Ranked> {
    let mut spots = Vec::new();
    let mut entries = Vec::new();
    for (document_index, document) in documents.iter().enumerate() {
        for (piece_index, piece) in document.pieces.iter().enumerate() {
            spots.push(Spot {
                document: document_index,
                piece: piece_index,
            });
            entries.push(Entry { document, piece });
        }
    }

    // Each of these runs from 0 to 1.
    let query = &evidence.query;
    let by_text = scores(query, &entries, |entry| entry.count_words(query));
    let by_whole = best_of_definition(&entries, &by_text);
    let by_name = scores(&evidence.goal, &entries, |entry| {
        evidence.goal.counts_of(entry.name())
    });
    let by_type = scores(query, &entries, |entry| query.counts_of(entry.type_name()));
    let paths: Vec<Counts> = documents
        .iter()
        .map(|it| query.counts_of(it.path.as_str()))
        .collect();
    let by_path = query.scores(&paths);
    let file_points: Vec<f32> = documents
        .iter()
        .map(|it| points_for_file(it, evidence))
        .collect();

    let mut points = Vec::new();
    for (at, spot) in spots.iter().enumerate() {
        let mut sum = file_points[spot.document] + entries[at].points_for_shape();
        sum += (by_text[at] + 0.05).ln();
        sum += 0.9 * (by_whole[at] + 0.05).ln();
        sum += 1.5 * by_name[at];
        sum += 0.8 * by_type[at];
        sum += by_path[spot.document];
        points.push(sum);
    }

    // Names are followed from the failing tests, from the frames, and from the best pieces so far.
    let odds_so_far = odds(&points);
    let frames = on_frames(documents, &spots, &evidence.places);
    let start = frames
        .iter()
        .zip(&odds_so_far)
        .map(|(frame, odds)| frame + 0.3 * odds * odds);
    let likely: Vec<f32> = odds_so_far.iter().map(|odds| odds.sqrt()).collect();
    let nearness = Graph::new(documents, &spots).spread(&evidence.leads, start.collect(), &likely);
    for at in 0..points.len() {
        points[at] += 0.75 * (nearness[at] / 0.02).ln_1p();
        points[at] += 1.3 * frames[at] / (frames[at] + 0.3);
    }

    let mut ranked = Vec::new();
    for (at, score) in odds(&points).into_iter().enumerate() {
        if by_whole[at] > 0.0 || nearness[at] > 0.02 {
            ranked.push(Ranked {
                spot: spots[at],
                score,
            });
        }
    }
    ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
    ranked
}

fn scores(
    query: &Query,
    entries: &[Entry],
    count: impl Fn(&Entry) -> Counts + Send + Sync,
) -> Vec<f32> {
    let counts: Vec<Counts> = entries.par_iter().map(count).collect();
    query.scores(&counts)
}

fn odds(points: &[f32]) -> Vec<f32> {
    let best = points.iter().copied().fold(f32::MIN, f32::max);
    points.iter().map(|points| (points - best).exp()).collect()
}

/// A part of a long definition gains from a strong part nearby.
fn best_of_definition(entries: &[Entry], scores: &[f32]) -> Vec<f32> {
    let mut best = scores.to_vec();
    for (at, entry) in entries.iter().enumerate() {
        for other in at.saturating_sub(6)..entries.len().min(at + 7) {
            if entries[other].piece.definition == entry.piece.definition
                && entries[other].document.path == entry.document.path
            {
                best[at] = best[at].max(scores[other]);
            }
        }
    }
    best
}

fn points_for_file(document: &Document, evidence: &Evidence) -> f32 {
    let is_mentioned = evidence
        .places
        .iter()
        .any(|place| place.path == document.path);
    let is_named = evidence.named.contains(&document.path);
    match document.role {
        Role::Source if is_named || evidence.is_subject(document.path) => 0.9,
        Role::Source => 0.0,
        Role::Other if is_named || is_mentioned => 0.0,
        Role::Other => -2.5,
        Role::Test => -4.5,
        Role::Generated => -6.0,
    }
}

impl Entry<'_> {
    fn name(&self) -> &str {
        self.document
            .definition_of(self.piece)
            .map_or("", |definition| &definition.name)
    }

    /// The type that it is, or is a member of.
    fn type_name(&self) -> &str {
        match self.document.definition_of(self.piece) {
            Some(definition) if definition.kind == Kind::Type => &definition.name,
            Some(definition) => definition.owner.as_deref().unwrap_or_default(),
            None => "",
        }
    }

    fn count_words(&self, query: &Query) -> Counts {
        let mut counts = query.counts_of(self.document.path.stem());
        query.count(&mut counts, self.name(), 4.0);
        query.count(&mut counts, self.type_name(), 1.0);
        for line in self.piece.lines.clone() {
            let times = if self.document.prose.has(line) {
                0.5
            } else {
                1.0
            };
            query.count(&mut counts, self.document.lines.line(line), times);
        }
        counts
    }

    /// A change is more likely where there is more code to change.
    fn points_for_shape(&self) -> f32 {
        let document = self.document;
        let mut points = 0.0;
        let mut body = self.piece.lines.clone();
        if let Some(definition) = document.definition_of(self.piece) {
            if definition.kind != Kind::Value {
                body = (definition.signature.end() + 1).max(*body.start())..=*body.end();
            }
            if definition.kind == Kind::Type {
                points -= 1.4;
            }
            // Rust keeps tests in source files. They share many words with the failing ones.
            let is_in_tests = matches!(definition.owner.as_deref(), Some("tests" | "test"));
            if document.role != Role::Test && (document.is_test_case(definition) || is_in_tests) {
                points -= 5.5;
            }
        }
        let code_lines =
            body.filter(|line| !document.prose.has(*line) && !document.lines.is_blank(*line));
        points + 0.45 * (code_lines.count() as f32).ln_1p()
    }
}

/// A weight for each piece that the output or the goal points into.
fn on_frames(documents: &[Document], spots: &[Spot], places: &[Place]) -> Vec<f32> {
    let mut hit = Vec::new();
    for place in places {
        if let Some(line) = place.line
            && let Some(document) = documents.iter().position(|it| it.path == place.path)
            && documents[document].role != Role::Test
            && let Some(piece) = documents[document]
                .pieces
                .iter()
                .position(|it| it.lines.contains(&line))
        {
            hit.push(spots.partition_point(|spot| spot.document < document) + piece);
        }
    }
    let mut weights = vec![0.0; spots.len()];
    // Most frames of a deep traceback only pass the call on.
    for &at in &hit {
        weights[at] = 1.5 / (hit.len() as f32).powf(0.7);
    }
    weights
}
