//! The messages and services of `agentloop/v1/*.proto`.

#![allow(clippy::large_enum_variant)]

tonic::include_proto!("agentloop.v1");

pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");
