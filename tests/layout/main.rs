//! No Rust file of a crate may import another that, in any number of steps, imports it.

mod circles;
mod imports;
mod source;

use std::fs;
use std::path::{Path, PathBuf};

/// Build output, and the sample projects that jobs work on.
const NOT_OUR_CODE: [&str; 3] = ["target", "goals", "node_modules"];

/// Every `lib.rs` and `main.rs` under this folder.
fn crate_roots(folder: &Path) -> Vec<PathBuf> {
    let mut roots = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_string_lossy();
        if name == "lib.rs" || name == "main.rs" {
            roots.push(path);
        } else if path.is_dir() && !name.starts_with('.') && !NOT_OUR_CODE.contains(&&*name) {
            roots.extend(crate_roots(&path));
        }
    }
    roots.sort();
    roots
}

/// Each circle as "a.rs -> b.rs -> a.rs", with paths that start at the folder.
fn circles_under(folder: &Path) -> Vec<String> {
    let roots = crate_roots(folder);
    assert!(!roots.is_empty(), "{} has no crate", folder.display());
    let mut lines = Vec::new();
    for root in roots {
        let imports = imports::between_files(&source::read_crate(&root));
        for circle in circles::find(&imports) {
            let mut names = Vec::new();
            for file in circle.iter().chain(circle.first()) {
                let name = file.strip_prefix(folder).unwrap().to_string_lossy();
                names.push(name.replace('\\', "/"));
            }
            lines.push(names.join(" -> "));
        }
    }
    lines
}

#[test]
fn no_crate_has_an_import_circle() {
    let project = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let circles = circles_under(project);
    assert!(circles.is_empty(), "circles:\n{}", circles.join("\n"));
}

fn circles_among(files: &[(&str, &str)]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, code) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, code).unwrap();
    }
    circles_under(folder.path())
}

/// In a crate where `a.rs` imports `b.rs`.
fn circles_if_b_is(code: &str) -> Vec<String> {
    circles_among(&[
        ("lib.rs", "mod a; mod b;"),
        ("a.rs", "use crate::b::B;"),
        ("b.rs", code),
    ])
}

#[test]
fn each_way_to_name_a_file_closes_a_planted_circle() {
    for code in [
        "use crate::a::A;",
        "use super::a::*;",
        "use crate::{a::{self as other}, b};",
        "fn f() { crate::a::f() }",
        "fn f() { use crate::a::A; }",
        "struct B(Vec<super::a::A>);",
        "fn f() { println!(\"{}\", g(crate::a::NAME)) }",
        "struct B { #[arg(value_parser = crate::a::parse)] field: u8 }",
        "mod inner { use super::super::a::A; }",
        "#[cfg(not(test))] use crate::a::A;",
    ] {
        assert_eq!(circles_if_b_is(code), ["a.rs -> b.rs -> a.rs"], "{code}");
    }
}

#[test]
fn test_code_and_other_crates_close_none() {
    for code in [
        "#[cfg(test)] use crate::a::A;",
        "#[cfg(test)] mod tests;",
        "#[cfg(all(test, unix))] mod tests { use crate::a::A; }",
        "impl B { #[cfg(test)] fn f() { crate::a::f() } }",
        "use other::a::A; fn f(a: u8) -> u8 { a }",
    ] {
        assert_eq!(circles_if_b_is(code), [""; 0], "{code}");
    }
}

#[test]
fn a_parent_may_use_its_children_only_if_they_do_not_use_it() {
    let with_parent = |code| {
        circles_among(&[
            ("lib.rs", "mod a;"),
            ("a/mod.rs", code),
            ("a/b.rs", "use super::A; pub(super) fn f() {}"),
        ])
    };
    assert_eq!(with_parent("mod b;"), [""; 0]);
    for code in ["mod b; pub use b::f;", "mod b; fn g() { self::b::f() }"] {
        assert_eq!(with_parent(code), ["a/b.rs -> a/mod.rs -> a/b.rs"]);
    }
}

#[test]
fn a_long_circle_through_an_imported_module_is_found() {
    let circles = circles_among(&[
        ("main.rs", "mod a; mod b; mod d;"),
        ("a.rs", "use crate::b; fn f() { b::c::f() }"),
        ("b.rs", "pub mod c;"),
        ("b/c.rs", "use crate::d::D;"),
        ("d.rs", "use crate::a::A;"),
    ]);
    assert_eq!(circles, ["a.rs -> b/c.rs -> d.rs -> a.rs"]);
}

#[test]
fn the_file_for_each_system_is_read() {
    let root = "#[cfg_attr(unix, path = \"unix.rs\")]
                #[cfg_attr(windows, path = \"windows.rs\")]
                mod os;
                pub use os::f;";
    let circles = circles_among(&[
        ("lib.rs", root),
        ("unix.rs", "use self::Kind::*;"),
        ("windows.rs", "use crate::Error;"),
    ]);
    assert_eq!(circles, ["lib.rs -> windows.rs -> lib.rs"]);
}
