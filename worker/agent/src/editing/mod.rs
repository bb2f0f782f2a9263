//! Making the model's changes to a project in memory. An edit keeps every byte that it does not
//! replace, in any encoding. Whether the result is allowed is for `agentloop_admit` to say.

pub mod change;
mod document;
pub mod editor;
mod indentation;
mod matching;
mod rewrite;
#[cfg(test)]
mod tests;
