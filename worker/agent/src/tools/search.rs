//! `search`.

use agentloop_find::{SearchError, search};
use agentloop_models::ToolSpec;
use serde::Deserialize;

use super::desk::{Desk, ToolError};
use super::schema::Schema;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Search {
    pub pattern: String,
    pub path: Option<String>,
}

impl Search {
    pub fn spec() -> ToolSpec {
        Schema::new(
            "search",
            "A regex in the project. Few hits come with their code",
        )
        .needs(&["pattern"])
        .takes("path", "string")
        .spec()
    }

    pub fn perform(self, desk: &mut Desk) -> Result<String, ToolError> {
        desk.check_room()?;
        // In the real files, a count of hits would tell a secret letter by letter.
        let project = desk.work.project.masked();
        match search(&project, &self.pattern, self.path.as_deref()) {
            Ok(found) => Ok(found),
            Err(SearchError::ForModel(why)) => Err(ToolError::ForModel(why)),
            Err(SearchError::Fatal(error)) => Err(ToolError::Fatal(error)),
        }
    }
}
