//! Lessons. The file is the truth: people may edit it, and we only ever add to its end.

use std::path::{Path, PathBuf};

use agentloop_proto::{Context, Result, digest, disk, text, v1::Sources};

use crate::{Core, store::JobRow};

/// The share of a prompt that lessons may take.
const PROMPT_BYTES: usize = 2000;
const HEADING: &str =
    "# Lessons\n\n<!-- One to a line. The last ones go into later prompts. Edit or delete as you like. -->\n\n";

impl Core {
    fn lessons_file(&self, sources: &Sources) -> PathBuf {
        let top = self.config.root.shared();
        let Some(home) = &sources.repo else { return top.join("lessons.md") };
        let name = home.path.trim_end_matches(['/', '\\']).rsplit(['/', '\\']).next().unwrap_or_default();
        let name = text::shorten(name, 100).replace(|c: char| c.is_control() || r#"<>:"|?*"#.contains(c), "_");
        top.join("lessons").join(format!("{name}-{}.md", &digest(format!("{}\0{}", sources.machine, home.path))[..8]))
    }

    /// The newest that fit, oldest first.
    pub fn lessons_for(&self, sources: &Sources) -> Vec<String> {
        let content = read(&self.lessons_file(sources)).unwrap_or_else(|error| {
            self.report(Err(error));
            String::new()
        });
        let (mut chosen, mut room) = (Vec::<String>::new(), PROMPT_BYTES);
        for lesson in lessons_in(&content).rev().take(1000) {
            if lesson.len() <= room && !chosen.iter().any(|known| essence(known) == essence(lesson)) {
                room -= lesson.len();
                chosen.insert(0, lesson.into());
            }
        }
        chosen
    }

    pub(super) async fn write_lessons(&self, job: &JobRow) -> Result<()> {
        let lessons = self.store.read().await?.lessons_of(job.seq).await?;
        if lessons.is_empty() {
            return Ok(());
        }
        let mut db = self.store.write().await?;
        let file = self.lessons_file(&db.inputs(job.seq).await?.sources);
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let before = read(&file)?;
        let line_end = if before.contains("\r\n") { "\r\n" } else { "\n" };
        let mut content = if before.is_empty() { HEADING.into() } else { before.clone() };
        let mut has_news = false;
        for lesson in lessons.iter().take(20).map(|lesson| text::one_line(lesson, 600)) {
            let key = essence(&lesson);
            if !db.lesson_was_written(&name, &key).await? && !lessons_in(&content).any(|known| essence(known) == key) {
                content += &format!("{}- {lesson}{line_end}", if content.ends_with('\n') { "" } else { line_end });
                has_news = true;
            }
            db.mark_lesson_written(&name, &key).await?;
        }
        if has_news {
            disk::replace_durably(&file, content)?;
        }
        db.commit().await
    }
}

fn read(file: &Path) -> Result<String> {
    let bytes = disk::read_if_present(file)?.unwrap_or_default();
    text::decode(&bytes).map(String::from).cannot("read", file)
}

fn lessons_in(content: &str) -> impl DoubleEndedIterator<Item = &str> {
    let lines = content.lines().map(str::trim).filter(|line| !line.starts_with('#') && !line.starts_with("<!--"));
    lines
        .map(|line| line.strip_prefix("- ").or(line.strip_prefix("* ")).unwrap_or(line))
        .filter(|lesson| !lesson.is_empty())
}

/// Two lessons that differ only in case, spacing or closing marks are the same.
fn essence(lesson: &str) -> String {
    lesson
        .to_lowercase()
        .replace(|c: char| c.is_whitespace() || "`'\"".contains(c), "")
        .trim_end_matches(['.', '!'])
        .into()
}
