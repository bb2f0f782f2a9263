//! A database of format 1, opened by this program.

use agentloop_proto::v1::Outcome;
use agentloop_text as text;
use sqlx::ConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::types::Json;
use tempfile::TempDir;

use crate::needs::{Needs, Offer, Platform};
use crate::store::job_row::JobSeq;
use crate::store::jobs::LeaseClaim;
use crate::store::tests::open_in;
use crate::worker_id::WorkerId;

const ODD_LABELS: [&str; 11] = [
    "gpu",
    "GPU",
    "",
    "Python",
    "the OS windows",
    "a \"b\", \\c",
    "ไทย 🙂",
    "line\nbreak\u{1}",
    "gpu\0x",
    "1",
    "null",
];

fn all_kinds_of_needs() -> Vec<Needs> {
    let mut label_sets = vec![Vec::new(), ODD_LABELS.map(String::from).to_vec()];
    label_sets.extend(ODD_LABELS.map(|label| vec![label.to_owned()]));
    let mut all = Vec::new();
    for labels in label_sets {
        all.push(Needs {
            labels,
            ..Needs::default()
        });
    }
    for os in [
        None,
        Some(Platform::Linux),
        Some(Platform::Macos),
        Some(Platform::Windows),
    ] {
        for sandbox in [false, true] {
            for python in [false, true] {
                let labels = vec!["gpu".into()];
                all.push(Needs {
                    os,
                    labels,
                    sandbox,
                    python,
                    ..Needs::default()
                });
            }
        }
    }
    all
}

/// Format 1 stored needs as these phrases, and matched them against a worker's.
fn phrases(needs: &Needs) -> Vec<String> {
    let mut phrases = Vec::new();
    for label in &needs.labels {
        phrases.push(format!("the label {}", text::quoted(label)));
    }
    phrases.extend(needs.os.map(|os| format!("the OS {os}")));
    if needs.sandbox {
        phrases.push("a sandbox".into());
    }
    if needs.python {
        phrases.push("Python".into());
    }
    phrases
}

/// Each job is in a run of its own, with its own number, so that a worker can ask for just it.
async fn write_format_1(folder: &TempDir, all: &[Needs]) {
    let options = SqliteConnectOptions::new()
        .filename(folder.path().join("agentloop.db"))
        .create_if_missing(true);
    let mut old = options.connect().await.unwrap();
    sqlx::migrate!()
        .run_direct(Some(1), &mut old, false)
        .await
        .unwrap();
    let sql = "INSERT INTO runs VALUES (?1, '', '', 1, 1, '');
               INSERT INTO jobs (seq, id, request_key, submitted_at, goal, limits, needs, is_repo,
                                 strategy, trial_run)
               VALUES (?1, 'job-' || ?1, '', '', '', '{}', ?2, 0, 1, ?1)";
    for (number, needs) in (1..).zip(all) {
        sqlx::query(sql)
            .bind(number)
            .bind(Json(phrases(needs)))
            .execute(&mut old)
            .await
            .unwrap();
    }
    let sql = "INSERT INTO events (at, kind, message) VALUES ('', 'ENDED', 'GAVE_UP: no: never')";
    sqlx::query(sql).execute(&mut old).await.unwrap();
}

#[tokio::test]
async fn jobs_of_format_1_match_the_same_workers() {
    let folder = TempDir::new().unwrap();
    let all = all_kinds_of_needs();
    write_format_1(&folder, &all).await;
    let mut db = open_in(&folder).await.read().await.unwrap();
    let claim = LeaseClaim {
        token: "token",
        worker: &WorkerId::local(),
    };
    for (number, needs) in (1..).zip(&all) {
        let stored = db.job(JobSeq(number.into())).await.unwrap().needs;
        assert_eq!(stored, *needs);
        assert_eq!(stored.describe(), phrases(needs).join(" and "));
        for has in &all {
            let offer = Offer {
                os: has.os,
                labels: has.labels.clone(),
                sandbox: has.sandbox,
                python: has.python,
                ..Offer::default()
            };
            let offered = phrases(has);
            let matched_before = phrases(needs).iter().all(|need| offered.contains(need));
            let found = db.job_for_worker(claim, &offer, Some(number), &[]).await;
            assert_eq!(
                found.unwrap().is_some(),
                matched_before,
                "{needs:?} {has:?}"
            );
            assert_eq!(stored.are_met_by(&offer), matched_before);
        }
    }
    let events = db.notable_events_after(0).await.unwrap();
    assert_eq!(events[0].outcome(), Some(Outcome::GaveUp));
}

#[tokio::test]
async fn a_job_of_format_1_can_be_accepted_and_no_other_outcome_can_be_done() {
    let folder = TempDir::new().unwrap();
    write_format_1(&folder, &[Needs::default()]).await;
    let mut db = open_in(&folder).await.write().await.unwrap();
    let end = "UPDATE jobs SET status = 'done', outcome = ?, ended_at = ''";
    for (outcome, is_allowed) in [("GAVE_UP", false), ("NEEDS_REVIEW", true)] {
        let ended = sqlx::query(end).bind(outcome).execute(db.sql()).await;
        assert_eq!(ended.is_ok(), is_allowed, "{outcome}");
    }
    let check = sqlx::query_scalar::<_, String>("PRAGMA integrity_check");
    assert_eq!(check.fetch_one(db.sql()).await.unwrap(), "ok");
}
