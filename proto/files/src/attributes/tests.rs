//! Attributes against the real git program.

use agentloop_spec::RelPath;
use agentloop_tests::seeded;
use proptest::prelude::*;

use crate::attributes::lookup::Attributes;

fn path(text: &str) -> RelPath {
    RelPath::portable(text).unwrap()
}

fn at_top(content: &str) -> Attributes {
    let mut attributes = Attributes::default();
    attributes.set("", content.as_bytes());
    attributes
}

#[test]
fn no_rule_reaches_into_a_submodule_or_an_lfs_file() {
    let mut attributes = Attributes::new(&["vendor/lib".into(), "large.txt".into()]);
    attributes.set("", b"*.txt eol=crlf");
    attributes.set("vendor/lib", b"[attr]dos eol=crlf\n*.bat dos");
    let checked_out = |file| attributes.conversion(&path(file)).check_out(b"\n").len();
    let files = ["a.txt", "large.txt", "vendor/lib/a.txt", "vendor/lib/a.bat"];
    assert_eq!(files.map(checked_out), [2, 1, 1, 2]);
}

#[test]
fn a_change_to_filters_shows_through_macros() {
    let start = "[attr]crypt filter=git-crypt\n[attr]hush crypt\nprivate/** hush\n";
    let is_same =
        |more: &str| at_top(start).has_same_filters(&at_top(&format!("{start}{more}")), "");
    assert!(is_same("# note\n*.bat eol=crlf"));
    for more in ["*.txt -hush", "*.txt !filter", "[attr]hush text"] {
        assert!(!is_same(more), "{more}");
    }
}

#[test]
fn an_unknown_encoding_is_a_step_that_we_cannot_take() {
    let conversion = at_top("* working-tree-encoding=IBM037").conversion(&path("a"));
    let step = conversion.foreign_step;
    assert_eq!(step.as_deref(), Some("working-tree-encoding=IBM037"));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_file_can_be_read(content in r#"([a*/"\\\[\]{}!=07 \nก-]|\[attr\]|text|ident){0,30}"#) {
        at_top(&content).conversion(&path("a/ก")).check_out(b"$Id$\n");
    }
}

#[cfg(target_os = "linux")]
mod with_git {
    use std::fs;
    use std::process::Command;

    use proptest::strategy::ValueTree;
    use proptest::test_runner::TestRunner;

    use super::*;

    struct Repo(tempfile::TempDir);

    impl Repo {
        fn new() -> Self {
            let repo = Self(tempfile::tempdir().unwrap());
            repo.git(&["init", "-q"]);
            repo
        }

        fn git(&self, words: &[&str]) {
            let mut git = Command::new("git");
            git.env_clear().env("PATH", std::env::var("PATH").unwrap());
            git.env("GIT_CONFIG_NOSYSTEM", "1").current_dir(&self.0);
            let output = git.args(words).output().unwrap();
            assert!(output.status.success(), "{output:?}");
        }

        fn write(&self, name: &str, content: impl AsRef<[u8]>) {
            let file = self.0.path().join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, content).unwrap();
        }

        /// Writes the index out under `out`.
        fn check_out(&self) {
            self.git(&["checkout-index", "-a", "--prefix=out/"]);
        }

        fn checked_out(&self, name: &str) -> Vec<u8> {
            fs::read(self.0.path().join("out").join(name)).unwrap()
        }

        fn stored(&self, name: &str) -> Vec<u8> {
            let repo = git2::Repository::open(&self.0).unwrap();
            let entry = repo.index().unwrap().get_path(name.as_ref(), 0).unwrap();
            repo.find_blob(entry.id).unwrap().content().to_vec()
        }
    }

    #[test]
    fn patterns_match_as_in_git() {
        let top = "\u{feff}# comment\r\n[attr]dos text eol=crlf\r\n*.bat dos\n/top.txt eol=crlf\n\
            docs/*.txt eol=crlf\ndeep/** eol=crlf\n**/x/*.c eol=crlf\nfolder/ eol=crlf\n\
            !no.txt eol=crlf\n{a,b}.h eol=crlf\nmy[[:space:]]file eol=crlf\n[!a]?.q eol=crlf\n\
            \"two \\340\\270\\201\" eol=crlf\nraw.bat binary\nplain.bat -dos\n\
            noted.c eol=crlf # note\nlast.c eol=crlf eol=lf\nold.c crlf eol=crlf\n";
        let inner = "*.bat !eol\n/in.txt dos\n[attr]late eol=crlf\n*.c late\n";
        let names = "a.bat,d/a.bat,top.txt,d/top.txt,docs/a.txt,docs/d/a.txt,d/docs/a.txt,\
            deep/d/a,x/a.c,d/x/a.c,folder/a,no.txt,a.h,my file,bb.q,ab.q,two ก,raw.bat,plain.bat,\
            noted.c,last.c,old.c,sub/a.bat,sub/in.txt,sub/d/in.txt,sub/a.c";
        let names: Vec<_> = names.split(',').chain(["{a,b}.h"]).collect();
        let repo = Repo::new();
        repo.write(".gitattributes", top);
        repo.write("sub/.gitattributes", inner);
        for name in &names {
            repo.write(name, "\n");
        }
        repo.git(&["add", "-A"]);
        repo.check_out();
        let mut attributes = at_top(top);
        attributes.set("sub", inner.as_bytes());
        for name in names {
            let ours = attributes.conversion(&path(name)).check_out(b"\n");
            assert_eq!(ours, repo.checked_out(name), "{name}");
        }
    }

    struct Case {
        name: String,
        committed: String,
        edited: String,
    }

    /// Files named `{kind}-{number}` for each of these kinds.
    fn cases(kinds: usize, content: &str) -> Vec<Case> {
        let mut runner = TestRunner::new(seeded());
        let mut generate = || content.new_tree(&mut runner).unwrap().current();
        let mut cases = Vec::new();
        for kind in 0..kinds {
            for number in 0..40 {
                cases.push(Case {
                    name: format!("{kind}-{number}"),
                    committed: generate(),
                    edited: generate(),
                });
            }
        }
        cases
    }

    /// Commits files as they are, gives them attributes, checks them out, and adds them edited.
    fn compare(kinds: &[&str], content: &str) {
        let cases = cases(kinds.len(), content);
        let repo = Repo::new();
        for case in &cases {
            repo.write(&case.name, &case.committed);
        }
        repo.git(&["add", "-A"]);
        let mut rules = String::new();
        for (number, kind) in kinds.iter().enumerate() {
            rules += &format!("{number}-* {kind}\n");
        }
        repo.write(".git/info/attributes", &rules);
        repo.check_out();
        let attributes = at_top(&rules);
        let conversion = |case: &Case| attributes.conversion(&path(&case.name));
        let on_disk = |case: &Case| conversion(case).check_out(case.edited.as_bytes()).to_vec();
        for case in &cases {
            let ours = conversion(case).check_out(case.committed.as_bytes());
            let Case {
                name, committed, ..
            } = case;
            assert_eq!(ours, repo.checked_out(name), "{name}: {committed:?}");
            repo.write(name, on_disk(case));
        }
        repo.git(&["add", "--", "[0-9]*"]);
        for case in &cases {
            let ours = conversion(case).add(&on_disk(case), Some(case.committed.as_bytes()));
            let Case { name, edited, .. } = case;
            assert_eq!(ours, repo.stored(name), "{name}: {edited:?}");
        }
    }

    #[test]
    fn line_ends_are_converted_as_in_git() {
        let kinds = [
            "text",
            "-text eol=crlf",
            "eol=crlf",
            "text eol=lf",
            "text=auto",
            "text=auto eol=crlf",
            "crlf=input",
        ];
        compare(
            &kinds,
            "(line|ก|\n|\n|\n|\r\n|\r\n|\r|\x00|\x01|\x1a|x{130}){0,5}",
        );
    }

    #[test]
    fn ids_are_converted_as_in_git() {
        let content = r"(a|\n|\$Id\$ |\$Id: old \$ |\$Id: a b c \$ |\$Id: open\n|\$ ){0,5}";
        compare(&["ident", "ident eol=crlf"], content);
    }

    #[test]
    fn encodings_are_converted_as_in_git() {
        let in_encodings = |names: &str, content| {
            let kind = |name| format!("working-tree-encoding={name} eol=crlf");
            let kinds: Vec<_> = names.split(' ').map(kind).collect();
            compare(
                &kinds.iter().map(String::as_str).collect::<Vec<_>>(),
                content,
            );
        };
        let wide = "UTF-16 UTF-16LE utf-16be UTF-16LE-BOM UTF-32 UTF-32BE UTF-8";
        in_encodings(wide, "[aก😀\n]{0,6}");
        in_encodings("TIS-620 CP874", "[aกี\n]{0,6}");
        in_encodings("ISO-8859-1 CP1252", "[aé\n]{0,6}");
        in_encodings("SHIFT-JIS", "[aあ\n]{0,6}");
    }
}
