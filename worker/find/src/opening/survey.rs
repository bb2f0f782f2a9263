//! A cheap look at many files, without parsing, to find the few that are worth a close one.

use agentloop_project::Project;
use agentloop_proto::Result;
use agentloop_spec::RelPath;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::document::modest_text;
use super::query::{Counts, Query};
use super::words::{Word, exact, for_each_word_of_name, names};
use crate::role::Role;

/// Reading stops at this many bytes, and a few more for each file of the project.
const BASE_BYTES: usize = 24 << 20;
const BYTES_FOR_EACH_FILE: usize = 400;
/// Opening a file costs about as much as reading this many bytes.
const OPENING_BYTES: usize = 1000;
const BATCH_FILES: usize = 128;
/// A word of the path counts as this many in the text.
const PATH_REPEATS: f32 = 8.0;

pub struct SurveyedFile<'a> {
    pub path: &'a RelPath,
    pub role: Role,
    pub bytes: usize,
    /// From 0 to 1.
    pub score: f32,
    /// The names that follow a keyword such as `def`.
    declared: Vec<Word>,
}

pub struct Survey<'a> {
    /// The best first.
    pub files: Vec<SurveyedFile<'a>>,
}

impl<'a> Survey<'a> {
    /// In a project that is too large to read, the paths decide which files are read.
    pub fn of(project: &Project, paths: &[&'a RelPath], query: &Query) -> Result<Self> {
        let mut room = BASE_BYTES + BYTES_FOR_EACH_FILE * paths.len();
        let mut files = Vec::new();
        let mut counts = Vec::new();
        for batch in reading_order(paths, query).chunks(BATCH_FILES) {
            let read: Vec<_> = batch
                .par_iter()
                .map(|path| read(project, path, query))
                .collect::<Result<_>>()?;
            room = room.saturating_sub(OPENING_BYTES * batch.len());
            for (file, its_counts) in read.into_iter().flatten() {
                room = room.saturating_sub(file.bytes);
                files.push(file);
                counts.push(its_counts);
            }
            if room == 0 {
                break;
            }
        }
        for (file, score) in files.iter_mut().zip(query.scores(&counts)) {
            file.score = score;
        }
        let worth = |file: &SurveyedFile| file.score * role_weight(file.role);
        files.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
        Ok(Self { files })
    }

    /// For each of the names, in order, the best files that seem to define it.
    /// A name that many files define leads nowhere.
    pub fn declaring(&self, wanted: &[Word]) -> Vec<&SurveyedFile<'a>> {
        let mut by_name: FxHashMap<Word, Vec<&SurveyedFile>> =
            wanted.iter().map(|name| (*name, Vec::new())).collect();
        for file in &self.files {
            for name in &file.declared {
                if let Some(files) = by_name.get_mut(name) {
                    files.push(file);
                }
            }
        }
        let mut taken = FxHashSet::default();
        let mut found = Vec::new();
        for files in wanted
            .iter()
            .map(|name| &by_name[name])
            .filter(|files| files.len() <= 4)
        {
            found.extend(files.iter().take(2).filter(|file| taken.insert(file.path)));
        }
        found
    }
}

/// How likely a file of this role is to need the change.
fn role_weight(role: Role) -> f32 {
    match role {
        Role::Source => 1.0,
        Role::Other => 0.35,
        Role::Test => 0.25,
        Role::Generated => 0.05,
    }
}

fn reading_order<'a>(paths: &[&'a RelPath], query: &Query) -> Vec<&'a RelPath> {
    let counts: Vec<Counts> = paths
        .par_iter()
        .map(|path| query.counts_of(path.as_str()))
        .collect();
    let scores = query.scores(&counts);
    let worth = |(path, score): (&&'a RelPath, f32)| {
        (*path, (score + 0.5) * role_weight(Role::of_path(path)))
    };
    let mut ranked: Vec<_> = paths.par_iter().zip(scores).map(worth).collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranked.into_iter().map(|(path, _)| path).collect()
}

fn read<'a>(
    project: &Project,
    path: &'a RelPath,
    query: &Query,
) -> Result<Option<(SurveyedFile<'a>, Counts)>> {
    let Some(text) = modest_text(project, path)? else {
        return Ok(None);
    };
    let mut counts = Counts::default();
    query.count(&mut counts, path.as_str(), PATH_REPEATS);
    let mut declared = Vec::new();
    let mut follows_keyword = false;
    for name in names(&text) {
        if follows_keyword {
            declared.push(exact(name));
        }
        let times = if follows_keyword { 3.0 } else { 1.0 };
        for_each_word_of_name(name, &mut |word| query.count_word(&mut counts, word, times));
        follows_keyword = matches!(
            name,
            "def"
                | "class"
                | "fn"
                | "struct"
                | "enum"
                | "trait"
                | "function"
                | "const"
                | "interface"
                | "func"
        );
    }
    declared.sort_unstable();
    declared.dedup();
    let role = Role::of_file(path, &text);
    Ok(Some((
        SurveyedFile {
            path,
            role,
            bytes: text.len(),
            score: 0.0,
            declared,
        },
        counts,
    )))
}
