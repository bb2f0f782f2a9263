//! Real test runners, observed in a real workspace.
//!
//! This program is also the supervisor of each command, so it needs a `main` of its own.

mod bench;
mod compiled;
mod files;
mod javascript;
#[cfg(unix)]
mod origins;
mod python;

use libtest_mimic::Arguments;

/// Makes a trial of each function. Those after `needing tools:` are ignored unless asked for.
#[macro_export]
macro_rules! trials {
    ($($test:ident,)* ; needing tools: $($ignored:ident,)*) => {
        pub fn trials() -> Vec<libtest_mimic::Trial> {
            use $crate::bench::trial;
            vec![
                $(trial(module_path!(), stringify!($test), $test),)*
                $(trial(module_path!(), stringify!($ignored), $ignored).with_ignored_flag(true),)*
            ]
        }
    };
}

fn main() {
    agentloop_exec::supervise_if_asked();
    let mut trials = compiled::trials();
    trials.extend(files::trials());
    trials.extend(javascript::trials());
    #[cfg(unix)]
    trials.extend(origins::trials());
    trials.extend(python::trials());
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
