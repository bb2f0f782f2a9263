//! The coordinator through its gRPC API, with a clock that the test moves and workers that need
//! not be honest.

mod harness;
mod layers;
mod limits;
mod publishing;
mod repeats;
#[cfg(unix)]
mod slow_files;
