//! `finish` and `give_up`. What follows from them is in `round` and `agent`.

use agentloop_models::ToolSpec;
use serde::Deserialize;

use super::schema::Schema;
use crate::memory::Memory;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Finish {
    summary: String,
    lessons: Option<Lessons>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(untagged, expecting = "a list of sentences")]
enum Lessons {
    Several(Vec<String>),
    One(String),
}

impl Finish {
    pub fn spec() -> ToolSpec {
        let description = "Runs the checks; a pass ends the job. summary: the whole change in a \
                           sentence or two. lessons: rare, lasting facts about the project";
        Schema::new("finish", description)
            .needs(&["summary"])
            .takes("lessons", "array")
            .spec()
    }

    pub fn remember(self, memory: &mut Memory) {
        memory.take_summary(&self.summary);
        match self.lessons {
            Some(Lessons::Several(lessons)) => memory.take_lessons(&lessons),
            Some(Lessons::One(lesson)) => memory.take_lessons(&[lesson]),
            None => {}
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GiveUp {
    pub reason: String,
}

impl GiveUp {
    pub fn spec() -> ToolSpec {
        Schema::new("give_up", "If the goal cannot honestly be met")
            .needs(&["reason"])
            .spec()
    }
}
