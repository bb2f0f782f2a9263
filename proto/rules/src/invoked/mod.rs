//! What the checks' commands run, followed through wrappers, shells, package scripts and make
//! targets.
//!
//! A script that a check's `argv` names is a judge of the work. One that is reached further down
//! may instead be the program under test, so there it depends on its name and on how it is used.

pub(crate) mod invocations;
mod makefile;
mod programs;
mod shell;
mod site;
pub(crate) mod tracer;
