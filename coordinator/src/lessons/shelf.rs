//! Where the lessons files are: one for each repository, and one for all other jobs.

use std::path::PathBuf;

use agentloop_disk as disk;
use agentloop_proto::digest;
use agentloop_proto::v1::Sources;
use agentloop_text as text;

#[derive(Clone)]
pub struct Shelf {
    /// The folder that has `lessons.md` and `lessons/`.
    pub top: PathBuf,
}

impl Shelf {
    pub(super) fn file_for(&self, sources: &Sources) -> PathBuf {
        let Some(home) = &sources.repo else {
            return self.top.join("lessons.md");
        };
        // The path may be another system's, so it is split by hand.
        let path = home.path.trim_end_matches(['/', '\\']);
        let folder = path.rsplit(['/', '\\']).next().unwrap_or_default();
        let name = text::shorten(folder, 100).replace(is_unfit_for_file_name, "_");
        let hash = digest(format!("{}\0{}", sources.machine, home.path));
        self.top
            .join("lessons")
            .join(format!("{name}-{}.md", &hash[..8]))
    }

    pub(super) fn all_files(&self) -> Vec<PathBuf> {
        let folder = self.top.join("lessons");
        let mut files = Vec::new();
        for name in disk::names_in(&folder) {
            if name.ends_with(".md") {
                files.push(folder.join(name));
            }
        }
        files.push(self.top.join("lessons.md"));
        files
    }
}

fn is_unfit_for_file_name(character: char) -> bool {
    character.is_control() || r#"<>:"|?*"#.contains(character)
}
