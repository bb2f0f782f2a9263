//! Comments such as "rest unchanged", which a model puts where it left out real code.

use std::sync::LazyLock;

use regex::Regex;

/// A new line that stands for lines that the change drops.
pub fn find<'a>(before: &[&str], after: &[&'a str]) -> Option<&'a str> {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
        let thing = "(code|file|class|module|functions?|methods?|implementation|contents?|imports|lines|logic|tests|config)";
        let phrases = [
            format!(
                "(the )?(rest|remainder)( of (the |this |your )?([a-z]+ )?{thing})?( (is|stays|remains?))? (unchanged|(the )?same|as before|omitted|here|goes here)"
            ),
            format!("(the )?(rest|remainder) of (the |this |your )?([a-z]+ )?{thing}[ .)*/>-]*$"),
            format!(
                "(keep )?(all )?(existing|previous|other|remaining|original|unchanged) ([a-z]+ )?{thing}( ?\\.\\.\\.| (here|unchanged|omitted|as before|(remains?|stays?)( (unchanged|the same|as is|here)|[ .)*/>-]*$)))"
            ),
            format!(
                "\\.\\.\\. ?\\(?(existing|previous|other|remaining|original|unchanged|more) ([a-z]+ )?{thing}"
            ),
            format!(
                "(everything else |{thing} )(is |remains? |stays? )?(unchanged|the same|omitted)[ .)*/>-]*$"
            ),
            "(unchanged|same as before|omitted for brevity)[ .)*/>-]*$".into(),
        ];
        Regex::new(&format!(r"^[ #/*<!;{{(\[.-]*?({})", phrases.join("|")))
            .expect("the pattern is valid")
    });
    let is_remark = |line: &&str| {
        ["#", "//", "/*", "<!--", "--", "...", "…", "{/*", "(", "["]
            .iter()
            .any(|mark| line.trim_start().starts_with(mark))
    };
    let mut remarks = after
        .iter()
        .copied()
        .filter(is_remark)
        .filter(|line| line.len() < 200);
    let found = remarks.find(|line| {
        PLACEHOLDER.is_match(&line.trim().to_lowercase().replace('…', "..."))
            && !before.contains(line)
    })?;
    let kept: std::collections::HashSet<_> = after.iter().map(|line| line.trim()).collect();
    let is_code = |line: &&&str| !line.trim().is_empty() && !is_remark(line);
    let gone = before
        .iter()
        .filter(is_code)
        .filter(|line| !kept.contains(line.trim()))
        .count();
    // One line changed for another is an edit with a remark beside it.
    (gone > 1 || after.iter().filter(is_code).count() < before.iter().filter(is_code).count())
        .then_some(found.trim())
}
