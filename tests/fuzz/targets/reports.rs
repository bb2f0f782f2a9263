//! What test runners print and write, and the probe's journal.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let scratch = std::env::temp_dir().join(format!("agentloop-fuzz-{}", std::process::id()));
    agentloop_observe::fuzzing::check(input, &scratch);
    std::fs::remove_file(scratch).unwrap();
});
