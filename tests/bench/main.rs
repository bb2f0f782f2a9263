//! The figures in docs/figures.md. `cargo bench --bench figures -- PART...` prints one line of JSON
//! for each part.

mod interfaces;
mod jobs;
mod load;
mod measure;
mod service;
mod verbs;
mod web;

use serde_json::Value;

type Part = (&'static str, fn() -> Value);

const PARTS: [Part; 12] = [
    ("queue", load::queue),
    ("soak", load::soak),
    ("fleet", load::fleet),
    ("idle", interfaces::idle),
    ("interfaces", interfaces::all),
    ("web", web::all),
    ("verbs", verbs::all),
    ("repo", jobs::repo),
    ("binary", jobs::binary),
    ("conversation", jobs::conversation),
    ("sandbox", jobs::sandbox),
    ("cache", jobs::cache),
];

fn main() {
    let asked: Vec<_> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    for (name, part) in PARTS {
        if asked.is_empty() || asked.iter().any(|word| word == name) {
            eprintln!("{name}");
            println!("{}", part());
        }
    }
}
