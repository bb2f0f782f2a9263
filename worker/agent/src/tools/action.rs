//! The list of tools.

use agentloop_models::{ToolCall, ToolSpec};
use agentloop_text as text;
use serde::de::DeserializeOwned;

use super::ask::Ask;
use super::desk::{Desk, ToolError};
use super::edit;
use super::finish::{Finish, GiveUp};
use super::read::Read;
use super::run::Run;
use super::search::Search;
use crate::editing::change::Change;

/// One use of a tool, however the model wrote it.
#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Read(Read),
    Search(Search),
    Change(Change),
    Run(Run),
    Ask(Ask),
    Finish(Finish),
    GiveUp(GiveUp),
}

/// The tools that are offered.
pub fn specs(has_shell: bool) -> Vec<ToolSpec> {
    let mut specs = vec![Read::spec(), Search::spec()];
    specs.extend(edit::specs());
    if has_shell {
        specs.push(Run::spec());
    }
    specs.extend([Ask::spec(), Finish::spec(), GiveUp::spec()]);
    specs
}

impl Action {
    /// The error is for the model.
    pub fn of_call(call: &ToolCall, has_shell: bool) -> Result<Self, String> {
        Ok(match call.name.as_str() {
            "read" => Self::Read(arguments(call)?),
            "search" => Self::Search(arguments(call)?),
            "edit" => Self::Change(Change::Edit(arguments(call)?)),
            "write" => Self::Change(Change::Write(arguments(call)?)),
            "delete" => Self::Change(Change::Delete(arguments(call)?)),
            "move" => Self::Change(Change::Move(arguments(call)?)),
            "run" => Self::Run(arguments(call)?),
            "ask" => Self::Ask(arguments(call)?),
            "finish" => Self::Finish(arguments(call)?),
            "give_up" => Self::GiveUp(arguments(call)?),
            unknown => {
                let names = text::list(specs(has_shell).iter().map(|spec| spec.name), usize::MAX);
                let unknown = text::one_line(unknown, 100);
                return Err(format!("There is no tool {unknown}. There are: {names}."));
            }
        })
    }

    /// Returns the result for the model.
    pub async fn perform(self, desk: &mut Desk<'_>) -> Result<String, ToolError> {
        // Lookups never wait, so without this a long row of them would outlast a limit or a cancel.
        tokio::task::yield_now().await;
        desk.log(&self.title());
        match self {
            Self::Read(read) => read.perform(desk),
            Self::Search(search) => search.perform(desk),
            Self::Change(change) => edit::apply(desk, &[&change]),
            Self::Run(run) => run.perform(desk).await,
            Self::Ask(ask) => ask.perform(desk).await,
            Self::Finish(_) | Self::GiveUp(_) => {
                unreachable!("these end a reply, so its turn takes them")
            }
        }
    }

    /// For the log, and to head a result in text.
    pub fn title(&self) -> String {
        match self {
            Self::Read(read) => format!("read {}", read.path),
            Self::Search(search) => format!("search for {}", search.pattern),
            Self::Change(change) => format!("change {}", change.path()),
            Self::Run(run) => format!("run {}", run.command),
            Self::Ask(_) => "ask".into(),
            Self::Finish(_) => "finish".into(),
            Self::GiveUp(_) => "give up".into(),
        }
    }

    /// Whether the model asked for it in order to see what comes of it.
    pub fn awaits_result(&self) -> bool {
        match self {
            Self::Read(_) | Self::Search(_) | Self::Run(_) => true,
            Self::Change(_) | Self::Ask(_) | Self::Finish(_) | Self::GiveUp(_) => false,
        }
    }

    pub fn may_write(&self) -> bool {
        match self {
            Self::Change(_) | Self::Run(_) => true,
            Self::Read(_) | Self::Search(_) | Self::Ask(_) => false,
            Self::Finish(_) | Self::GiveUp(_) => false,
        }
    }

    pub fn as_change(&self) -> Option<&Change> {
        match self {
            Self::Change(change) => Some(change),
            _ => None,
        }
    }
}

fn arguments<T: DeserializeOwned>(call: &ToolCall) -> Result<T, String> {
    let json = if call.arguments.trim().is_empty() {
        "{}"
    } else {
        &call.arguments
    };
    serde_json::from_str(json).map_err(|error| {
        let fault = if error.is_data() {
            "are wrong"
        } else {
            "are not valid JSON"
        };
        format!(
            "The arguments {fault}: {}. Call it again.",
            text::one_line(&error.to_string(), 300)
        )
    })
}
