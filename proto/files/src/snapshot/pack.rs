//! Writes git's pack format without deltas or compression. libgit2's own builder cannot leave those
//! out, and they take longer than everything else in a job's start.
//!
//! A pack is a header, its objects in any order, and the SHA-1 of all that. So objects are read on
//! many threads, and each is appended whole under one lock.

use std::sync::{Mutex, MutexGuard};

use agentloop_proto::{Context, Error, Result};
use flate2::{Compress, Compression, FlushCompress};
use rayon::prelude::*;
use sha1::{Digest, Sha1};

use crate::snapshot::object::{ObjectId, Objects, with_content};

pub const CHUNK_BYTES: usize = 256 << 10;

const FORMAT_VERSION: u32 = 2;

/// Why a pack was not written to its end.
pub(super) enum Unfinished {
    /// Nothing takes the chunks any more.
    ReceiverGone,
    Failed(Error),
}

/// Numbered as in a pack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ObjectKind {
    Folder = 2,
    File = 3,
}

const UNPOISONED: &str = "no thread panics with the lock";

pub(super) fn write_pack(
    objects: &dyn Objects,
    wanted: &[(ObjectId, ObjectKind)],
    send: impl FnMut(Vec<u8>) -> Result<(), Unfinished> + Send,
) -> Result<(), Unfinished> {
    let output = Mutex::new(Output::new(wanted.len(), send));
    wanted.par_iter().try_for_each_init(
        || Compress::new(Compression::none(), true),
        |zlib, &(id, kind)| {
            let append = |content: &[u8]| append_object(&output, kind, content, zlib);
            with_content(objects, id, append).map_err(Unfinished::Failed)?
        },
    )?;
    output.into_inner().expect(UNPOISONED).finish()
}

/// Gathers a pack's bytes into chunks, and sums them as they leave.
struct Output<Sink> {
    pending: Vec<u8>,
    checksum: Sha1,
    send: Sink,
}

impl<Sink: FnMut(Vec<u8>) -> Result<(), Unfinished>> Output<Sink> {
    fn new(objects: usize, send: Sink) -> Self {
        let mut header = b"PACK".to_vec();
        header.extend(FORMAT_VERSION.to_be_bytes());
        header.extend((objects as u32).to_be_bytes());
        Self {
            pending: header,
            checksum: Sha1::new(),
            send,
        }
    }

    fn append(&mut self, object: &[u8]) -> Result<(), Unfinished> {
        self.pending.extend_from_slice(object);
        if self.pending.len() >= CHUNK_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Unfinished> {
        let bytes = std::mem::take(&mut self.pending);
        self.checksum.update(&bytes);
        for chunk in bytes.chunks(CHUNK_BYTES) {
            (self.send)(chunk.to_vec())?;
        }
        Ok(())
    }

    fn finish(mut self) -> Result<(), Unfinished> {
        self.flush()?;
        (self.send)(self.checksum.finalize().to_vec())
    }
}

/// An object is its kind and size, then its content as a zlib stream. That is made a chunk at a
/// time, and the lock is held from the first chunk to the last.
fn append_object<Sink: FnMut(Vec<u8>) -> Result<(), Unfinished>>(
    output: &Mutex<Output<Sink>>,
    kind: ObjectKind,
    content: &[u8],
    zlib: &mut Compress,
) -> Result<(), Unfinished> {
    // zlib writes only into the room that is there, and adds a few bytes to each block.
    let mut chunk = Vec::with_capacity(content.len().min(CHUNK_BYTES) + 256);
    append_kind_and_size(&mut chunk, kind, content.len());
    zlib.reset();
    let mut locked: Option<MutexGuard<_>> = None;
    loop {
        let rest = &content[zlib.total_in() as usize..];
        let status = zlib.compress_vec(rest, &mut chunk, FlushCompress::Finish);
        let status = status
            .context("cannot pack a file")
            .map_err(Unfinished::Failed)?;
        locked
            .get_or_insert_with(|| output.lock().expect(UNPOISONED))
            .append(&chunk)?;
        if status == flate2::Status::StreamEnd {
            return Ok(());
        }
        chunk.clear();
    }
}

/// The first byte holds the kind and the lowest 4 bits of the size; each later one holds 7 more. A
/// byte's top bit says that another follows.
fn append_kind_and_size(object: &mut Vec<u8>, kind: ObjectKind, size: usize) {
    const MORE_FOLLOWS: u8 = 0x80;
    let mut byte = ((kind as u8) << 4) | (size & 0x0f) as u8;
    let mut rest = size >> 4;
    while rest > 0 {
        object.push(byte | MORE_FOLLOWS);
        byte = (rest & 0x7f) as u8;
        rest >>= 7;
    }
    object.push(byte);
}
