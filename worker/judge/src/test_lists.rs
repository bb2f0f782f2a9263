//! A CMake project lists its tests in the same file as its sources. The lines that a change adds
//! there for its new tests belong with those tests.

use agentloop_project::Project;
use agentloop_proto::Result;
use agentloop_spec::RelPath;
use similar::{Algorithm, DiffTag, capture_diff_slices};

pub struct Parts {
    pub with_only_tests: String,
    pub without_tests: String,
}

/// `None` unless this is such a file, and it has gained lines about tests.
pub fn split(project: &Project, path: &RelPath) -> Result<Option<Parts>> {
    if path.file_name() != "CMakeLists.txt" {
        return Ok(None);
    }
    let base = project.unedited();
    let (Some(before), Some(after)) = (base.text(path)?, project.text(path)?) else {
        return Ok(None);
    };
    let old: Vec<&str> = before.split_inclusive('\n').collect();
    let new: Vec<&str> = after.split_inclusive('\n').collect();
    let mut parts = Parts {
        with_only_tests: String::new(),
        without_tests: String::new(),
    };
    for step in capture_diff_slices(Algorithm::Myers, &old, &new) {
        let old_lines = old[step.old_range()].concat();
        let new_lines = new[step.new_range()].concat();
        if step.tag() != DiffTag::Equal && new_lines.to_lowercase().contains("test") {
            parts.with_only_tests += &new_lines;
            parts.without_tests += &old_lines;
        } else {
            parts.with_only_tests += &old_lines;
            parts.without_tests += &new_lines;
        }
    }
    if parts.without_tests == after {
        return Ok(None);
    }
    Ok(Some(parts))
}

#[cfg(test)]
mod tests {
    use agentloop_project::Content;

    use super::*;

    #[test]
    fn a_new_tests_lines_are_told_from_a_new_sources() {
        let before = "add_library(a a.c)\n\nadd_test(a a)\n";
        let after = "add_library(a a.c b.c)\n\nadd_test(a a)\nadd_test(b b)\n";
        let path = RelPath::portable("CMakeLists.txt").unwrap();
        let mut project = Project::in_memory([(path.as_str(), before)]).unwrap();
        project.set(path.clone(), Some(Content::file(after)));
        let parts = split(&project, &path).unwrap().unwrap();
        assert_eq!(parts.with_only_tests, format!("{before}add_test(b b)\n"));
        assert_eq!(parts.without_tests, before.replace("a.c", "a.c b.c"));
    }
}
