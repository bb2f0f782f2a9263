//! Choosing the files that every prompt of a job starts with.

use std::collections::{BTreeMap, BTreeSet};

use agentloop_proto::Result;
use agentloop_rules::{PathRules, generated_folders, is_test};
use agentloop_spec::{Globs, RelPath, Spec};
use agentloop_text as text;

use super::excerpt::Excerpt;
use super::references::is_source;
use super::relevance;
use super::relevance::Relevance;
use crate::edits::Document;
use agentloop_project::Project;

/// When the spec names its context, the person has chosen to pay for it.
const NAMED_BYTES: usize = 200_000;
const RELEVANT_BYTES: usize = 40_000;
/// Files with only a weak claim are shown until this much is used. A project smaller than this is shown whole.
const FILLER_BYTES: usize = 12_000;
const STRONG_CLAIM: f64 = 10.0;
/// A large file with no place of note is shown from its start only if its claim is at least this.
const NAMED: f64 = 45.0;
const SMALL_FILE_BYTES: usize = 5_000;
const GUIDE_BYTES: usize = 8_000;
const MAP_BYTES: usize = 2_000;

pub struct Selection {
    pub excerpts: Vec<Excerpt>,
    /// What else there is.
    pub map: String,
}

/// `project` has no edits. `context_bytes` is the strategy's. Each step of `shrink` halves the budgets.
pub fn select(
    project: &Project,
    spec: &Spec,
    rules: &PathRules,
    output: &str,
    context_bytes: u32,
    shrink: u32,
) -> Result<Selection> {
    let relevant_bytes = if context_bytes == 0 {
        RELEVANT_BYTES
    } else {
        context_bytes as usize
    };
    let filler_bytes = FILLER_BYTES.min(relevant_bytes) >> shrink;
    let manifest = &project.base.manifest;
    let is_tiny = manifest.entries().len() <= 8 && spec.context.is_none();
    let mut candidates = if is_tiny && total_bytes(project)? <= filler_bytes {
        Vec::new()
    } else {
        relevance::rank(project, spec, rules, output)
    };
    let unranked = |path| (path, Relevance::default());
    if spec.context.is_some() {
        let context = Globs::allowing(spec.context.as_ref());
        candidates.retain(|(path, _)| context.matches(path));
        candidates.extend(
            manifest
                .files()
                .filter(|path| context.matches(path))
                .take(2000)
                .map(unranked),
        );
    } else if manifest.entries().len() <= 40 {
        let is_generated = |path: &RelPath| {
            generated_folders(path).next().is_some()
                || path.file_name().contains("lock")
                || path.stem() == "LICENSE"
        };
        candidates.extend(
            manifest
                .files()
                .filter(|path| !is_generated(path))
                .map(unranked),
        );
    }
    let guide = ["AGENTS.md", "CLAUDE.md"]
        .into_iter()
        .find_map(|name| manifest.files().find(|path| path.as_str() == name));
    let budget = if spec.context.is_some() {
        NAMED_BYTES
    } else {
        relevant_bytes
    } >> shrink;
    let (mut excerpts, mut used, mut tried) = (Vec::new(), 0, BTreeSet::new());
    for (path, relevance) in guide
        .map(unranked)
        .into_iter()
        .chain(candidates)
        .filter(|(path, _)| tried.insert(*path))
    {
        let left = budget.saturating_sub(used);
        let is_filler =
            spec.context.is_none() && relevance.score < STRONG_CLAIM && Some(path) != guide;
        let room = match () {
            () if Some(path) == guide => GUIDE_BYTES >> shrink,
            () if spec.context.is_some() => left,
            () if is_filler => filler_bytes.saturating_sub(used),
            () if is_test(path) => left.min(budget / 5),
            () => left.min(budget * 2 / 5),
        };
        let Some(document) = project
            .file(path)?
            .filter(|_| room > 0)
            .and_then(|content| Document::read(&content.bytes))
        else {
            continue;
        };
        // The fault may be anywhere in the two likeliest source files. Of others, the places that matter will do.
        let is_suspect = !is_test(path)
            && is_source(path)
            && excerpts
                .iter()
                .filter(|it: &&Excerpt| !is_test(&it.path) && is_source(&it.path))
                .count()
                < 2;
        let (focus, is_wanted_whole) = (
            relevance.focus(),
            is_suspect || is_filler || spec.context.is_some() || Some(path) == guide,
        );
        let excerpt = Excerpt::around(
            path,
            &document,
            &focus,
            if is_wanted_whole {
                room
            } else {
                SMALL_FILE_BYTES
            },
            room,
        );
        if excerpt.is_whole
            || !is_filler
                && room > 500
                && (is_wanted_whole || !focus.is_empty() || relevance.score >= NAMED)
        {
            used += excerpt.text.len();
            excerpts.push(excerpt);
        }
    }
    let shown: BTreeSet<_> = excerpts.iter().map(|excerpt| &excerpt.path).collect();
    let map = map(
        manifest
            .files()
            .filter(|path| !shown.contains(path))
            .collect(),
        MAP_BYTES >> shrink,
    );
    Ok(Selection { excerpts, map })
}

fn total_bytes(project: &Project) -> Result<usize> {
    project
        .paths()
        .map(|path| Ok(project.file(path)?.map_or(0, |content| content.bytes.len())))
        .sum()
}

/// The paths, grouped by folder; or, if that is too long, folders with their counts, as deep as fits.
fn map(paths: Vec<&RelPath>, budget: usize) -> String {
    let mut folders = BTreeMap::<&str, Vec<&str>>::new();
    for siblings in paths.chunk_by(|a, b| a.folder() == b.folder()) {
        folders
            .entry(siblings[0].folder())
            .or_default()
            .extend(siblings.iter().map(|path| path.file_name()));
    }
    let line = |folder: &str, listing: String| {
        format!(
            "{}{listing}\n",
            if folder.is_empty() {
                String::new()
            } else {
                format!("{folder}/: ")
            }
        )
    };
    let listings = [usize::MAX, 12]
        .into_iter()
        .filter(|_| folders.len() < budget / 8)
        .map(|most| {
            folders
                .iter()
                .map(|(folder, names)| line(folder, text::list(names, most.min(budget))))
                .collect::<String>()
        });
    let counts = (1..=3).rev().map(|depth| {
        let mut counts = BTreeMap::<&str, usize>::new();
        for (folder, names) in folders.iter().filter(|(folder, _)| !folder.is_empty()) {
            *counts
                .entry(
                    folder
                        .match_indices('/')
                        .nth(depth - 1)
                        .map_or(folder, |(end, _)| &folder[..end]),
                )
                .or_default() += names.len();
        }
        let top = folders.get("").map(|names| line("", text::list(names, 20)));
        top.into_iter()
            .chain(
                counts
                    .into_iter()
                    .map(|(folder, count)| line(folder, text::count(count, "file"))),
            )
            .collect::<String>()
    });
    let mut briefest = String::new();
    for map in listings.chain(counts) {
        if map.len() <= budget {
            return map;
        }
        briefest = map;
    }
    format!("{}\n", text::shorten(&briefest, budget))
}
