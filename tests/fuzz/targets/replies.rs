//! A reply's tags, and its edits of a file. The input is the reply, a form feed and the file.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.splitn(2, |byte| *byte == b'\x0c');
    let reply = String::from_utf8_lossy(parts.next().unwrap_or_default());
    agentloop_agent::fuzzing::check(&reply, parts.next().unwrap_or_default());
});
