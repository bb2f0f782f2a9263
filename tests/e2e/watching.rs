//! Notifications, metrics and traces, against servers of the test's own.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use agentloop_tests::model::text;
use agentloop_tests::shop::{right, wrong};
use agentloop_tests::{Receiver, shop, until, until_true};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use serde_json::{Value, json};

use crate::queue::quick;
use crate::{fleet, scene};

fn bodies(receiver: &Receiver, path: &str) -> Vec<Value> {
    receiver
        .requests()
        .into_iter()
        .filter(|request| request.path.contains(path))
        .map(|request| serde_json::from_slice(&request.body).unwrap())
        .collect()
}

#[test]
fn each_service_gets_text_as_text_within_its_limits() {
    let mut scene = scene();
    let receiver = Receiver::start(|_| (200, String::new()));
    let url = &receiver.url;
    scene.env.insert("BOT".into(), "123:secret".into());
    let hooks = ["slack", "discord", "webhook"]
        .map(|kind| format!("[[notify]]\ntype = '{kind}'\nurl = '{url}/{kind}'\n"))
        .concat();
    scene.write(
        "root/agentloop.toml",
        format!(
            "{hooks}[[notify]]\ntype = 'telegram'\ntoken = 'env:BOT'\nchat_id = 42\n\
             api_url = '{url}'\nevents = ['question']\n"
        ),
    );
    let hostile = format!("<!channel> @everyone [a](b) {}", "<*ก😀".repeat(400));
    scene.model.script([
        text("<ask sensitive=\"true\">How much?</ask>"),
        text(&format!("<give_up>{hostile}</give_up>")),
    ]);
    let job = scene.submit(quick());
    scene.submit(quick());
    let _service = scene.serve(&["--no-advisor", "--daily-cap", "2"]);
    // All that a channel got, once its last message is among them.
    let texts = |path: &str, key: &str| {
        let last = if path == "/bot" {
            "How much"
        } else {
            "daily cap"
        };
        until(path, || {
            let mut texts = Vec::new();
            for body in bodies(&receiver, path) {
                texts.push(body[key].as_str().unwrap().to_owned());
            }
            texts.concat().contains(last).then_some(texts)
        })
    };
    let longest = |texts: &[String]| {
        texts
            .iter()
            .map(|text| text.encode_utf16().count())
            .max()
            .unwrap()
    };
    let slack = texts("/slack", "text");
    let discord = texts("/discord", "content");
    assert!(slack.concat().contains("&lt;!channel&gt;"));
    assert!(!slack.concat().contains('<'));
    assert!(longest(&slack) <= 4000);
    assert!(discord.concat().contains(r"\[a\](b)"));
    assert!(longest(&discord) <= 2000);
    assert_eq!(
        bodies(&receiver, "/discord")[0]["allowed_mentions"],
        json!({"parse": []})
    );
    texts("/webhook", "text");
    assert_eq!(
        bodies(&receiver, "/webhook")
            .iter()
            .map(|body| body["event"].as_str().unwrap())
            .collect::<Vec<_>>(),
        ["question", "needs_human", "cap"]
    );
    let link = bodies(&receiver, "/webhook")[0]["url"].clone();
    let link = link.as_str().unwrap();
    assert!(link.starts_with("http://127.0.0.1:") && link.ends_with(&format!("/job/{job}")));
    assert!(slack[0].contains(link) && discord[0].contains(link));
    assert_eq!(
        texts("/bot", "text"),
        [format!("{job} asks question 1: How much?\n{link}")]
    );
    assert_eq!(
        bodies(&receiver, "/bot123:secret/sendMessage")[0]["chat_id"],
        42
    );
}

#[test]
fn telegram_gets_code_and_a_group_is_followed_to_its_new_id() {
    let scene = scene();
    let has_answered = Arc::new(AtomicBool::new(false));
    let receiver = Receiver::start(move |_| {
        if has_answered.swap(true, Ordering::Relaxed) {
            return (200, String::new());
        }
        let refusal = json!({
            "description": "Bad Request: group chat was upgraded to a supergroup chat",
            "parameters": {"migrate_to_chat_id": -1_001_234_567_890_i64},
        });
        (400, refusal.to_string())
    });
    let url = &receiver.url;
    scene.write(
        "root/agentloop.toml",
        format!("[[notify]]\ntype = 'telegram'\ntoken = 't'\nchat_id = -7\napi_url = '{url}'\n"),
    );
    scene
        .model
        .script([text("<give_up>ถาม @boss 😀</give_up>")]);
    scene.submit(quick());
    let _service = scene.serve(&[]);
    let sent = until("the second try", || {
        bodies(&receiver, "/bot").get(1).cloned()
    });
    assert_eq!(sent["chat_id"], -1_001_234_567_890_i64);
    crate::assert_says(sent["text"].clone(), "@boss");
    let (words, _link) = sent["text"].as_str().unwrap().rsplit_once('\n').unwrap();
    let length = words.encode_utf16().count();
    let whole = json!([{"type": "code", "offset": 0, "length": length}]);
    assert_eq!(sent["entities"], whole);
    let agent = &receiver.requests()[0].headers["user-agent"];
    crate::assert_says(agent.to_str().unwrap(), "AgentLoop/");
}

#[test]
fn a_channel_that_is_down_blocks_nothing_loses_nothing_and_leaks_no_token() {
    let scene = scene();
    let is_up = Arc::new(Mutex::new(false));
    let state = is_up.clone();
    let receiver = Receiver::start(move |path| {
        if *state.lock().unwrap() {
            (200, String::new())
        } else {
            (
                429,
                json!({"retry_after": 3600, "message": path}).to_string(),
            )
        }
    });
    scene.write(
        "root/agentloop.toml",
        format!(
            "[[notify]]\ntype = 'webhook'\nurl = '{}/hook/hush-hush-token'\n",
            receiver.url
        ),
    );
    let mut service = scene.serve(&[]);
    service.wait_until_it_says("serving");
    let jobs: Vec<_> = (0..3).map(|_| scene.submit(quick())).collect();
    for job in &jobs {
        scene.reaches(job, "done");
    }
    until_true("the failure", || {
        scene
            .read("root/state/events.log")
            .contains("NOTIFY_FAILED")
    });
    service.kill();
    assert_eq!(receiver.requests().len(), 1);
    let tried = scene.ctl(&["notify", "test"]).exits(1);
    assert!(tried.contains("429"));
    assert!(
        ![tried, scene.read("root/state/events.log"), service.stderr()]
            .concat()
            .contains("hush")
    );
    *is_up.lock().unwrap() = true;
    scene.drain(&[]);
    scene.drain(&[]);
    assert_eq!(
        bodies(&receiver, "/hook")[2..]
            .iter()
            .map(|body| body["job_id"].as_str().unwrap())
            .collect::<Vec<_>>(),
        jobs
    );
    assert_eq!(scene.ctl(&["notify", "test"]).exits(0), "webhook: sent");
}

#[cfg(unix)]
#[test]
#[ignore = "needs aiosmtpd and openssl"]
fn mail_goes_only_over_tls_to_a_trusted_server() {
    let scene = scene();
    let certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext \
         subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE -out cert.pem \
         -keyout key.pem";
    agentloop_tests::Scene::output(scene.tool("openssl").args(certificate.split(' '))).exits(0);
    let mut server = scene.tool(
        std::env::var("TEST_TOOLS_PYTHON").expect("TEST_TOOLS_PYTHON names a Python with aiosmtpd"),
    );
    let _server = scene.spawn(server.arg(crate::in_project("tests/e2e/mail_server.py")));
    let ports = until("the mail server", || {
        std::fs::read_to_string(scene.path("ports"))
            .ok()
            .filter(|text| text.ends_with('\n'))
    });
    let (secure, plain) = ports.trim().split_once(' ').unwrap();
    let trust = format!("ca_file = {}", json!(scene.path("cert.pem")));
    let configure = |port: &str, password: &str, trust: &str| {
        let account = format!(
            "username = 'loop'\npassword = '{password}'\n\
             from = 'loop@example.invalid'\nto = ['me@example.invalid']"
        );
        scene.write(
            "root/agentloop.toml",
            format!(
                "[[notify]]\ntype = 'email'\nhost = 'localhost'\nport = {port}\n\
                 {account}\n{trust}\n"
            ),
        );
    };
    for (port, password, trust, says) in [
        (plain, "right", &*trust, "STARTTLS"),
        (secure, "right", "", "certificate"),
        (secure, "wrong", &trust, "535"),
    ] {
        configure(port, password, trust);
        crate::assert_says(scene.ctl(&["notify", "test"]).exits(1), says);
    }
    configure(secure, "right", &trust);
    scene.model.script([text(
        "<give_up>ทำไม่ได้\nBcc: other@example.invalid</give_up>",
    )]);
    let job = scene.submit(quick());
    scene.drain(&[]);
    let mail: Value = serde_json::from_str(&scene.read("mail.json")).unwrap();
    assert_eq!(mail["to"], json!(["me@example.invalid"]));
    assert_eq!(mail["bcc"], json!(null));
    crate::assert_says(mail["id"].clone(), "@");
    crate::assert_says(mail["subject"].clone(), &format!("{job} GAVE_UP: ทำไม่ได้"));
}

pub fn spans_at(collector: &Receiver) -> Vec<Span> {
    let mut spans = Vec::new();
    for request in collector.requests() {
        let export = ExportTraceServiceRequest::decode(&*request.body).unwrap();
        for batch in export.resource_spans {
            for scope in batch.scope_spans {
                spans.extend(scope.spans);
            }
        }
    }
    spans
}

#[test]
fn a_job_is_one_trace_through_three_processes_with_no_prompt_text() {
    let mut scene = scene();
    let collector = Receiver::start(|_| (200, String::new()));
    scene.env.extend([
        (
            "OTEL_EXPORTER_OTLP_ENDPOINT".into(),
            collector.url.clone().into(),
        ),
        ("OTEL_BSP_SCHEDULE_DELAY".into(), "20".into()),
    ]);
    scene.model.script([wrong(1), right()]);
    let _coordinator = fleet::coordinator(&scene, "127.0.0.1:0", &[]);
    scene.submit(json!({"checks": [shop::file_check()], "goal": "hush-hush"}));
    scene
        .call(&[
            "worker",
            "--root",
            "far",
            "--stop-when-idle",
            "--connect",
            &fleet::invite(&scene, "worker"),
        ])
        .exits(0);
    let spans = until("the last span", || {
        let spans = spans_at(&collector);
        let checkpoints = spans.iter().filter(|span| span.name == "SaveCheckpoint");
        (checkpoints.count() == 2).then_some(spans)
    });
    let lineage = |name: &str| {
        let first = spans.iter().rfind(|span| span.name == name);
        let upwards = std::iter::successors(first, |child| {
            spans
                .iter()
                .find(|span| span.span_id == child.parent_span_id)
        });
        upwards
            .map(|span| &*span.name)
            .collect::<Vec<_>>()
            .join(" < ")
    };
    assert_eq!(
        lineage("chat coder"),
        "chat coder < round < job < enqueue < SubmitJob < submit"
    );
    assert_eq!(
        lineage("check"),
        "check < round < job < enqueue < SubmitJob < submit"
    );
    assert!(spans.iter().all(|span| span.trace_id == spans[0].trace_id));
    let described = format!("{spans:?}");
    for told in [
        "gen_ai.usage.input_tokens",
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.response.finish_reasons",
        "coder-0101",
    ] {
        assert!(described.contains(told), "{told}");
    }
    assert!(!described.contains("hush-hush"));
    assert!(!described.contains("def total"));
}
