use agentloop_proto::link::Link;
use agentloop_proto::v1::{
    AddStrategyRequest, ListStrategiesRequest, Strategy, UseStrategyRequest,
};
use agentloop_proto::{Error, ErrorKind, Result};
use agentloop_spec::{parse_json, read_text};
use agentloop_text as text;
use serde_json::{Value, json};

use crate::args::StrategyVerb;
use crate::render;

pub async fn run(link: &Link, verb: StrategyVerb) -> Result<()> {
    let listed = link
        .lab()
        .list_strategies(ListStrategiesRequest {})
        .await?
        .into_inner();
    match verb {
        StrategyVerb::List { json: true } => {
            render::json(&json!({"current": listed.current, "strategies": listed.strategies}))
        }
        StrategyVerb::List { .. } => {
            let row = |it: &Strategy| {
                let parent = if it.parent == 0 {
                    String::new()
                } else {
                    it.parent.to_string()
                };
                [
                    it.version.to_string(),
                    if it.version == listed.current {
                        "yes"
                    } else {
                        ""
                    }
                    .into(),
                    parent,
                    render::cell(&it.note, 90),
                ]
            };
            render::table(
                Some(["VERSION", "IN USE", "FROM", "NOTE"]),
                listed.strategies.iter().map(row),
            );
        }
        StrategyVerb::Show { version } => {
            let found = listed
                .strategies
                .iter()
                .find(|strategy| strategy.version == version.unwrap_or(listed.current));
            render::json(&json!(found.ok_or_else(|| Error::new(
                ErrorKind::NotFound,
                "there is no such strategy. `strategy list` shows them"
            ))?));
        }
        StrategyVerb::Use { version } => {
            link.lab()
                .use_strategy(UseStrategyRequest {
                    version,
                    reason: "Chosen by a person.".into(),
                })
                .await?;
            render::line(format!(
                "new jobs get strategy {version}; before, they got {}",
                listed.current
            ));
        }
        StrategyVerb::Add { file } => {
            let (text, bad) = (read_text(&file)?, |why: String| {
                Error::bad_input(format!("{}{why}", file.display()))
            });
            let (strategy, keys): (Strategy, serde_json::Map<String, Value>) = (
                parse_json(&text).map_err(bad)?,
                parse_json(&text).map_err(bad)?,
            );
            if let Some(key) = keys.keys().find(|key| json!(strategy).get(key).is_none()) {
                return Err(bad(format!(
                    ": a strategy has no key {key}. `strategy show` prints its keys",
                    key = text::quoted(key)
                )));
            }
            let request = AddStrategyRequest {
                strategy: Some(Strategy {
                    parent: listed.current,
                    ..strategy
                }),
            };
            render::line(
                link.lab()
                    .add_strategy(request)
                    .await?
                    .into_inner()
                    .version
                    .to_string(),
            );
        }
    }
    Ok(())
}
