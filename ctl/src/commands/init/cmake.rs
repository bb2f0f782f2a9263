//! CMake: configured in setup, then built and tested by checks.

use crate::commands::init::project::Project;
use crate::commands::init::stack::{Check, Refresh, Stack, Words, words};

const TEST_COMMANDS: [&str; 4] = [
    "enable_testing",
    "add_test",
    "include(ctest)",
    "discover_tests",
];
const FETCHERS: [&str; 2] = ["fetchcontent_declare", "cpmaddpackage"];
/// What the name of an option that builds the tests is made of, after the project's own prefix.
const TEST_WORDS: [&str; 5] = ["test", "tests", "testing", "unittest", "unittests"];

pub fn detect(project: &Project) -> Option<Stack> {
    if !project.has("CMakeLists.txt") {
        return None;
    }
    let mut scripts = String::new();
    for path in project.files() {
        if path.file_name() == "CMakeLists.txt" || path.extension() == "cmake" {
            scripts += &project.text(path.as_str()).to_lowercase().replace(' ', "");
        }
    }
    // Bazel's BUILD file has the same name on Windows.
    let folder = if project.has_any("build BUILD") {
        "cmake-build"
    } else {
        "build"
    };
    let mut configure = words(&format!("cmake -S . -B {folder}"));
    configure.extend(test_options(&project.text("CMakeLists.txt")));
    // Visual Studio's generator needs the configuration named, and the others ignore it.
    let build = format!("cmake --build {folder} --config Debug --parallel 4");
    let mut stack = Stack {
        name: "CMake",
        has_tests: TEST_COMMANDS
            .iter()
            .any(|command| scripts.contains(command)),
        setup: vec![configure.clone()],
        checks: vec![Check::new("CMake build", words(&build))],
        ..Stack::default()
    };
    if stack.has_tests {
        let test =
            format!("ctest --test-dir {folder} -C Debug --output-on-failure --no-tests=error");
        stack.checks.push(Check::new("CMake tests", words(&test)));
    }
    if FETCHERS.iter().any(|fetcher| scripts.contains(fetcher)) {
        stack.refresh = Some(Refresh {
            when: words("CMakeLists.txt *.cmake"),
            argv: configure,
            deliver: Words::new(),
        });
    }
    Some(stack)
}

/// Switches on each option such as `SHOP_BUILD_TESTS`, but not `SHOP_CUDA_TESTS`.
fn test_options(script: &str) -> Words {
    let mut names = Vec::new();
    for line in script.lines() {
        let Some((command, arguments)) = line.split_once('(') else {
            continue;
        };
        let command = command.trim().to_lowercase();
        // A project may test a variable that it never declares.
        let names_option = command == "if" || command.ends_with("option");
        let name = arguments.trim_start().split([' ', '\t', ')']).next();
        let name = name.unwrap_or_default();
        let switch = format!("-D{name}=ON");
        let is_new = !names.contains(&switch);
        if names_option && !command.contains('#') && builds_tests(name) && is_new {
            names.push(switch);
        }
    }
    names
}

fn builds_tests(option: &str) -> bool {
    let option = option.to_lowercase();
    let option = option.replace("buildtest", "test");
    let is_filler = |word: &&str| ["build", "enable", "with", "unit"].contains(word);
    let telling: Vec<&str> = option.split('_').filter(|word| !is_filler(word)).collect();
    match telling[..] {
        ["no" | "skip" | "disable" | "without", _] => false,
        // `if(TEST name)` is CMake's own.
        _ if option == "test" => false,
        [last] | [_, last] => TEST_WORDS.contains(&last) && !option.contains('$'),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_builds_the_tests_is_switched_on_whether_or_not_it_is_declared() {
        let script = "option(SHOP_BUILD_TESTS \"\" OFF)\nif(SHOP_BUILD_TESTS)\nif (ENABLE_TESTS)\n\
                      if(TEST a)\nif(NO_TESTS)\n# option(OLD_TESTS)\n";
        let expected = ["-DSHOP_BUILD_TESTS=ON", "-DENABLE_TESTS=ON"];
        assert_eq!(test_options(script), expected);
    }
}
