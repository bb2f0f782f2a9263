//! The property that holds a workspace together: whatever has happened, a reset gives one state.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use agentloop_disk as disk;
use agentloop_project::{Content, Edits, Project};
use agentloop_spec::RelPath;
use proptest::prelude::*;

use crate::checkout::{Checkout, Rest};
use crate::extras::Extras;
use crate::folder::Folder;
use crate::litter::Litter;
use crate::scan::{Scan, Seen};

const BASE: [&str; 4] = ["a", "d/b", "d/e/c", "patched"];
const SETUP: [&str; 4] = ["lib/x", "vendor/v", "d/installed", "patched"];
const BASE_CHECKS: [&str; 3] = ["out/o", "out/.rustc_info.json", "d/log"];
/// No path here is a folder of another, as with edits that have been admitted.
const EDITABLE: [&str; 8] = ["a", "d/b", "d/e/c", "patched", "n", "m/n", "lib/x", "out/o"];
const OTHERS: [&str; 12] = [
    "vendor/v",
    "d",
    "d/e",
    "m",
    "lib",
    "out",
    "a/z",
    "n/z",
    "lib/y",
    "d/log",
    "d/installed",
    "z/z",
];

/// Something that a command does to a path.
#[derive(Debug, Clone)]
enum Deed {
    Write(&'static str),
    Remove(&'static str),
    MakeFolder(&'static str),
    LinkOutside(&'static str),
}

#[derive(Debug, Clone)]
enum Step {
    Show(Edits),
    Checks(Vec<Deed>),
    /// A command whose changes are read as edits, and then all refused.
    Command(Vec<Deed>),
    /// An install that is later taken back.
    Refresh(Vec<Deed>),
    Reset(Edits),
}

fn deeds() -> impl Strategy<Value = Vec<Deed>> {
    let path = || prop::sample::select([&EDITABLE[..], &OTHERS].concat());
    let deed = prop_oneof![
        3 => path().prop_map(Deed::Write),
        1 => path().prop_map(Deed::Remove),
        1 => path().prop_map(Deed::MakeFolder),
        1 => path().prop_map(Deed::LinkOutside),
    ];
    prop::collection::vec(deed, 0..3)
}

fn edits() -> impl Strategy<Value = Edits> {
    let path = prop::sample::select(&EDITABLE[..]);
    prop::collection::btree_map(path, prop::option::weighted(0.7, "[xy]"), 0..4).prop_map(|texts| {
        let mut project = base();
        for (path, text) in texts {
            project.set(RelPath::portable(path).unwrap(), text.map(Content::file));
        }
        project.edits
    })
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        edits().prop_map(Step::Show),
        deeds().prop_map(Step::Checks),
        deeds().prop_map(Step::Command),
        deeds().prop_map(Step::Refresh),
        edits().prop_map(Step::Reset),
    ];
    prop::collection::vec(step, 0..6)
}

fn base() -> Project {
    Project::in_memory(BASE.map(|path| (path, "base"))).unwrap()
}

fn write_all(top: &Path, paths: &[&str], text: &str) {
    let folder = Folder { top: top.into() };
    for path in paths {
        folder
            .write(&RelPath::portable(path).unwrap(), &Content::file(text))
            .unwrap();
    }
}

fn perform(top: &Path, outside: &Path, deeds: &[Deed]) {
    // A file's time may not have moved yet, but its size tells.
    let text = "a command wrote this";
    for deed in deeds {
        let (Deed::Write(path)
        | Deed::Remove(path)
        | Deed::MakeFolder(path)
        | Deed::LinkOutside(path)) = deed;
        write_all(top, &[path], text);
        let on_disk = top.join(path);
        if !matches!(deed, Deed::Write(_)) {
            disk::remove(&on_disk).unwrap();
        }
        match deed {
            Deed::MakeFolder(_) => fs::create_dir(on_disk).unwrap(),
            Deed::LinkOutside(_) => {
                disk::create_link(&on_disk, outside.as_os_str().as_encoded_bytes()).unwrap()
            }
            Deed::Write(_) | Deed::Remove(_) => {}
        }
    }
}

fn after_base_checks(top: &Path) -> Checkout {
    let extras = Extras::new(top.with_extension("copies")).unwrap();
    let mut checkout = Checkout::create(
        top.into(),
        base().base,
        Default::default(),
        Edits::new(),
        extras,
        None,
    )
    .unwrap();
    write_all(top, &SETUP, "setup");
    checkout.adopt_setup(&BTreeSet::new()).unwrap();
    write_all(top, &BASE_CHECKS, "built");
    checkout.undo_checks().unwrap();
    checkout.keep_build_output().unwrap();
    checkout
}

/// As `Workspace::reset` does it.
fn reset(checkout: &mut Checkout, edits: &Edits) {
    checkout.show(edits).unwrap();
    if !checkout.clear_leftovers().unwrap().is_empty() {
        *checkout = after_base_checks(&checkout.folder().top.clone());
        checkout.clear_leftovers().unwrap();
    }
    checkout.show(edits).unwrap();
}

/// Each entry on disk: a file's text, or `None` for a folder.
fn contents(top: &Path) -> BTreeMap<String, Option<String>> {
    let mut contents = BTreeMap::new();
    for (key, seen) in Scan::of(top).entries {
        let text = match seen {
            Seen::Folder => None,
            Seen::Leaf(_) => Some(fs::read_to_string(top.join(&key)).unwrap_or("a link".into())),
        };
        contents.insert(key.into_string().unwrap(), text);
    }
    contents
}

/// Worked out without the code under test. What the base's checks built is left out.
fn expected(edits: &Edits) -> BTreeMap<String, Option<String>> {
    let mut files = BTreeMap::new();
    files.extend(BASE.map(|path| (path, "base".to_owned())));
    files.extend(SETUP.map(|path| (path, "setup".to_owned())));
    for (path, content) in edits {
        match content {
            Some(content) => files.insert(
                path.as_str(),
                String::from_utf8(content.bytes.to_vec()).unwrap(),
            ),
            None => files.remove(path.as_str()),
        };
    }
    let mut entries = BTreeMap::new();
    for (path, text) in files {
        entries.extend(
            path.match_indices('/')
                .map(|(slash, _)| (path[..slash].to_owned(), None)),
        );
        entries.insert(path.to_owned(), Some(text));
    }
    entries
}

proptest! {
    #![proptest_config(agentloop_tests::seeded())]

    #[test]
    fn whatever_has_happened_a_reset_gives_the_same_state(steps in steps(), last in edits()) {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().join("workspace");
        let outside = scratch.path().join("outside");
        fs::create_dir(&outside).unwrap();
        write_all(&outside, &["b", "x", "o", "n", "z", "e/c"], "outside");
        let outside_before = contents(&outside);

        let mut checkout = after_base_checks(&top);
        for step in &steps {
            match step {
                Step::Show(edits) => checkout.show(edits).unwrap(),
                Step::Reset(edits) => reset(&mut checkout, edits),
                Step::Checks(deeds) => {
                    perform(&top, &outside, deeds);
                    checkout.undo_checks().unwrap();
                }
                Step::Refresh(deeds) => {
                    checkout.disown_refresh();
                    reset(&mut checkout, &Edits::new());
                    perform(&top, &outside, deeds);
                    let changes = checkout.look().unwrap();
                    checkout.accept(changes, &Edits::new(), Rest::Installed).unwrap();
                }
                Step::Command(deeds) => {
                    perform(&top, &outside, deeds);
                    let changes = checkout.look().unwrap();
                    let mut taken = Edits::new();
                    for path in changes.altered.iter().chain(&changes.new) {
                        taken.insert(path.clone(), checkout.read_as_edit(path).unwrap());
                    }
                    checkout.accept(changes, &taken, Rest::Leftovers).unwrap();
                    checkout.show(&Edits::new()).unwrap();
                }
            }
        }
        checkout.disown_refresh();
        reset(&mut checkout, &last);

        // Build output may be gone, but what is left of it is as the base's checks made it.
        let expected = expected(&last);
        let mut found = contents(&top);
        found.retain(|path, text| {
            let is_built = path.starts_with("out/") && text.as_deref() == Some("built");
            expected.contains_key(path) || !(is_built || path == "out" && text.is_none())
        });
        prop_assert_eq!(found, expected);
        prop_assert_eq!(contents(&outside), outside_before);
    }
}

#[test]
fn a_reset_keeps_a_build_tree_and_puts_back_what_setup_made() {
    let scratch = tempfile::tempdir().unwrap();
    let top = scratch.path().join("workspace");
    let mut checkout = after_base_checks(&top);
    write_all(&top, &["lib/x", "stray"], "a check wrote this");
    checkout.undo_checks().unwrap();
    assert!(checkout.clear_leftovers().unwrap().is_empty());
    assert_eq!(fs::read_to_string(top.join("lib/x")).unwrap(), "setup");
    assert_eq!(
        ["out/o", "d/log", "stray"].map(|path| top.join(path).exists()),
        [true, false, false]
    );
}

#[test]
fn litter_is_what_git_would_ignore_and_what_tools_mark_as_theirs() {
    let scratch = tempfile::tempdir().unwrap();
    write_all(
        scratch.path(),
        &[".gitignore"],
        "\u{feff}*.log\r\n/gen/\r\n",
    );
    write_all(scratch.path(), &["src/.gitignore"], "!kept.log\n");
    write_all(scratch.path(), &[".tool/.gitignore"], "*\n");
    write_all(scratch.path(), &["made/CACHEDIR.TAG"], "");
    let disk = Folder {
        top: scratch.path().into(),
    };
    let mut litter = Litter::new(&disk);
    let mut is_litter = |file: &RelPath| litter.is_tools_own(file) || litter.is_ignored(file);
    for path in [
        "a.log",
        "src/a.log",
        "gen/a/b",
        ".tool/.gitignore",
        "made/a/b",
        "a.egg-info/b",
    ] {
        assert!(is_litter(&RelPath::portable(path).unwrap()), "{path}");
    }
    for path in ["a.py", "src/kept.log", "src/gen/a", ".github/ci.yml"] {
        assert!(!is_litter(&RelPath::portable(path).unwrap()), "{path}");
    }
}
