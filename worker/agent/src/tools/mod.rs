//! The model's tools. Each is written once: its arguments, its schema and what it does. Native
//! calls and MCP reach it through `Action::of_call`, and `tags` builds the same arguments.

pub mod action;
pub mod ask;
pub mod desk;
pub mod edit;
pub mod finish;
pub mod read;
pub mod run;
mod schema;
pub mod search;
