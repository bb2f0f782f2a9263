use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, SystemTime};

use agentloop_disk as disk;
use agentloop_proto::Result;
use proptest::prelude::*;

use super::key::{Key, modified};
use super::mentions::Mentions;
use super::parcel::{Original, Parcel};
use super::shelf::{Claim, Entry, KEPT_FOR, Shelf, Turn};
use super::tidying::tidy_shelves;
use crate::scan::Scan;

const FIRST: &str = "fix-0a1b2c3d";
const SECOND: &str = "a-longer-name-4e5f6g7h";

/// Two jobs' folders, and a shelf.
struct Jobs(tempfile::TempDir);

impl Jobs {
    fn new() -> Self {
        let jobs = Self(tempfile::Builder::new().prefix("งาน ").tempdir().unwrap());
        for job in [FIRST, SECOND] {
            jobs.write(job, "old/file", "of the project");
        }
        jobs
    }

    fn path(&self, job: &str, path: &str) -> PathBuf {
        self.0.path().join(job).join(path).components().collect()
    }

    fn write(&self, job: &str, path: &str, content: impl AsRef<[u8]>) {
        disk::replace(&self.path(job, path), content).unwrap();
    }

    fn read(&self, job: &str, path: &str) -> String {
        fs::read_to_string(self.path(job, path)).unwrap()
    }

    fn after(&self, setup: impl FnOnce()) -> Vec<Original> {
        let before = Scan::of(&self.path(FIRST, ""));
        setup();
        let now = Scan::of(&self.path(FIRST, ""));
        let changes = now.changes_since(&before).into_iter();
        let original = |key: std::ffi::OsString| Original {
            seen: now.entries.get(&key).copied(),
            path: key.into(),
            copy: None,
        };
        changes.map(original).collect()
    }

    fn pack(&self, originals: Vec<Original>) -> Result<Parcel> {
        let (job, files) = (self.path(FIRST, ""), self.path("shelf", ""));
        Parcel::pack(&job, true, originals, &files, &AtomicBool::new(false))
    }

    fn unpack(&self, parcel: &Parcel) -> Result<()> {
        let (job, files) = (self.path(SECOND, ""), self.path("shelf", ""));
        parcel.unpack(&files, &job, &AtomicBool::new(false))
    }
}

#[test]
fn a_copy_names_its_own_folder_in_every_spelling() {
    let jobs = Jobs::new();
    let spelled = |job| format!("#!/a b/{job}/python\n\"C:\\\\{job}\\\\src\" file:///%E0/{job}");
    let originals = jobs.after(|| {
        jobs.write(FIRST, "venv/script", spelled(FIRST));
        jobs.write(FIRST, "venv/__pycache__/a.pyc", format!("\0{FIRST}"));
        disk::remove(&jobs.path(FIRST, "old")).unwrap();
    });
    jobs.unpack(&jobs.pack(originals).unwrap()).unwrap();

    assert_eq!(jobs.read(SECOND, "venv/script"), spelled(SECOND));
    assert!(!jobs.path(SECOND, "old").exists());
    for file in ["venv/script", "venv/__pycache__/a.pyc"] {
        let [original, copy] = [FIRST, SECOND].map(|job| modified(&jobs.path(job, file)));
        assert_eq!(copy, original);
    }
}

#[cfg(unix)]
#[test]
fn links_and_modes_are_as_setup_left_them() {
    use std::os::unix::fs::PermissionsExt;

    let jobs = Jobs::new();
    jobs.write("outside", "file", "not ours");
    let originals = jobs.after(|| {
        jobs.write(FIRST, "data/tool", "");
        for (path, mode) in [("data/tool", 0o555), ("data", 0o700)] {
            fs::set_permissions(jobs.path(FIRST, path), PermissionsExt::from_mode(mode)).unwrap();
        }
        disk::remove(&jobs.path(FIRST, "old")).unwrap();
        for (link, target) in [
            ("own", jobs.path(FIRST, "data")),
            ("old", "../outside".into()),
        ] {
            std::os::unix::fs::symlink(target, jobs.path(FIRST, link)).unwrap();
        }
    });
    jobs.unpack(&jobs.pack(originals).unwrap()).unwrap();

    let target = fs::read_link(jobs.path(SECOND, "own")).unwrap();
    assert_eq!(target, jobs.path(SECOND, "data"));
    assert_eq!(jobs.read(SECOND, "old/file"), "not ours");
    let mode = |path| {
        jobs.path(SECOND, path)
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    assert_eq!([mode("data/tool"), mode("data")], [0o555, 0o700]);
}

#[test]
fn what_cannot_be_put_right_is_not_shared() {
    let wide: Vec<u8> = FIRST.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let binary = format!("MZ\0#!{FIRST}").into_bytes();
    for (path, content) in [("a.exe", binary), ("a.ps1", wide), (FIRST, Vec::new())] {
        let jobs = Jobs::new();
        let originals = jobs.after(|| jobs.write(FIRST, path, content));
        assert!(jobs.pack(originals).is_err(), "{path}");
    }
}

#[test]
fn a_file_that_was_changed_on_either_way_is_noticed() {
    let jobs = Jobs::new();
    let originals = jobs.after(|| jobs.write(FIRST, "lib", "clean"));
    jobs.write(FIRST, "lib", "spoiled");
    assert!(jobs.pack(originals).is_err());

    let originals = jobs.after(|| jobs.write(FIRST, "other", "clean"));
    let parcel = jobs.pack(originals).unwrap();
    jobs.write("shelf", "other", "");
    assert!(jobs.unpack(&parcel).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..agentloop_tests::seeded() })]

    #[test]
    fn a_name_is_found_across_the_end_of_a_piece(before_the_end in 0..24usize) {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("large");
        let filling = "x".repeat((256 << 10) - before_the_end);
        for (ending, is_found) in [(FIRST, true), (&FIRST[1..], false)] {
            fs::write(&file, format!("{filling}{ending}")).unwrap();
            prop_assert_eq!(Mentions::of(FIRST).are_in_file(&file).unwrap(), is_found);
        }
    }
}

async fn turn(shelves: &Path, key: &str) -> Turn<Entry, Claim> {
    let shelf = Shelf {
        folder: shelves.join("store"),
        is_named_by_id: true,
    };
    let key = Key::of(key);
    let asking = shelf.entry(&key, Path::new(FIRST), Duration::ZERO);
    asking.await.unwrap()
}

async fn claim(shelves: &Path, key: &str) -> Claim {
    match turn(shelves, key).await {
        Turn::Mine(claim) => claim,
        _ => panic!("{key} is taken"),
    }
}

#[tokio::test]
async fn an_entry_counts_only_once_it_is_ready() {
    let shelves = tempfile::tempdir().unwrap();
    let shelves = shelves.path();
    let interrupted = claim(shelves, "a").await;
    disk::replace(&interrupted.entry.files().join("half"), "").unwrap();
    tidy_shelves(shelves, 0);
    assert!(interrupted.entry.files().exists());
    assert!(matches!(turn(shelves, "a").await, Turn::Alone));

    let files = interrupted.entry.files();
    drop(interrupted);
    assert!(!files.exists());
    claim(shelves, "a").await.make_ready(Some(&())).unwrap();
    assert!(matches!(turn(shelves, "a").await, Turn::Found(_)));
}

#[tokio::test]
async fn the_oldest_entries_go_and_none_serves_after_a_day() {
    let shelves = tempfile::tempdir().unwrap();
    let shelves = shelves.path();
    let mut files = Vec::new();
    for (key, age) in [
        ("new", KEPT_FOR / 4),
        ("older", KEPT_FOR / 2),
        ("old", KEPT_FOR),
    ] {
        let claim = claim(shelves, key).await;
        let folder = claim.entry.files();
        disk::replace(&folder.join("package"), vec![0; 100_000]).unwrap();
        claim.make_ready(Some(&())).unwrap();
        let ready = fs::File::options()
            .write(true)
            .open(folder.with_file_name("ready.json"));
        ready
            .unwrap()
            .set_modified(SystemTime::now() - age)
            .unwrap();
        files.push(folder);
    }
    let left = || files.iter().map(|it| it.exists()).collect::<Vec<_>>();

    assert!(matches!(turn(shelves, "old").await, Turn::Mine(_)));
    tidy_shelves(shelves, u64::MAX);
    assert_eq!(left(), [true, true, false]);
    tidy_shelves(shelves, 200_000);
    assert_eq!(left(), [true, false, false]);
}
