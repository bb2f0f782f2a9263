//! Who may write to a repository. Only their comments become instructions to a model.

use agentloop_proto::Result;
use reqwest::StatusCode;
use serde_json::Value;

use crate::forge::{Forge, User};
use crate::site::Kind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Writes,
    DoesNotWrite,
    /// The forge does not tell this token.
    Unknown,
}

fn is_enough(permission: &Value) -> bool {
    matches!(permission.as_str(), Some("write" | "admin" | "owner"))
}

fn access(writes: bool) -> Access {
    if writes {
        Access::Writes
    } else {
        Access::DoesNotWrite
    }
}

pub async fn access_of(forge: &Forge, login: &str) -> Result<Access> {
    let url = forge.url(&["collaborators", login, "permission"])?;
    let answer = forge.api.ask(url).await?;
    match answer.status {
        StatusCode::NOT_FOUND => Ok(Access::DoesNotWrite),
        StatusCode::FORBIDDEN if forge.kind == Kind::Gitea => by_assignees(forge, login).await,
        _ => Ok(access(is_enough(
            &forge.api.read::<Value>(answer)?["permission"],
        ))),
    }
}

/// Gitea tells only an admin what others may do, but tells anyone who can be assigned. Those are
/// the writers, and the members of any team that may read pull requests.
async fn by_assignees(forge: &Forge, login: &str) -> Result<Access> {
    let assignees: Vec<User> = forge.api.list(forge.url(&["assignees"])?).await?;
    if !assignees.iter().any(|user| user.login == login) {
        return Ok(Access::DoesNotWrite);
    }
    let answer = forge.api.ask(forge.url(&["teams"])?).await?;
    let belongs_to_a_person = answer.status == StatusCode::METHOD_NOT_ALLOWED;
    let writes =
        |team: &Value| is_enough(&team["permission"]) || is_enough(&team["units_map"]["repo.code"]);
    let all_teams_write = answer
        .body
        .as_array()
        .is_some_and(|teams| teams.iter().all(writes));
    if belongs_to_a_person || all_teams_write {
        Ok(Access::Writes)
    } else {
        Ok(Access::Unknown)
    }
}
