//! Comments such as "rest unchanged", which a model puts where it left out real code.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

const REMARK_STARTS: [&str; 10] = ["#", "//", "/*", "<!--", "--", "...", "…", "{/*", "(", "["];

/// A new line that stands for lines that the change drops.
pub fn find<'a>(before: &[&str], after: &[&'a str]) -> Option<&'a str> {
    let kept: HashSet<&str> = after.iter().map(|line| line.trim()).collect();
    let old_code: Vec<_> = before.iter().filter(|line| is_code(line)).collect();
    let gone = old_code
        .iter()
        .filter(|line| !kept.contains(line.trim()))
        .count();
    let has_less_code = after.iter().filter(|line| is_code(line)).count() < old_code.len();
    // One line changed for another is an edit with a remark beside it.
    if gone <= 1 && !has_less_code {
        return None;
    }
    let found = after
        .iter()
        .find(|line| is_placeholder(line) && !before.contains(line))?;
    Some(found.trim())
}

fn is_remark(line: &str) -> bool {
    REMARK_STARTS
        .iter()
        .any(|start| line.trim_start().starts_with(start))
}

fn is_code(line: &str) -> bool {
    !line.trim().is_empty() && !is_remark(line)
}

fn is_placeholder(line: &str) -> bool {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(compile);
    is_remark(line)
        && line.len() < 200
        && PLACEHOLDER.is_match(&line.trim().to_lowercase().replace('…', "..."))
}

fn compile() -> Regex {
    let thing = "(code|file|class|module|functions?|methods?|implementation|contents?|imports\
                 |lines|logic|tests|config)";
    let rest = "(the )?(rest|remainder)";
    let of_thing = format!(" of (the |this |your )?([a-z]+ )?{thing}");
    let earlier = "existing|previous|other|remaining|original|unchanged";
    let stays = "(remains?|stays?)";
    let end = "[ .)*/>-]*$";
    let phrases = [
        format!(
            "{rest}({of_thing})?( (is|stays|remains?))? \
             (unchanged|(the )?same|as before|omitted|here|goes here)"
        ),
        format!("{rest}{of_thing}{end}"),
        format!(
            "(keep )?(all )?({earlier}) ([a-z]+ )?{thing}( ?\\.\\.\\.| \
             (here|unchanged|omitted|as before|{stays}( (unchanged|the same|as is|here)|{end})))"
        ),
        format!("\\.\\.\\. ?\\(?({earlier}|more) ([a-z]+ )?{thing}"),
        format!("(everything else |{thing} )(is |{stays} )?(unchanged|the same|omitted){end}"),
        format!("(unchanged|same as before|omitted for brevity){end}"),
    ];
    let after_comment_marks = r"^[ #/*<!;{(\[.-]*?";
    Regex::new(&format!("{after_comment_marks}({})", phrases.join("|"))).expect("it is valid")
}
