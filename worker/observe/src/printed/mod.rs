//! Reading runners' reports out of a command's output, line by line as it comes.

mod builds;
mod cargo;
mod ctest;
mod go;
mod javascript;
mod libtest;
mod nextest;
mod python;
mod reader;
mod streams;
#[cfg(test)]
mod tests;

pub use cargo::as_quiet_cargo;
pub use streams::Printed;
