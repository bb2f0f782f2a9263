//! Server-sent events, and the replies that the two HTTP protocols make of them.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| agentloop_models::fuzzing::check(input));
