//! From the clues to the failing cases and a ranking of the code.

use agentloop_project::Project;
use agentloop_proto::Result;
use agentloop_spec::RelPath;
use agentloop_syntax::Span;

use super::cases::{self, Case};
use super::clues::Clues;
use super::document::{Document, load};
use super::evidence::Evidence;
use super::failure::{Failure, places_in};
use super::rank::{Ranked, rank};
use super::survey::{Survey, SurveyedFile};
use super::words::{Word, exact, names};
use crate::role::Role;

const MAX_MENTIONED_FILES: usize = 24;
const SHORTLIST_FILES: usize = 20;
/// Parsing is what takes the time.
const SHORTLIST_BYTES: usize = 1_000_000;
const MAX_FOLLOWED_FILES: usize = 6;
const MAX_TEST_NAMES: usize = 400;

pub struct Findings<'a> {
    pub documents: Vec<Document<'a>>,
    pub cases: Vec<Case>,
    pub ranked: Vec<Ranked>,
    pub evidence: Evidence<'a>,
    pub survey: Survey<'a>,
}

impl<'a> Findings<'a> {
    pub fn document_of(&self, piece: &Ranked) -> &Document<'a> {
        &self.documents[piece.spot.document]
    }

    pub fn lines_of(&self, piece: &Ranked) -> &Span {
        &self.document_of(piece).pieces[piece.spot.piece].lines
    }
}

/// Only `paths` are searched, but a failing test is read wherever it is.
pub fn investigate<'a>(
    project: &'a Project,
    paths: &[&'a RelPath],
    clues: &Clues<'a>,
) -> Result<Findings<'a>> {
    let failure = Failure::read(project, clues.failures);
    let in_goal = places_in(project, &[clues.goal]);
    let mut named: Vec<&RelPath> = in_goal.iter().map(|place| place.path).collect();
    named.extend(clues.named);
    named.truncate(MAX_MENTIONED_FILES);

    // A runner may list every test file, so those with a line number come first.
    let mut places = failure.places.clone();
    places.sort_by_key(|place| place.line.is_none());
    let mut mentioned: Vec<&RelPath> = Vec::new();
    for place in places {
        if !mentioned.contains(&place.path) && mentioned.len() < MAX_MENTIONED_FILES {
            mentioned.push(place.path);
        }
    }
    let mut documents = Vec::new();
    load(&mut documents, project, &mentioned)?;
    load(&mut documents, project, &named)?;

    let mut cases = cases::find(&failure, &documents);
    let mut evidence = Evidence::gather(clues.goal, &failure, &documents, &cases);
    let mut survey = Survey::of(project, paths, &evidence.query)?;
    if cases.is_empty() {
        // The output may name a test without its file.
        let test_names: Vec<Word> = failure
            .verdicts()
            .flat_map(names)
            .take(MAX_TEST_NAMES)
            .map(exact)
            .collect();
        let files = survey.declaring(&test_names);
        load(&mut documents, project, &to_follow(&files))?;
        cases = cases::find(&failure, &documents);
        if !cases.is_empty() {
            evidence = Evidence::gather(clues.goal, &failure, &documents, &cases);
            survey = Survey::of(project, paths, &evidence.query)?;
        }
    }
    evidence.named = named;
    evidence.places.extend(in_goal);

    load(&mut documents, project, &shortlist(&survey, &evidence))?;
    let mut ranked = rank(&documents, &evidence);
    // The best pieces may only pass the work on, to files that share no word with the clues.
    for _ in 0..2 {
        let mut used: Vec<Word> = evidence.leads.iter().map(|lead| lead.name).collect();
        for best in ranked.iter().take(4) {
            let document = &documents[best.spot.document];
            used.extend(document.names_used(&document.pieces[best.spot.piece].lines));
        }
        let mut files = survey.declaring(&used);
        files.retain(|file| {
            file.role == Role::Source && !documents.iter().any(|it| it.path == file.path)
        });
        if files.is_empty() {
            break;
        }
        load(&mut documents, project, &to_follow(&files))?;
        ranked = rank(&documents, &evidence);
    }
    Ok(Findings {
        documents,
        cases,
        ranked,
        evidence,
        survey,
    })
}

fn to_follow<'a>(files: &[&SurveyedFile<'a>]) -> Vec<&'a RelPath> {
    let first = files.iter().take(MAX_FOLLOWED_FILES);
    first.map(|file| file.path).collect()
}

fn shortlist<'a>(survey: &Survey<'a>, evidence: &Evidence) -> Vec<&'a RelPath> {
    let mut paths = Vec::new();
    let mut bytes = 0;
    for file in survey.files.iter().take(SHORTLIST_FILES) {
        if file.score > 0.0 && bytes < SHORTLIST_BYTES {
            paths.push(file.path);
            bytes += file.bytes;
        }
    }
    let subjects = survey
        .files
        .iter()
        .filter(|file| file.role == Role::Source && evidence.is_subject(file.path));
    paths.extend(subjects.take(3).map(|file| file.path));
    paths
}
