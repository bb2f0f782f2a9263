//! Following names to their definitions, and on to what those use.

use agentloop_syntax::Kind;
use rustc_hash::FxHashMap;

use super::document::Document;
use super::words::{Word, exact};

/// The share of its nearness that a piece passes on.
const DECAY: f32 = 0.6;
/// How much more likely a name is to mean the definition in its own file.
const SAME_FILE_CLAIM: f32 = 3.0;
/// Likewise for a member of a type that is named beside it.
const NAMED_OWNER_CLAIM: f32 = 5.0;
/// What constructors and operators get of the nearness of their type.
const IMPLICIT_SHARE: f32 = 0.7;
const STEPS: usize = 3;
/// At each step, only this many pieces are followed.
const WIDTH: usize = 24;

/// A piece of one of the documents.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Spot {
    pub document: usize,
    pub piece: usize,
}

/// A name that the goal or a failing test uses.
#[derive(Clone, Copy)]
pub struct Lead {
    pub name: Word,
    pub weight: f32,
}

/// Which pieces define each name. Pieces are known by their index in `spots`.
pub struct Graph<'a> {
    documents: &'a [Document<'a>],
    spots: &'a [Spot],
    definers: FxHashMap<Word, Vec<Definer>>,
}

/// The pieces of one definition.
struct Definer {
    owner: Option<Word>,
    pieces: Vec<usize>,
    /// Those of a type's members, which run without being named.
    implicit: Vec<usize>,
}

impl Definer {
    /// For the definition at `index`. `offset` is the number of pieces in earlier documents.
    fn new(document: &Document, index: usize, offset: usize) -> Self {
        let definition = &document.outline.definitions[index];
        let mut definer = Self {
            owner: definition.owner.as_deref().map(exact),
            pieces: Vec::new(),
            implicit: Vec::new(),
        };
        let first = document
            .pieces
            .partition_point(|it| it.lines.end() < definition.signature.start());
        for (at, piece) in document.pieces.iter().enumerate().skip(first) {
            if piece.lines.start() > definition.lines.end() {
                break;
            }
            let is_own_part = definition.kind != Kind::Type && piece.definition == Some(index);
            if at == first || is_own_part {
                definer.pieces.push(offset + at);
            } else if let Some(member) = document.definition_of(piece)
                && member.parent == Some(index)
                && (member.name.starts_with("__") || member.name == "constructor")
            {
                definer.implicit.push(offset + at);
            }
        }
        definer
    }
}

impl<'a> Graph<'a> {
    /// `spots` holds every piece, in order.
    pub fn new(documents: &'a [Document<'a>], spots: &'a [Spot]) -> Self {
        let mut definers: FxHashMap<Word, Vec<Definer>> = FxHashMap::default();
        let mut offset = 0;
        for document in documents {
            for (index, definition) in document.outline.definitions.iter().enumerate() {
                if document.is_test_case(definition) || definition.kind == Kind::Group {
                    continue;
                }
                let definer = Definer::new(document, index, offset);
                if !definer.pieces.is_empty() {
                    definers
                        .entry(exact(&definition.name))
                        .or_default()
                        .push(definer);
                }
            }
            offset += document.pieces.len();
        }
        Self {
            documents,
            spots,
            definers,
        }
    }

    /// How near each piece is to the leads, and to the pieces that `nearness` starts with.
    /// Where several pieces define a name, the more `likely` ones get the larger shares.
    pub fn spread(&self, leads: &[Lead], mut nearness: Vec<f32>, likely: &[f32]) -> Vec<f32> {
        let lead_names: Vec<Word> = leads.iter().map(|lead| lead.name).collect();
        for lead in leads {
            self.share(*lead, &lead_names, None, likely, &mut nearness);
        }
        let mut newest = nearness.clone();
        for _ in 0..STEPS {
            let mut front: Vec<usize> = (0..newest.len()).filter(|at| newest[*at] > 0.0).collect();
            front.sort_by(|a, b| newest[*b].total_cmp(&newest[*a]));
            let mut next = vec![0.0; nearness.len()];
            for &from in front.iter().take(WIDTH) {
                let document = &self.documents[self.spots[from].document];
                let piece = &document.pieces[self.spots[from].piece];
                let mut used = document.names_used(&piece.lines);
                used.retain(|name| self.definers.contains_key(name));
                let weight = newest[from] * DECAY / (used.len() as f32).sqrt();
                let mut owners = used.clone();
                owners.extend(
                    document
                        .definition_of(piece)
                        .and_then(|it| it.owner.as_deref())
                        .map(exact),
                );
                for name in used {
                    self.share(
                        Lead { name, weight },
                        &owners,
                        Some(from),
                        likely,
                        &mut next,
                    );
                }
            }
            for (total, gain) in nearness.iter_mut().zip(&next) {
                *total += gain;
            }
            newest = next;
        }
        nearness
    }

    /// Shares a lead's weight among the definitions of its name. `owners` are the types that are
    /// named beside it, and `from` is the piece that uses it.
    fn share(
        &self,
        lead: Lead,
        owners: &[Word],
        from: Option<usize>,
        likely: &[f32],
        nearness: &mut [f32],
    ) {
        let Some(definers) = self.definers.get(&lead.name) else {
            return;
        };
        let document_of = |piece: usize| self.spots[piece].document;
        let claim = |definer: &Definer| {
            let mut claim = definer
                .pieces
                .iter()
                .map(|at| likely[*at])
                .fold(0.0, f32::max)
                + 0.05;
            if from.map(document_of) == Some(document_of(definer.pieces[0])) {
                claim *= SAME_FILE_CLAIM;
            }
            if definer.owner.is_some_and(|owner| owners.contains(&owner)) {
                claim *= NAMED_OWNER_CLAIM;
            }
            claim
        };
        let total: f32 = definers.iter().map(claim).sum();
        for definer in definers {
            if from.is_some_and(|from| definer.pieces.contains(&from)) {
                continue;
            }
            let share = lead.weight * claim(definer) / total;
            for &at in &definer.pieces {
                nearness[at] += share;
            }
            for &at in &definer.implicit {
                nearness[at] += IMPLICIT_SHARE * share / (definer.implicit.len() as f32).sqrt();
            }
        }
    }
}
