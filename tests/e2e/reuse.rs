//! Jobs on one commit share a run of setup and of the checks on the base, and nothing else.

use agentloop_tests::Scene;
use agentloop_tests::model::write;
use agentloop_tests::shop::{self, BUGGY, FIXED, SOURCE, TEST_FILE, right, wrong};
use serde_json::{Value, json};

use crate::{assert_says, scene};

const INSTALL: &str = "os.mkdir('installed'); open('installed/lib', 'w').write('clean')";

/// A setup that counts its runs, and then does this.
fn setup(scene: &Scene, code: &str) -> Value {
    let tally = json!(scene.path("tally"));
    json!([[
        "python",
        "-c",
        format!("import os\nopen({tally}, 'a').write('x')\n{code}")
    ]])
}

fn setups(scene: &Scene) -> usize {
    scene.read("tally").len()
}

fn keys(scene: &Scene, code: &str) -> Value {
    json!({
        "seed_dir": scene.folder(&shop::FILES),
        "setup": setup(scene, code),
        "stop": {"max_rounds": 1},
    })
}

/// Submits a job for each of these keys, works them off, and returns their ids.
fn work(scene: &Scene, each: &[&Value], flags: &[&str]) -> Vec<String> {
    let submit = |keys: &&Value| scene.submit((*keys).clone());
    let jobs = each.iter().map(submit).collect();
    scene.drain(flags);
    jobs
}

fn outcomes(scene: &Scene, jobs: &[String]) -> String {
    let outcome = |job: &String| scene.show(job)["outcome"].as_str().unwrap().to_owned();
    jobs.iter().map(outcome).collect::<Vec<_>>().join(" ")
}

fn runs_on_base(scene: &Scene, jobs: &[String]) -> usize {
    let logs = jobs.iter().map(|job| scene.ctl(&["logs", job]).exits(0));
    logs.filter(|log| log.contains("(base): running")).count()
}

fn is_on_a_shelf(scene: &Scene, text: &str) -> bool {
    let code = "import pathlib, sys; files = pathlib.Path('root/state/prepared').rglob('*'); \
                print(any(f.is_file() and sys.argv[1].encode() in f.read_bytes() for f in files))";
    Scene::output(scene.python().args(["-c", code, text])).exits(0) == "True"
}

#[test]
fn jobs_that_start_together_share_one_run() {
    share_one_run(&[None, Some("process")]);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs sandbox-runtime and Landlock"]
fn they_also_do_in_the_other_sandboxes() {
    share_one_run(&[Some("landlock"), Some("srt")]);
}

fn share_one_run(levels: &[Option<&str>]) {
    for isolation in levels {
        let mut scene = scene();
        isolation.inspect(|level| scene.set_option("ISOLATION", level));
        let mut keys = keys(&scene, INSTALL);
        let is_clean = shop::python("assert open('installed/lib').read() == 'clean'");
        keys["checks"] = json!([is_clean, shop::unittest()]);
        let mut other_goal = keys.clone();
        other_goal["goal"] = "Multiply.".into();

        let jobs = work(&scene, &[&keys, &other_goal, &keys], &["--slots", "3"]);
        assert_eq!(outcomes(&scene, &jobs), "PASSED PASSED PASSED");
        assert_eq!((setups(&scene), runs_on_base(&scene, &jobs)), (1, 1));
        for job in &jobs {
            assert_eq!(
                scene.show(job)["tests"]["fixed"].as_array().unwrap().len(),
                2
            );
        }

        let spoil = format!("open('installed/lib', 'w').write('spoiled')\n{BUGGY}");
        scene.model.script([write(SOURCE, &spoil), right()]);
        let jobs = work(&scene, &[&keys, &keys], &[]);
        assert_eq!(outcomes(&scene, &jobs), "MAX_ROUNDS PASSED");
        assert_eq!(setups(&scene), 1);
    }
}

#[test]
fn whatever_setup_or_the_checks_depend_on_is_not_shared_across() {
    let mut scene = scene();
    let keys = keys(&scene, INSTALL);
    let counts = |scene: &Scene, key: &str, value: Value, flags: &[&str]| {
        let mut keys = keys.clone();
        keys[key] = value;
        let jobs = work(scene, &[&keys], flags);
        (setups(scene), runs_on_base(scene, &jobs))
    };
    assert_eq!(counts(&scene, "id", "a".into(), &[]), (1, 1));
    assert_eq!(counts(&scene, "id", "a-longer-one".into(), &[]), (1, 0));
    assert_eq!(counts(&scene, "reuse_setup", false.into(), &[]), (2, 1));
    let more = json!([shop::unittest(), shop::python("pass")]);
    assert_eq!(counts(&scene, "checks", more, &[]), (2, 1));
    for _ in 0..2 {
        assert_eq!(counts(&scene, "only_if_failing", true.into(), &[]), (2, 1));
    }
    scene.env.insert("MODE".into(), "other".into());
    let passed = ["--pass-env", "MODE"];
    assert_eq!(counts(&scene, "id", "a".into(), &passed), (3, 1));
    scene.write(
        &format!("{}/new.txt", keys["seed_dir"].as_str().unwrap()),
        "",
    );
    assert_eq!(counts(&scene, "id", "a".into(), &[]), (4, 1));
}

#[test]
fn a_setup_that_failed_runs_again() {
    let scene = scene();
    let fails_at_first = format!(
        "{INSTALL}\nassert os.path.getsize({}) > 1",
        json!(scene.path("tally"))
    );
    let keys = keys(&scene, &fails_at_first);
    let jobs = work(&scene, &[&keys, &keys, &keys], &[]);
    assert_eq!(outcomes(&scene, &jobs), "SETUP_FAILED PASSED PASSED");
    assert_eq!(setups(&scene), 2);
}

/// Python code that leads the Python of `venv` to the workspace's `src`.
#[cfg(unix)]
fn editable_install(venv: &Value) -> String {
    format!(
        "import glob, venv\nvenv.create({venv}, symlinks=os.name != 'nt')\n\
         site = glob.glob({venv} + '/**/site-packages', recursive=True)[0]\n\
         open(site + '/shop.pth', 'w').write(f'import sys; sys.path.append({{os.path.abspath(\"src\")!a}})')"
    )
}

#[cfg(unix)]
fn judges_each_by_its_own_code(scene: &Scene, mut keys: Value, flags: &[&str]) {
    let source = format!("src/{SOURCE}");
    keys["seed_dir"] = scene
        .folder(&[(&source, BUGGY), (TEST_FILE, shop::TESTS)])
        .into();
    let broken = FIXED.replace('*', "-");
    let replies = [FIXED, &broken, FIXED].map(|text| write(&source, text));
    scene.model.script(replies);
    let jobs = work(scene, &[&keys, &keys, &keys], flags);
    assert_eq!(outcomes(scene, &jobs), "PASSED MAX_ROUNDS PASSED");
}

#[cfg(unix)]
#[test]
fn an_editable_install_leads_to_each_jobs_own_files() {
    let scene = scene();
    let keys = keys(&scene, &editable_install(&".venv".into()));
    judges_each_by_its_own_code(&scene, keys, &["--isolation", "process"]);
    assert_eq!(setups(&scene), 1);
}

#[cfg(unix)]
#[test]
fn an_install_into_a_python_outside_the_workspace_runs_for_each_job() {
    let scene = scene();
    let mut keys = keys(&scene, &editable_install(&json!(scene.path("outer"))));
    Scene::output(scene.tool(agentloop_tests::python()).args([
        "-m",
        "venv",
        "--without-pip",
        "outer",
    ]))
    .exits(0);
    keys["checks"] = json!([shop::unittest()]);
    keys["checks"][0]["argv"][0] = json!(scene.path("outer/bin/python"));
    judges_each_by_its_own_code(&scene, keys, &["--isolation", "process"]);
    assert_eq!(setups(&scene), 3);
}

#[test]
fn a_binary_file_that_names_its_folder_is_made_for_each_job() {
    let scene = scene();
    let keys = keys(&scene, "open('tool', 'wb').write(bytes(1) + os.getcwdb())");
    let jobs = work(&scene, &[&keys, &keys], &[]);
    assert_eq!(outcomes(&scene, &jobs), "PASSED PASSED");
    assert_eq!((setups(&scene), runs_on_base(&scene, &jobs)), (2, 1));
}

#[test]
fn a_copy_that_is_damaged_costs_only_a_setup() {
    let scene = scene();
    let keys = keys(&scene, INSTALL);
    work(&scene, &[&keys], &[]);
    let code = "import pathlib; next(pathlib.Path('root/state/prepared').rglob('lib')).unlink()";
    Scene::output(scene.python().args(["-c", code])).exits(0);
    let jobs = work(&scene, &[&keys], &[]);
    assert_eq!(
        (outcomes(&scene, &jobs), setups(&scene)),
        ("PASSED".into(), 2)
    );
}

#[test]
fn nothing_that_was_made_from_an_exposed_file_is_kept() {
    let scene = scene();
    let mut keys = keys(&scene, "open('made', 'w').write(open('.env').read()[::-1])");
    let files = shop::files_with(&[(".env", "TOKEN=sesame-open")]);
    keys["seed_dir"] = scene.folder(&files).into();
    keys["expose_to_checks"] = json!([".env"]);
    let jobs = work(&scene, &[&keys, &keys], &[]);
    assert_eq!(
        (outcomes(&scene, &jobs), setups(&scene)),
        ("PASSED PASSED".into(), 2)
    );
    assert!(!is_on_a_shelf(&scene, "sesame") && !is_on_a_shelf(&scene, "emases"));
}

#[test]
fn what_is_shared_goes_with_the_last_job_on_those_files() {
    let scene = scene();
    let jobs = work(&scene, &[&keys(&scene, INSTALL)], &[]);
    assert!(is_on_a_shelf(&scene, "clean"));
    scene.ctl(&["discard", &jobs[0], "--yes"]).exits(0);
    assert!(!is_on_a_shelf(&scene, "clean"));
}

#[test]
fn the_try_after_a_failure_looks_at_the_base_again() {
    let scene = scene();
    let keys = keys(&scene, INSTALL);
    scene.model.script([wrong(1), right()]);
    let jobs = work(&scene, &[&keys, &keys, &keys], &[]);
    assert_eq!((setups(&scene), runs_on_base(&scene, &jobs)), (1, 2));
}

/// A test that fails while a file outside the project says that a server is down, or once
/// `shop/broken` exists. The first job meets it while the server is down.
fn after_an_outage(scene: &Scene, source: &str) -> Value {
    let test = format!(
        "import os, unittest\n\n\nclass Server(unittest.TestCase):\n    def test_up(self):\n        \
         assert not os.path.exists({}) and not os.path.exists('shop/broken')\n",
        json!(scene.path("down"))
    );
    let files = [("tests/test_server.py", &*test), (SOURCE, source)];
    let mut check = shop::unittest();
    check["may_fail"] = json!(["tests.test_server.Server.test_up"]);
    let keys = json!({
        "seed_dir": scene.folder(&shop::files_with(&files)),
        "checks": [check],
        "stop": {"max_rounds": 1},
    });
    scene.write("down", "");
    scene
        .model
        .script([write(SOURCE, &format!("{FIXED}# One.\n"))]);
    let jobs = work(scene, &[&keys], &[]);
    assert_eq!(outcomes(scene, &jobs), "PASSED");
    std::fs::remove_file(scene.path("down")).unwrap();
    keys
}

#[test]
fn a_failure_that_only_an_earlier_job_saw_is_not_excused_and_not_counted_as_fixed() {
    let breaking = right() + write("shop/broken", "yes\n");
    for (source, reply, outcome, fixed) in [
        (BUGGY, breaking, "MAX_ROUNDS", 2),
        (BUGGY, right(), "PASSED", 2),
        (FIXED, write("notes.txt", "Idle.\n"), "NEEDS_REVIEW", 0),
    ] {
        let mut scene = scene();
        scene.set_option("ISOLATION", "process");
        let keys = after_an_outage(&scene, source);
        scene.model.script([reply]);
        let jobs = work(&scene, &[&keys], &[]);
        assert_eq!(outcomes(&scene, &jobs), outcome);
        let names = scene.show(&jobs[0])["tests"]["fixed"].clone();
        assert_eq!(names.as_array().map_or(0, Vec::len), fixed, "{names}");
        assert_eq!(runs_on_base(&scene, &jobs), 0);
        assert_eq!(runs_on_base(&scene, &work(&scene, &[&keys], &[])), 1);
    }
}

#[test]
fn a_later_job_on_a_large_base_still_masks_secrets_and_sees_what_checks_write() {
    let scene = scene();
    let token = format!("ghp_{}", "Zq7Lm2Xw9Rt4Vb6Nc1Kd8Hf3Js5Pg0Ya2Ue7");
    let settings = format!("TOKEN = '{token}'\n");
    let seed = scene.folder(&shop::files_with(&[("shop/settings.py", &settings)]));
    for number in 0..2000 {
        scene.write(&format!("{seed}/data/{number}.txt"), "");
    }
    let keys = json!({"seed_dir": seed, "context": ["shop/**"], "stop": {"max_rounds": 1}});
    let by_a_link = format!(
        "import os\nos.link('{TEST_FILE}', 'link')\nopen('link', 'a').write('#')\n\
         os.remove('link')\n{FIXED}"
    );
    scene.model.script([right(), write(SOURCE, &by_a_link)]);
    let jobs = work(&scene, &[&keys, &keys], &[]);
    assert_eq!(outcomes(&scene, &jobs), "PASSED MAX_ROUNDS");
    assert_says(scene.show(&jobs[1])["message"].clone(), "no code may touch");
    assert_says(scene.model.prompt(1), "TOKEN = ");
    assert!(!scene.model.saw(&token));
}
