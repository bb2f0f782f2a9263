//! The lines that have been chosen so far, kept within the budget.

use agentloop_spec::RelPath;
use agentloop_syntax::Span;

use super::document::Document;
use crate::excerpt::Excerpt;

struct Chosen {
    excerpt: Excerpt,
    spans: Vec<Span>,
}

pub struct Selection {
    /// In the order in which the files were first chosen.
    files: Vec<Chosen>,
    /// The bytes that are still free.
    pub room: usize,
}

impl Selection {
    pub fn new(budget: usize) -> Self {
        Self {
            files: Vec::new(),
            room: budget,
        }
    }

    pub fn has(&self, path: &RelPath) -> bool {
        self.files.iter().any(|file| file.excerpt.path == *path)
    }

    /// Adds a file that will not be added to. Says whether it fitted.
    pub fn add_excerpt(&mut self, excerpt: Excerpt) -> bool {
        if excerpt.text.len() > self.room {
            return false;
        }
        self.room -= excerpt.text.len();
        self.files.push(Chosen {
            excerpt,
            spans: Vec::new(),
        });
        true
    }

    /// Adds all of the spans, or none if they would take more than `most` bytes. Says which.
    pub fn add(&mut self, document: &Document, spans: &[Span], most: usize) -> bool {
        let most = most.min(self.room);
        let known = self
            .files
            .iter()
            .position(|file| file.excerpt.path == *document.path);
        let mut all = spans.to_vec();
        let mut old_bytes = 0;
        if let Some(index) = known {
            let file = &self.files[index];
            if file.spans.is_empty() {
                return false;
            }
            all.extend_from_slice(&file.spans);
            old_bytes = file.excerpt.text.len();
        }
        let excerpt = Excerpt::of_spans(document.path, &document.lines, &all);
        if excerpt.text.is_empty() || excerpt.text.len() > old_bytes + most {
            return false;
        }
        self.room = self.room + old_bytes - excerpt.text.len();
        let chosen = Chosen {
            excerpt,
            spans: all,
        };
        match known {
            Some(index) => self.files[index] = chosen,
            None => self.files.push(chosen),
        }
        true
    }

    /// Adds the whole file if that takes at most `most` more bytes.
    pub fn complete(&mut self, document: &Document, most: usize) -> bool {
        self.add(document, &[document.lines.all()], most)
    }

    pub fn into_excerpts(self) -> Vec<Excerpt> {
        self.files.into_iter().map(|file| file.excerpt).collect()
    }
}
