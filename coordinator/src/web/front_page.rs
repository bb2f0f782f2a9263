//! The first page: what needs a person, and then what is under way.

use agentloop_proto::WorkerState;
use agentloop_proto::v1::{GetStatusResponse, Status, Worker};
use agentloop_text as text;
use askama::Template;
use axum::Extension;
use axum::extract::State;

use crate::store::selections::{Attention, Selection};
use crate::web::problem::Answer;
use crate::web::shown_job::{ShownJob, ShownJobs};
use crate::web::site::OnSite;
use crate::web::today::Chart;
use crate::web::visit::Visit;

const JOBS_IN_SECTION: u32 = 10;
const WORKERS_SHOWN: usize = 20;

#[derive(Template)]
#[template(path = "front.html")]
struct FrontPage<'a> {
    at: &'a Visit,
    sections: Vec<Section>,
    under_way: Vec<ShownJob>,
    status: GetStatusResponse,
    workers: Vec<Worker>,
    chart: Chart,
}

struct Section {
    attention: Attention,
    count: u32,
    jobs: Vec<ShownJob>,
}

impl FrontPage<'_> {
    fn is_all_clear(&self) -> bool {
        self.sections.iter().all(|section| section.count == 0)
    }
}

pub async fn show(State(site): OnSite, Extension(at): Extension<Visit>) -> Answer {
    let parts = &site.parts;
    let newest = async |selection| ShownJobs::of(parts, &selection, "", JOBS_IN_SECTION).await;
    let mut sections = Vec::new();
    for attention in Attention::ALL {
        sections.push(Section {
            attention,
            jobs: newest(Selection::Attention(attention)).await?.jobs,
            count: parts.views.count_needing(attention).await?,
        });
    }
    let mut under_way = newest(Selection::Status(Status::Running)).await?.jobs;
    let queued = newest(Selection::Status(Status::Queued)).await?.jobs;
    under_way.extend(queued);
    let mut workers = parts.workers.list().await?;
    workers.sort_by_key(|worker| worker.known_state() == Some(WorkerState::Offline));
    workers.truncate(WORKERS_SHOWN);
    Ok(at.show(&FrontPage {
        at: &at,
        sections,
        under_way,
        status: parts.reports.status().await?,
        workers,
        chart: Chart::of_last_days(&parts.reports).await?,
    })?)
}
