//! Generates the messages and services from the `.proto` files, without `protoc`.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;

const FILES: [&str; 6] = ["job", "jobs", "files", "work", "admin", "lab"];
/// Stored or printed as JSON. Missing fields take their defaults, so older data stays readable.
const AS_JSON: &[&str] = &[
    "CheckResult",
    "Event",
    "GetStatusResponse",
    "Lesson",
    "Limits",
    "Progress",
    "Publication",
    "Question",
    "RepoHome",
    "Snapshot",
    "Sources",
    "Strategy",
    "TestCounts",
    "TestNames",
    "Token",
    "Tokens",
    "Trial",
    "Usage",
    "Worker",
    "WorkerInfo",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=agentloop");
    let descriptors = protox::compile(
        FILES.map(|name| format!("agentloop/v1/{name}.proto")),
        ["."],
    )?;
    fs::write(
        PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin"),
        descriptors.encode_to_vec(),
    )?;
    let mut builder = tonic_prost_build::configure()
        .btree_map(".")
        // A file may be large, and this is shared where a `Vec` would be copied.
        .bytes(".agentloop.v1.Edit.content");
    for name in AS_JSON {
        let attributes = "#[derive(serde::Serialize, serde::Deserialize)] #[serde(default)]";
        builder = builder.message_attribute(format!(".agentloop.v1.{name}"), attributes);
    }
    // The log file is for reading line by line.
    for field in ["detail", "whole", "whole_lines"] {
        builder = builder.field_attribute(format!(".agentloop.v1.Event.{field}"), "#[serde(skip)]");
    }
    Ok(builder.compile_fds(descriptors)?)
}
