//! `pending_questions.json`, which both we and a person write. A file that we cannot read with
//! certainty is reported and left exactly as it is.

pub mod exchange;
mod file;
