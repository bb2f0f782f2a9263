//! Revisions and rebases: new jobs that start with an ended one's edits.

use agentloop_files::repo::subject;
use agentloop_files::sequel::{Prepared, Step};
use agentloop_proto::v1::{
    Edit, Outcome, Progress, RebaseJobRequest, Relation, ReviseJobRequest, Start,
};
use agentloop_proto::{Error, Result, digest};
use agentloop_spec::with_goal;
use tokio::task::block_in_place;

use crate::queue::access::Caller;
use crate::queue::intake::{Accepted, Draft, Intake};
use crate::queue::job_rules::JobRules;
use crate::queue::job_views::JobViews;
use crate::queue::results::Results;
use crate::store::job_row::JobRow;
use crate::store::links::NewLink;

const MAX_TEXT_BYTES: usize = 256 << 10;

pub struct Sequels {
    pub intake: Intake,
    pub views: JobViews,
    pub results: Results,
}

/// What both kinds of request have.
struct Asked<'a> {
    caller: &'a Caller,
    named: &'a JobRow,
    request_key: String,
    start: Option<Start>,
    step: Step,
    /// Empty for a rebase.
    text: String,
}

impl Sequels {
    pub async fn revise(
        &self,
        caller: &Caller,
        job: &JobRow,
        request: ReviseJobRequest,
    ) -> Result<Accepted> {
        let text = request.text.replace("\r\n", "\n").trim().to_owned();
        if text.is_empty() || text.len() > MAX_TEXT_BYTES {
            return Err(Error::bad_input(
                "a revision needs some text that says what is to be different, and at most 256 KiB",
            ));
        }
        self.follow(Asked {
            caller,
            named: job,
            request_key: request.request_key,
            start: request.start,
            step: Step::Revise,
            text,
        })
        .await
    }

    pub async fn rebase(
        &self,
        caller: &Caller,
        job: &JobRow,
        request: RebaseJobRequest,
    ) -> Result<Accepted> {
        self.follow(Asked {
            caller,
            named: job,
            request_key: request.request_key,
            start: request.start,
            step: Step::Rebase { onto: request.onto },
            text: String::new(),
        })
        .await
    }

    async fn follow(&self, mut asked: Asked<'_>) -> Result<Accepted> {
        let earlier = match &asked.start {
            Some(start) => self.views.find(&start.job_id).await?,
            None => self.views.latest_on_branch(asked.named.clone()).await?,
        };
        if !earlier.status().has_ended() {
            return Err(Error::refused(format!(
                "{} is {}, and only an ended job can be followed up. `cancel --force` ends it and \
                 keeps its edits",
                earlier.id,
                earlier.status().name()
            )));
        }
        let inputs = self
            .intake
            .database
            .read()
            .await?
            .inputs(earlier.seq)
            .await?;
        let mut draft = Draft::new(std::mem::take(&mut asked.request_key), inputs);
        if earlier.seq != asked.named.seq {
            let note = format!(
                "it goes on from {}, the latest job on that branch",
                earlier.id
            );
            draft.notes.push(note);
        }
        if let Some(start) = asked.start.take() {
            draft.take_sources_from(asked.caller, start.sources.unwrap_or_default());
            return self.enqueue(&asked, &earlier, draft, start.edits).await;
        }
        // A job that never got its base has nothing in the repository to go by.
        if !earlier.is_waiting && draft.inputs.repo_here().is_some_and(|path| path.exists()) {
            return self.follow_from_repository(&asked, &earlier, draft).await;
        }
        self.follow_as_stored(&asked, &earlier, draft).await
    }

    async fn follow_from_repository(
        &self,
        asked: &Asked<'_>,
        earlier: &JobRow,
        mut draft: Draft,
    ) -> Result<Accepted> {
        let fetched = self
            .results
            .fetch(earlier, self.views.view(earlier).await?)
            .await?;
        let Intake { own_link, root, .. } = &self.intake;
        let step = asked.step.clone();
        let preparing = Prepared::of(
            own_link,
            fetched,
            step,
            &draft.request_key,
            Some(root.path()),
        );
        let prepared = preparing.await?;
        let start = prepared.start.clone();
        draft.inputs.sources = start.sources.unwrap_or_default();
        draft.notes.extend(prepared.notes.clone());
        let accepted = self.enqueue(asked, earlier, draft, start.edits).await;
        prepared.unpin_unless_for(accepted.as_ref().ok().map(|it| it.id.as_str()));
        accepted
    }

    /// Without a look at the repository. If its branch has moved on, the result gets its own.
    async fn follow_as_stored(
        &self,
        asked: &Asked<'_>,
        earlier: &JobRow,
        mut draft: Draft,
    ) -> Result<Accepted> {
        if matches!(asked.step, Step::Rebase { .. }) {
            let sources = &draft.inputs.sources;
            return Err(Error::refused(match &sources.repo {
                Some(_) if earlier.is_waiting => {
                    format!("{} never started. `retry` it", earlier.id)
                }
                Some(home) => format!(
                    "the repository must be read again. Run `rebase` on {}, with it at {}",
                    sources.machine, home.path
                ),
                None => format!(
                    "{} is not on a repository, so it has no base that could move",
                    earlier.id
                ),
            }));
        }
        let _files = self.results.rereading.ensure_all(earlier).await?;
        let mut db = self.intake.database.read().await?;
        draft.inputs = db.inputs(earlier.seq).await?;
        let edits = db.edits(earlier.seq).await?;
        drop(db);
        if let Some(home) = &mut draft.inputs.sources.repo
            && earlier.delivered
            && !earlier.is_discarded()
        {
            home.branch.clone_from(&earlier.branch);
            home.parents = vec![earlier.commit_id.clone()];
        }
        self.enqueue(asked, earlier, draft, edits).await
    }

    async fn enqueue(
        &self,
        asked: &Asked<'_>,
        earlier: &JobRow,
        mut draft: Draft,
        edits: Vec<Edit>,
    ) -> Result<Accepted> {
        let inputs = &mut draft.inputs;
        let (relation, wanted) = match asked.step {
            Step::Revise => {
                let (text, spec) = (&asked.text, inputs.spec()?);
                let before = spec.goal.trim();
                if let Some(home) = &mut inputs.sources.repo
                    && home.subject.is_empty()
                    && earlier.outcome().is_delivered()
                {
                    let given = spec.repo.and_then(|repo| repo.commit_message);
                    let Progress {
                        description,
                        files_changed,
                        ..
                    } = &earlier.progress;
                    home.subject = subject(
                        given.as_deref().unwrap_or(before),
                        description,
                        files_changed,
                    );
                }
                // The start of the goal is the commit's subject, and a hint would make a poor one.
                let goal = match earlier.outcome().is_delivered() {
                    true => format!(
                        "{text}\n\nThe earlier goal still holds, unless the above changes it:\n{before}"
                    ),
                    false => format!("{before}\n\nSaid later, and so it counts for more:\n{text}"),
                };
                inputs.spec_json = with_goal(&inputs.spec_json, "the job's spec", &goal)?;
                (Relation::Revision, asked.text.clone())
            }
            Step::Rebase { .. } => {
                // With the tree, since a person may have added to the branch in between.
                let base = inputs.sources.base()?.tree.clone();
                let onto = inputs.sources.repo.clone().unwrap_or_default().fork_commit;
                (Relation::Rebase, format!("{onto} {base}"))
            }
        };
        let progress = Progress {
            files_changed: edits.iter().map(|edit| edit.path.clone()).collect(),
            ..Progress::default()
        };
        let rules = JobRules::new(inputs, &self.intake.stores, false)?;
        if let Some(why) =
            block_in_place(|| rules.objection(&edits, &progress, Outcome::Unspecified))?
        {
            return Err(Error::refused(format!(
                "the change of {} cannot be carried over, as on the new base {why}. \
                 Merge by hand, or `retry` it",
                earlier.id
            )));
        }
        draft.link = Some(NewLink {
            earlier: earlier.seq,
            relation,
            wish: Some(digest(format!(
                "{} {} {wanted}",
                asked.named.id,
                relation.name()
            ))),
            edits,
        });
        self.intake.enqueue(draft).await
    }
}
