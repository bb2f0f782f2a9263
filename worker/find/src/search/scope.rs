//! Which files a search looks in.

use agentloop_project::Project;
use agentloop_spec::{GlobList, Globs, RelPath};
use agentloop_text::{list, quoted, shorten};

/// `within` is a file, a folder or a glob. The error is a sentence for the model.
pub fn files<'a>(project: &'a Project, within: Option<&str>) -> Result<Vec<&'a RelPath>, String> {
    let written = within.unwrap_or_default().trim();
    let slashed = written.replace('\\', "/");
    let place = slashed.trim_start_matches("./").trim_matches('/');
    if place.is_empty() || place == "." {
        return Ok(project.paths().collect());
    }
    // A real path comes first, because `app/[id]` would also read as a glob.
    let under: Vec<_> = project
        .paths()
        .filter(|path| path.is_within(place))
        .collect();
    if !under.is_empty() {
        return Ok(under);
    }
    let glob = GlobList::try_from(vec![written.to_owned()])?;
    let glob = Globs::allowing(Some(&glob));
    let matching: Vec<_> = project.paths().filter(|path| glob.matches(path)).collect();
    if !matching.is_empty() {
        return Ok(matching);
    }
    let mut sentence = format!(
        "No file or folder of the project matches {}. Ignored files are not searched.",
        quoted(shorten(written, 200))
    );
    let name = place.rsplit('/').next().unwrap_or(place);
    let namesakes = list(
        project
            .paths()
            .filter(|path| path.file_name().eq_ignore_ascii_case(name)),
        5,
    );
    if !namesakes.is_empty() {
        sentence += &format!(" Files of that name: {namesakes}.");
    }
    Err(sentence)
}
