//! The layers that the crate's first comment names.

use std::fs;
use std::path::Path;

const LAYERS: [&[&str]; 6] = [
    &["store"],
    &["queue"],
    &["publish", "inbox", "questions", "lessons", "notify"],
    &["config", "current_jobs", "sessions", "parts"],
    &["grpc", "web"],
    &["coordinator"],
];

fn source_of(path: &Path) -> String {
    if path.is_file() {
        return fs::read_to_string(path).unwrap();
    }
    let entries = fs::read_dir(path).unwrap();
    entries
        .map(|entry| source_of(&entry.unwrap().path()))
        .collect()
}

#[test]
fn no_module_uses_a_later_layer_and_only_the_store_has_sql() {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for entry in fs::read_dir(top).unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_str().unwrap();
        let source = source_of(&path);
        let first_forbidden = match LAYERS.iter().position(|layer| layer.contains(&module)) {
            Some(own) => own + 1,
            None => 0,
        };
        for later in LAYERS[first_forbidden..].concat() {
            let import = format!("crate::{later}::");
            assert!(!source.contains(&import), "{module} uses {later}");
        }
        assert!(
            module == "store" || !source.contains("sqlx::query"),
            "{module}"
        );
    }
}
