//! Lists what the rules would mask in some folders, and how fast they read.

use std::time::{Duration, Instant};

use agentloop_secrets::find;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for folder in std::env::args().skip(1) {
        let mut files = 0;
        let mut bytes = 0;
        let mut masks = 0;
        let mut time = Duration::ZERO;
        for entry in ignore::WalkBuilder::new(&folder).hidden(false).build() {
            let path = entry?.into_path();
            if !path.is_file() || path.iter().any(|name| name == ".git") {
                continue;
            }
            let content = std::fs::read(&path)?;
            let Some(decoded) = agentloop_text::decode(&content) else {
                continue;
            };
            let text = &decoded.text;
            let started = Instant::now();
            let places = find(text);
            time += started.elapsed();
            files += 1;
            bytes += text.len();
            masks += places.len();
            for place in places {
                let line = text[..place.start].matches('\n').count() + 1;
                let start = agentloop_text::shorten(&text[place], 4);
                println!("{}:{line}: {start}", path.display());
            }
        }
        println!("{folder}: {masks} masks in {files} text files of {bytes} bytes, in {time:.0?}");
    }
    Ok(())
}
