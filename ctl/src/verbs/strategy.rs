//! `ctl strategy`.

use std::path::{Path, PathBuf};

use agentloop_proto::link::Link;
use agentloop_proto::v1::{
    AddStrategyRequest, ListStrategiesRequest, ListStrategiesResponse, Strategy, UseStrategyRequest,
};
use agentloop_proto::{Error, ErrorKind, Result};
use agentloop_spec::{parse_json, read_text};
use agentloop_text as text;
use clap::{Subcommand, value_parser};
use serde_json::{Map, Value, json};

use crate::render;

#[derive(Subcommand)]
pub enum StrategyVerb {
    /// List the versions
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a version, by default the one in use, as JSON
    Show { version: Option<u32> },
    /// Give new jobs this version, which may be an earlier one
    Use {
        #[arg(value_parser = value_parser!(u32).range(1..))]
        version: u32,
    },
    /// Store a JSON file like those from `show` as a new version, and print its number
    Add { file: PathBuf },
}

pub async fn run(link: &Link, verb: StrategyVerb) -> Result<()> {
    let reply = link.lab().list_strategies(ListStrategiesRequest {}).await?;
    let listed = reply.into_inner();
    let current = listed.current;
    match verb {
        StrategyVerb::List { json: true } => {
            render::json(&json!({"current": current, "strategies": listed.strategies}));
        }
        StrategyVerb::List { json: false } => {
            let rows = listed
                .strategies
                .iter()
                .map(|strategy| row(strategy, current));
            render::table(Some(["VERSION", "IN USE", "FROM", "NOTE"]), rows);
        }
        StrategyVerb::Show { version } => show(&listed, version.unwrap_or(current))?,
        StrategyVerb::Use { version } => {
            let reason = "Chosen by a person.".into();
            let request = UseStrategyRequest { version, reason };
            link.lab().use_strategy(request).await?;
            render::line(format!(
                "new jobs get strategy {version}; before, they got {current}"
            ));
        }
        StrategyVerb::Add { file } => {
            let mut strategy = read(&file)?;
            strategy.parent = current;
            let request = AddStrategyRequest {
                strategy: Some(strategy),
            };
            let reply = link.lab().add_strategy(request).await?;
            render::line(reply.into_inner().version.to_string());
        }
    }
    Ok(())
}

fn row(strategy: &Strategy, current: u32) -> [String; 4] {
    let in_use = if strategy.version == current {
        "yes"
    } else {
        ""
    };
    let parent = match strategy.parent {
        0 => String::new(),
        version => version.to_string(),
    };
    [
        strategy.version.to_string(),
        in_use.into(),
        parent,
        render::cell(&strategy.note, 90),
    ]
}

fn show(listed: &ListStrategiesResponse, version: u32) -> Result<()> {
    let mut strategies = listed.strategies.iter();
    let Some(found) = strategies.find(|strategy| strategy.version == version) else {
        let message = "there is no such strategy. `strategy list` shows them";
        return Err(Error::new(ErrorKind::NotFound, message));
    };
    render::json(&json!(found));
    Ok(())
}

fn read(file: &Path) -> Result<Strategy> {
    let in_file = |why: String| Error::bad_input(format!("{}{why}", file.display()));
    let content = read_text(file)?;
    let strategy: Strategy = parse_json(&content).map_err(in_file)?;
    // A stored strategy may have keys that are unknown here, so its type lets them pass.
    let given: Map<String, Value> = parse_json(&content).map_err(in_file)?;
    let known = json!(strategy);
    if let Some(key) = given.keys().find(|key| known.get(key).is_none()) {
        let key = text::quoted(key);
        return Err(in_file(format!(
            ": a strategy has no key {key}. `strategy show` prints its keys"
        )));
    }
    Ok(strategy)
}
