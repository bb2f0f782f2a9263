//! Gradle and Maven. Both fetch lazily, so setup must make them fetch what the tests will need.

use crate::commands::init::project::Project;
use crate::commands::init::stack::{Check, Refresh, Stack, Words, words};

const GRADLE_FILES: &str = "build.gradle build.gradle.kts settings.gradle settings.gradle.kts";

pub fn detect_gradle(project: &Project) -> Option<Stack> {
    if !project.has_any(GRADLE_FILES) {
        return None;
    }
    let gradle = if project.has("gradle/wrapper/gradle-wrapper.jar") {
        "./gradlew"
    } else {
        "gradle"
    };
    // To sum every dependency it fetches them all, and a dry run leaves the real list alone.
    let fetch = format!("{gradle} --no-daemon --write-verification-metadata sha256 --dry-run test");
    let test = format!("{gradle} --no-daemon --offline --continue test");
    let manifests = "*.gradle *.gradle.kts *.versions.toml";
    Some(stack(project, "Gradle", manifests, &fetch, &test))
}

pub fn detect_maven(project: &Project) -> Option<Stack> {
    if !project.has("pom.xml") || project.has_any(GRADLE_FILES) {
        return None;
    }
    let needs_wrapper = project.has("mvnw") && which::which("mvn").is_err();
    let maven = if needs_wrapper { "./mvnw" } else { "mvn" };
    // Only a run of the tests fetches the part of Surefire that runs them.
    let fetch = format!("{maven} --batch-mode --fail-never test");
    let test = format!("{maven} --batch-mode --offline --fail-at-end test");
    Some(stack(project, "Maven", "pom.xml", &fetch, &test))
}

fn stack(project: &Project, name: &'static str, manifests: &str, fetch: &str, test: &str) -> Stack {
    Stack {
        name,
        has_tests: project
            .files()
            .any(|path| path.as_str().contains("src/test/")),
        setup: vec![words(fetch)],
        refresh: Some(Refresh {
            when: words(manifests),
            argv: words(fetch),
            deliver: Words::new(),
        }),
        checks: vec![Check::new(format!("{name} tests"), words(test))],
        ..Stack::default()
    }
}
