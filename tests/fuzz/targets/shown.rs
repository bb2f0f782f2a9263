//! Text on its way to a reader: condensed output, a forge's text and addresses, connect strings.
#![no_main]

use agentloop_output::{condense, condense_beside, gist, without_colour};
use agentloop_proto::link::ConnectString;
use agentloop_text::{printable, steers_terminals};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let budget = 500 + text.len() % 1000;
    let known = &text[..text.floor_char_boundary(text.len() / 3)];
    for shown in [condense(text, budget), condense_beside(text, known, budget)] {
        let kept = shown.lines().filter(|line| *line != "[…]");
        assert!(kept.map(|line| line.len() + 1).sum::<usize>() <= budget);
    }
    assert!(gist(text).len() <= 163 && !gist(text).contains('\n'));
    assert!(without_colour(text).matches('\n').eq(text.matches('\n')));
    assert!(!printable(text).contains(steers_terminals));

    let start = &text[..text.floor_char_boundary(300)];
    agentloop_forge::fuzzing::check(start);
    if let Ok(read) = start.parse::<ConnectString>() {
        assert!(read.to_string().parse().is_ok_and(|again| read == again));
    }
});
