//! All jobs, or those of one kind, or those that a search finds.

use std::collections::BTreeMap;

use agentloop_proto::v1::Status;
use agentloop_proto::{Error, Result};
use agentloop_text as text;
use askama::Template;
use axum::Extension;
use axum::extract::{Query, State};
use serde::Deserialize;

use crate::store::selections::{Attention, Selection};
use crate::web::language::as_words;
use crate::web::problem::Answer;
use crate::web::shown_job::ShownJobs;
use crate::web::site::OnSite;
use crate::web::visit::Visit;

const JOBS_ON_PAGE: u32 = 30;
const MAX_WORDS: usize = 20;

#[derive(Template)]
#[template(path = "list.html")]
struct ListPage<'a> {
    at: &'a Visit,
    filter: Filter,
    found: ShownJobs,
    needing: Vec<(Attention, u32)>,
    /// By the name of a status.
    counts: BTreeMap<String, u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    /// The name of a status, or of what jobs need a person for.
    show: String,
    search: String,
    page: String,
}

impl Filter {
    fn selection(&self) -> Result<Selection> {
        let words: Vec<_> = self.search.split_whitespace().map(String::from).collect();
        if words.len() > MAX_WORDS {
            let message = format!("a search may have {MAX_WORDS} words");
            return Err(Error::bad_input(message));
        }
        Ok(if !words.is_empty() {
            Selection::Words(words)
        } else if let Ok(attention) = self.show.parse() {
            Selection::Attention(attention)
        } else if self.show.is_empty() {
            Selection::All
        } else {
            Selection::Status(self.show.parse()?)
        })
    }
}

pub async fn show(
    State(site): OnSite,
    Extension(at): Extension<Visit>,
    Query(filter): Query<Filter>,
) -> Answer {
    let parts = &site.parts;
    let mut needing = Vec::new();
    for attention in Attention::ALL {
        needing.push((attention, parts.views.count_needing(attention).await?));
    }
    Ok(at.show(&ListPage {
        at: &at,
        found: ShownJobs::of(parts, &filter.selection()?, &filter.page, JOBS_ON_PAGE).await?,
        filter,
        needing,
        counts: parts.reports.status().await?.jobs,
    })?)
}
