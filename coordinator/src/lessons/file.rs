//! The text of one lessons file.

use std::path::PathBuf;

use agentloop_disk as disk;
use agentloop_proto::{Context, Result};
use agentloop_text as text;

use crate::store::lessons::LessonKey;

const HEADING: &str = "# Lessons\n\n\
    <!-- One to a line. The last ones go into later prompts. Edit or delete as you like. -->\n\n";
const RETIRED_START: &str = "<!-- Retired, as jobs did no better with it: ";
const RETIRED_END: &str = " -->";

pub struct LessonsFile {
    path: PathBuf,
    /// What the database knows it by.
    pub name: String,
    content: String,
    is_changed: bool,
}

impl LessonsFile {
    /// A missing file is an empty one.
    pub fn read(path: PathBuf) -> Result<Self> {
        let bytes = disk::read_if_present(&path)?.unwrap_or_default();
        let content = text::decode_exactly(&bytes).cannot("read", &path)?.into();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(Self {
            name: name.into_owned(),
            content,
            is_changed: false,
            path,
        })
    }

    pub fn save_if_changed(&self) -> Result<()> {
        if self.is_changed {
            disk::replace_durably(&self.path, &self.content)?;
        }
        Ok(())
    }

    /// Oldest first.
    pub fn lessons(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.content.lines().filter_map(lesson_on)
    }

    pub fn retired_lessons(&self) -> impl Iterator<Item = &str> {
        self.content.lines().filter_map(retired_lesson_on)
    }

    pub fn has(&self, key: &LessonKey) -> bool {
        self.lessons().any(|lesson| LessonKey::of(lesson) == *key)
    }

    pub fn append(&mut self, lesson: &str) {
        let line_end = if self.content.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        };
        if self.content.is_empty() {
            self.content += HEADING;
        } else if !self.content.ends_with('\n') {
            self.content += line_end;
        }
        self.content += &format!("- {lesson}{line_end}");
        self.is_changed = true;
    }

    pub fn retire(&mut self, key: &LessonKey) {
        let mut content = String::new();
        for line in self.content.split_inclusive('\n') {
            match lesson_on(line) {
                Some(lesson) if LessonKey::of(lesson) == *key => {
                    let line_end = &line[line.trim_end().len()..];
                    content += &format!("{RETIRED_START}{lesson}{RETIRED_END}{line_end}");
                    self.is_changed = true;
                }
                _ => content += line,
            }
        }
        self.content = content;
    }
}

/// Any line but a blank one, a heading or a comment, without its bullet.
fn lesson_on(line: &str) -> Option<&str> {
    let line = line.trim();
    if line.is_empty() || line.starts_with('#') || line.starts_with("<!--") {
        return None;
    }
    let after_bullet = line.strip_prefix("- ").or(line.strip_prefix("* "));
    Some(after_bullet.unwrap_or(line))
}

fn retired_lesson_on(line: &str) -> Option<&str> {
    let rest = line.strip_prefix(RETIRED_START)?;
    rest.trim_end().strip_suffix(RETIRED_END)
}
