//! The gRPC services, one file for each `.proto` file. A handler checks the caller's role, calls
//! operations, and wraps what they return.

mod admin;
mod files;
mod handler;
mod jobs;
mod lab;
mod long_poll;
pub mod server;
mod watch;
mod work;
