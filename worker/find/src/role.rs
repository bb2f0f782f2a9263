//! What a file is for, which decides how soon it is shown.

use agentloop_rules::{generated_folders, is_test};
use agentloop_spec::RelPath;

/// In the order in which a search lists them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Source,
    Test,
    /// Documents, settings, data and example programs.
    Other,
    /// Lock files, minified files and what tools wrote.
    Generated,
}

const SOURCE_EXTENSIONS: &str = "py pyi js jsx mjs cjs ts tsx mts cts rs go cs java kt scala \
    c h cc cpp hpp rb php swift dart lua ex exs erl hs ml zig sh ps1 sql vue svelte \
    fs vb pl r jl m";
const BINARY_EXTENSIONS: &str = "png jpg jpeg gif webp ico pdf zip gz tgz xz zst 7z jar whl \
    exe dll so dylib woff woff2 ttf otf mp3 mp4 mov wav wasm pyc sqlite parquet onnx safetensors";
const GENERATED_ENDINGS: &str = ".lock -lock.json -lock.yaml .lock.json -shrinkwrap.json go.sum \
    .min.js .min.css .js.map .css.map .pb.go _pb2.py .g.cs .Designer.cs .svg";
const SIDE_FOLDERS: &str = "doc docs example examples samples bench benches benchmarks fuzz";
const FOREIGN_FOLDERS: &str = "vendor third_party";

impl Role {
    pub fn of_path(path: &RelPath) -> Self {
        let name = path.file_name();
        let top_folder = path.names().next().unwrap_or_default();
        if GENERATED_ENDINGS
            .split(' ')
            .any(|ending| name.ends_with(ending))
            || generated_folders(path).next().is_some()
            || is_listed(FOREIGN_FOLDERS, top_folder)
        {
            Self::Generated
        } else if is_test(path) {
            Self::Test
        } else if is_code(path) && !is_listed(SIDE_FOLDERS, top_folder) {
            Self::Source
        } else {
            Self::Other
        }
    }

    /// Also knows minified files, and those that say that a tool wrote them.
    pub fn of_file(path: &RelPath, text: &str) -> Self {
        let role = Self::of_path(path);
        let start = &text[..text.floor_char_boundary(300)];
        let is_marked = start.contains("@generated") || start.contains("DO NOT EDIT");
        let sample = &text[..text.floor_char_boundary(10_000)];
        let is_minified = sample.len() > 1000 * (sample.lines().count() + 1);
        if is_minified || (is_marked && role != Self::Test) {
            return Self::Generated;
        }
        role
    }
}

pub fn is_code(path: &RelPath) -> bool {
    is_listed(SOURCE_EXTENSIONS, path.extension())
}

/// Such files are often large, so they are not even read.
pub fn has_binary_name(path: &RelPath) -> bool {
    is_listed(BINARY_EXTENSIONS, path.extension())
}

fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ')
        .any(|listed| listed.eq_ignore_ascii_case(word))
}
