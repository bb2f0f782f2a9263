//! The marks that reasoning models, when served plainly, put around their drafts.

/// Each as its opener and its closer.
const MARKS: [[&str; 2]; 9] = [
    ["<think>", "</think>"],
    ["<thinking>", "</thinking>"],
    ["<thought>", "</thought>"],
    ["<reasoning>", "</reasoning>"],
    ["<scratchpad>", "</scratchpad>"],
    ["<seed:think>", "</seed:think>"],
    ["[THINK]", "[/THINK]"],
    ["◁think▷", "◁/think▷"],
    ["<|channel|>analysis", "<|channel|>final<|message|>"],
];

/// If the line starts a stretch of reasoning, what ends that.
pub fn closer_for(line: &str) -> Option<&'static str> {
    let found = MARKS
        .iter()
        .find(|[opener, _]| line.trim_start().starts_with(opener));
    found.map(|[_, closer]| *closer)
}

/// If the line ends a stretch of reasoning, what follows on it. Some servers put the opener into
/// the prompt, so that a reply has only this.
pub fn after_closer(line: &str) -> Option<&str> {
    for [_, closer] in MARKS {
        // In backticks it is only spoken of.
        if let Some((before, after)) = line.rsplit_once(closer)
            && !before.ends_with('`')
        {
            return Some(after);
        }
    }
    None
}
