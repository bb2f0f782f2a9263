//! Notifications. The event log is the outbox: each channel has a task and a stored place in it, so
//! nothing is lost at a crash and no channel can hold up the queue or another channel.

pub mod channel;
mod email;
pub mod feed;
mod http;
mod message;
mod notice;
mod secret;
mod undelivered;
