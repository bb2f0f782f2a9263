//! The files in `deploy/` and the grpcurl page, as far as they can be run here.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use agentloop_tests::Scene;
use agentloop_tests::model::write;

use crate::{assert_says, in_project, scene};

#[test]
#[ignore = "needs grpcurl and jq"]
fn the_grpcurl_page_works_as_written() {
    let scene = scene();
    scene.model.script([write("hello.txt", "hello\n")]);
    let service = scene.serve(&[]);
    service.wait_until_it_says("serving");
    let page = fs::read_to_string(in_project("docs/grpc.md")).unwrap();
    let script: String = page
        .split("```")
        .filter_map(|block| block.strip_prefix("sh\n"))
        .collect();
    let printed = Scene::output(
        scene
            .tool("bash")
            .args(["-euo", "pipefail", "-c", &script])
            .env("ROOT", scene.path("root")),
    )
    .exits(0);
    for part in [
        "SERVING",
        "the job is on disk",
        "STARTED",
        "OUTCOME_PASSED",
        "+hello\n",
        "\nhello-",
        "revised as hello-",
    ] {
        assert_says(&*printed, part);
    }
}

fn powershell(scene: &Scene, args: &[&str]) -> agentloop_tests::Output {
    let mut pwsh = scene.tool("pwsh");
    let pwsh = pwsh
        .envs([
            ("POWERSHELL_TELEMETRY_OPTOUT", "1"),
            ("POWERSHELL_UPDATECHECK", "Off"),
        ])
        .envs(std::env::var("DOTNET_ROOT").map(|root| ("DOTNET_ROOT", root)));
    Scene::output(pwsh.args(["-NoProfile", "-NonInteractive"]).args(args))
}

#[test]
#[ignore = "needs pwsh"]
fn the_supervisor_restarts_only_after_a_crash_and_not_for_ever() {
    let scene = scene();
    let script = in_project("deploy/run_worker.ps1");
    scene.write(
        "worker",
        "#!/bin/sh\nprintf '%s|' \"$@\" >> starts; echo >> starts\n\
         exit $(sed -n \"$(wc -l < starts)p\" codes)\n",
    );
    fs::set_permissions(scene.path("worker"), fs::Permissions::from_mode(0o755)).unwrap();
    for (codes, starts, exit) in [
        ("101 1 0", 3, 0),
        ("2", 1, 2),
        ("137 3", 2, 3),
        ("9 9 9 9 9 0", 5, 1),
    ] {
        scene.write("codes", codes.replace(' ', "\n"));
        scene.write("starts", "");
        let own = [
            "-File",
            script.to_str().unwrap(),
            "-Root",
            "งาน root",
            "-DailyCap",
            "7",
            "-Program",
            "./worker",
            "-RestartSeconds",
            "0",
            "--slots",
            "2",
        ];
        powershell(&scene, &own).exits(exit);
        assert_eq!(
            scene.read("starts"),
            "worker|--root|งาน root|--daily-cap|7|--slots|2|\n".repeat(starts)
        );
    }
}

#[test]
#[ignore = "needs pwsh"]
fn the_scripts_keep_to_what_windows_powershell_knows() {
    let scene = scene();
    let newer = "'QuestionMark', 'QuestionQuestion', 'QuestionQuestionEquals', 'QuestionDot', \
         'QuestionLBracket', 'AndAnd', 'OrOr', 'Clean'";
    for script in ["deploy/run_worker.ps1", "deploy/start_at_logon.ps1"].map(in_project) {
        // Version 5.1 reads a file without a BOM in the system's code page.
        assert!(fs::read(&script).unwrap().is_ascii());
        let parse = format!(
            "[void][Management.Automation.Language.Parser]::ParseFile('{}', \
             [ref]$tokens, [ref]$errors)",
            script.display()
        );
        let check = format!(
            "$tokens = $errors = $null; {parse}; $errors; $tokens | Where-Object \
             {{ {newer} -contains $_.Kind.ToString() }}"
        );
        assert_eq!(powershell(&scene, &["-Command", &check]).exits(0), "");
    }
    let logon = in_project("deploy/start_at_logon.ps1");
    assert_says(
        powershell(
            &scene,
            &[
                "-File",
                logon.to_str().unwrap(),
                "-Root",
                "a b",
                "-DailyCap",
                "9",
                "-WhatIf",
            ],
        )
        .exits(0),
        "a b\" -DailyCap 9",
    );
    scene.write(
        "complete.ps1",
        scene.call(&["completions", "powershell"]).stdout,
    );
    let complete =
        ". ./complete.ps1; (TabExpansion2 'agentloop ctl sub' 17).CompletionMatches.CompletionText";
    assert_eq!(
        powershell(&scene, &["-Command", complete]).exits(0),
        "submit"
    );
}

#[test]
#[ignore = "needs pwsh"]
fn no_logon_task_is_registered_that_would_only_wait_for_consent() {
    let mut scene = scene();
    scene.write(
        "bin/agentloop",
        "#!/bin/sh\necho 'Until then no model is called'\n",
    );
    fs::set_permissions(
        scene.path("bin/agentloop"),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    let rest = std::env::split_paths(&scene.env["PATH"]);
    let path = std::env::join_paths([scene.path("bin")].into_iter().chain(rest));
    scene.env.insert("PATH".into(), path.unwrap());
    let logon = in_project("deploy/start_at_logon.ps1");
    let start = ["-File", logon.to_str().unwrap(), "-Root", "root"];
    powershell(&scene, &start).fails_saying(3, "-Isolation process");
    let accepting = [&start[..], &["-Isolation", "Process", "-WhatIf"]].concat();
    assert_says(
        powershell(&scene, &accepting).exits(0),
        "--isolation process",
    );
}

/// Debian 12's own parser is older than the rule that the profile is for.
#[test]
#[ignore = "needs AppArmor 4"]
fn the_apparmor_profile_compiles() {
    let tools = std::env::var_os("CI_TOOLS").expect("it names the tools' folder");
    let top = std::path::Path::new(&tools).join("apparmor");
    let libraries = top.join(format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH));
    let mut names = fs::read_dir(&libraries)
        .unwrap()
        .map(|it| it.unwrap().path());
    let loader = names.find(|path| path.to_string_lossy().contains("/ld-linux"));
    let rules = top.join("etc/apparmor.d");
    let mut parser = scene().tool(loader.unwrap());
    parser
        .current_dir(&top)
        .arg("--library-path")
        .arg(libraries)
        .arg(top.join("usr/sbin/apparmor_parser"))
        .args([
            "--config-file",
            "/dev/null",
            "--skip-kernel-load",
            "--skip-cache",
        ])
        .args([
            "--features-file".as_ref(),
            rules.join("abi/4.0").as_os_str(),
        ])
        .args(["--base".as_ref(), rules.as_os_str()])
        .args(["--Include".as_ref(), rules.as_os_str()])
        .arg(in_project("deploy/apparmor/agentloop"));
    Scene::output(&mut parser).exits(0);
    assert_says(Scene::output(parser.arg("--debug")).exits(0), "userns");
}

#[test]
#[ignore = "needs systemd and kubernetes-validate"]
fn units_and_manifests_are_valid() {
    let scene = scene();
    for name in ["agentloop-coordinator.service", "agentloop-worker.service"] {
        let unit = fs::read_to_string(in_project("deploy/systemd").join(name)).unwrap();
        scene.write(
            name,
            unit.replace("/usr/local/bin/agentloop", crate::PROGRAM),
        );
        let verified = Scene::output(
            scene
                .tool("systemd-analyze")
                .args(["verify", "--man=no"])
                .arg(scene.path(name)),
        );
        assert!(verified.code == Some(0), "{verified:?}");
        assert!(!verified.stderr.contains(name), "{verified:?}");
    }
    let manifests = ["coordinator", "workers", "network-policy"]
        .map(|name| in_project(&format!("deploy/kubernetes/{name}.yaml")));
    Scene::output(
        scene
            .tool("kubernetes-validate")
            .arg("--strict")
            .args(manifests),
    )
    .exits(0);
}

#[test]
fn a_release_archive_runs_the_main_job_from_any_folder() {
    let scene = scene();
    // A script stands in for the program, which is large in a test build.
    scene.write(
        "built/agentloop",
        format!("#!/bin/sh\nexec '{}' \"$@\"\n", crate::PROGRAM),
    );
    fs::set_permissions(
        scene.path("built/agentloop"),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    Scene::output(
        scene
            .tool(in_project("deploy/package.sh"))
            .args(["built/agentloop", "release.tar.gz"]),
    )
    .exits(0);
    Scene::output(scene.tool("tar").args(["-xzf", "release.tar.gz"])).exits(0);
    let run = [
        "run",
        "agentloop/goals/slugify.json",
        "--replay",
        "agentloop/goals/slugify.replay.jsonl",
    ];
    Scene::output(scene.tool(scene.path("agentloop/agentloop")).args(run)).exits(0);
}
