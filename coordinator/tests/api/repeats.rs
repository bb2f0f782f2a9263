//! Calls that are sent again.

use std::collections::BTreeSet;

use agentloop_proto::v1::*;
use futures_util::future::join_all;

use crate::harness::{SPEC, Service, TestWorker, connect, run_sql};

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_is_repeated_after_a_lost_reply_changes_nothing() {
    let service = Service::start(10).await;
    let worker = service.worker().await;
    let job_id = service.submit(SPEC, "key").await.unwrap();
    let status = async || {
        let reply = service.owner.admin().get_status(GetStatusRequest {}).await;
        reply.unwrap().into_inner()
    };
    macro_rules! twice {
        ($call:expr) => {{
            $call;
            let history = service.history(&job_id).await;
            let counts = status().await;
            $call;
            let call = stringify!($call);
            assert_eq!(service.history(&job_id).await, history, "{call}");
            assert_eq!(status().await, counts, "{call}");
        }};
    }
    let mut jobs = service.owner.jobs();
    let id = || job_id.clone();

    twice!(service.submit(SPEC, "key").await.unwrap());
    let hold = HoldJobRequest {
        job_id: id(),
        reason: "r".into(),
    };
    twice!(jobs.hold_job(hold.clone()).await.unwrap());
    // An operator's repeated verb may be refused; what matters is that nothing moves.
    let resume = ResumeJobRequest { job_id: id() };
    twice!(drop(jobs.resume_job(resume.clone()).await));

    twice!(worker.acquire().await.unwrap());
    let tokens = Some(Tokens {
        input: 1000,
        ..Default::default()
    });
    let usage = Usage {
        tokens,
        ..Default::default()
    };
    twice!(worker.reserve("one").await);
    twice!(worker.settle("one", Some(usage)).await);
    twice!(worker.reserve("two").await);
    twice!(worker.settle("two", None).await);
    twice!(worker.ask("Which?").await);
    let answer = AnswerQuestionRequest {
        job_id: id(),
        question_id: 1,
        answer: "This.".into(),
    };
    twice!(jobs.answer_question(answer.clone()).await.unwrap());
    twice!(worker.log(1, "line").await.unwrap());
    let going_on = Outcome::Unspecified;
    twice!(worker.save(&["a"], false, going_on).await.unwrap());
    twice!(worker.release().await);

    let worker = TestWorker::new(worker.link);
    let checkpoint = worker.acquire().await.unwrap().checkpoint.unwrap();
    assert_eq!(checkpoint.edits.len(), 1);
    twice!(worker.pass().await);
    let retry = RetryJobRequest {
        job_id: id(),
        request_key: "again".into(),
        sources: None,
    };
    twice!(jobs.retry_job(retry.clone()).await.unwrap());
    let discard = DiscardJobRequest {
        job_id: id(),
        leave_branch: false,
    };
    twice!(jobs.discard_job(discard.clone()).await.unwrap());
    let job = service.job(&job_id).await;
    assert_eq!(job.llm_calls, 1);
    assert_eq!(job.usage.unwrap().cost_usd, Some(0.002));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_batch_of_events_that_was_not_stored_can_be_sent_again() {
    let service = Service::start(10).await;
    let (job_id, worker) = service.running_job(SPEC).await;
    let mut other = connect(service.database()).await;
    let break_the_log = "CREATE TRIGGER broken BEFORE INSERT ON events
                         BEGIN SELECT RAISE(ABORT, 'broken'); END";
    run_sql(&mut other, break_the_log).await;
    worker.log(1, "first").await.unwrap_err();
    run_sql(&mut other, "DROP TRIGGER broken").await;
    worker.log(1, "first").await.unwrap();
    assert_eq!(service.times_logged(&job_id, "first").await, 1);

    // A late copy of an old batch does not let a newer one in twice.
    worker.log(2, "second").await.unwrap();
    worker.log(1, "first").await.unwrap();
    worker.log(2, "second").await.unwrap();
    assert_eq!(service.times_logged(&job_id, "second").await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_that_come_at_once_and_twice_make_each_job_and_lease_once() {
    let service = Service::start(10).await;
    let keys: Vec<_> = (0..12)
        .map(|number| format!("key {}", number / 2))
        .collect();
    let submitted = join_all(keys.iter().map(|key| service.submit(SPEC, key))).await;
    let submitted: BTreeSet<_> = submitted.into_iter().map(Result::unwrap).collect();
    assert_eq!(service.list(Status::Queued).await.len(), 6);

    let link = service.worker().await.link;
    let slots = [(); 6].map(|()| TestWorker::new(link.clone()));
    let ask_twice = async |slot: &TestWorker| {
        let (first, second) = tokio::join!(slot.acquire(), slot.acquire());
        let job_id = first.unwrap().job_id;
        assert_eq!(second.unwrap().job_id, job_id);
        job_id
    };
    let leased = join_all(slots.iter().map(ask_twice)).await;
    assert_eq!(BTreeSet::from_iter(leased), submitted);
}
