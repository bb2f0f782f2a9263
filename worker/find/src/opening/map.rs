//! A small map of the project, in most detail near the files that are shown.

use std::collections::{BTreeMap, BTreeSet};

use agentloop_spec::RelPath;
use agentloop_text::{count, list};

/// Kept free for the line that counts what is left out.
const LAST_LINE_BYTES: usize = 30;

/// A line for each folder. `shown` is left out, and its folders are listed by name first.
pub fn map(paths: &[&RelPath], shown: &[&RelPath], budget: usize) -> String {
    let shown_set: BTreeSet<_> = shown.iter().collect();
    let mut folders: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for siblings in paths.chunk_by(|a, b| a.folder() == b.folder()) {
        for path in siblings.iter().filter(|path| !shown_set.contains(path)) {
            folders
                .entry(path.folder())
                .or_default()
                .push(path.file_name());
        }
    }
    if folders.len() <= budget {
        let full: String = folders
            .iter()
            .map(|(folder, names)| line(folder, &list(names, budget)))
            .collect();
        if full.len() <= budget {
            return full;
        }
    }

    let mut near: Vec<&str> = Vec::new();
    for folder in shown.iter().map(|path| path.folder()).chain([""]) {
        if !near.contains(&folder) && folders.contains_key(folder) && near.len() < 4 {
            near.push(folder);
        }
    }
    let mut listings = String::new();
    let far_bytes = counts(&folders, budget * 3 / 5).len();
    for (index, folder) in near.iter().enumerate() {
        let room = (budget - far_bytes - listings.len()) / (near.len() - index).min(2);
        if let Some(listing) = listing(folder, &folders[folder], shown, room) {
            listings += &listing;
            folders.remove(folder);
        }
    }
    let rest = counts(&folders, budget - listings.len());
    listings + &rest
}

/// As many of the names as fit. Those named after a shown file come first, as its tests are, and
/// those such as `.gitignore` last.
fn listing(folder: &str, names: &[&str], shown: &[&RelPath], room: usize) -> Option<String> {
    let is_related = |name: &str| shown.iter().any(|path| name.contains(path.stem()));
    let mut names = names.to_vec();
    names.sort_by_cached_key(|name| (name.starts_with(['.', '_']), !is_related(name)));
    let mut lines = (1..=names.len().min(60))
        .rev()
        .map(|most| line(folder, &list(&names, most)));
    lines.find(|line| line.len() <= room)
}

/// How many files each folder has, as deep as fits.
fn counts(folders: &BTreeMap<&str, Vec<&str>>, budget: usize) -> String {
    let mut lines = Vec::new();
    for depth in [3, 2, 1] {
        let mut totals: BTreeMap<&str, usize> = BTreeMap::new();
        for (folder, names) in folders
            .iter()
            .filter(|(folder, _)| !folder.starts_with('.'))
        {
            let end = folder
                .match_indices('/')
                .nth(depth - 1)
                .map_or(folder.len(), |(at, _)| at);
            *totals.entry(&folder[..end]).or_default() += names.len();
        }
        lines = totals
            .iter()
            .map(|(folder, total)| line(folder, &count(total, "file")))
            .collect();
        if lines.iter().map(String::len).sum::<usize>() <= budget {
            return lines.concat();
        }
    }
    let mut text = String::new();
    for (index, line) in lines.iter().enumerate() {
        if text.len() + line.len() + LAST_LINE_BYTES > budget {
            if budget >= LAST_LINE_BYTES {
                text += &format!("and {}\n", count(lines.len() - index, "more folder"));
            }
            break;
        }
        text += line;
    }
    text
}

fn line(folder: &str, content: &str) -> String {
    if folder.is_empty() {
        format!("{content}\n")
    } else {
        format!("{folder}/: {content}\n")
    }
}
