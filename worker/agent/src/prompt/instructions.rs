//! The system prompts. They hold nothing of a job, so one cache entry serves all jobs.

use agentloop_models::ToolForm;

pub const FOR_ADVISOR: &str = include_str!("../../prompts/advisor.txt");
pub const FOR_READER: &str = include_str!("../../prompts/reader.txt");
const RUN_TAG: &str =
    "<run>a command, with no network; what it changes in the project is kept</run>";
const PROBE_TAG: &str = "<probe/> tries this reply's changes, shows the output, drops them.";

pub fn for_worker(form: ToolForm, has_shell: bool) -> String {
    let mut text = String::from(include_str!("../../prompts/instructions.txt"));
    if has_shell {
        text += include_str!("../../prompts/shell.txt");
    }
    if form == ToolForm::Text {
        let way_to_try = if has_shell { RUN_TAG } else { PROBE_TAG };
        text += &include_str!("../../prompts/tags.txt").replace("TRY", way_to_try);
    }
    text
}
