//! Writes git's pack format without deltas or compression. libgit2's own builder cannot leave those
//! out, and they take longer than everything else in a job's start.
//!
//! A pack is a header, its objects in any order, and the SHA-1 of all that. So objects are read on
//! many threads, and each is appended whole under one lock.

use std::sync::Mutex;

use agentloop_proto::{Context, Error, Result};
use flate2::{Compress, Compression, FlushCompress};
use rayon::prelude::*;
use sha1::{Digest, Sha1};

use crate::snapshot::frozen::{Frozen, MAX_FILE_BYTES};
use crate::snapshot::object::{ObjectId, Objects};

pub const CHUNK_BYTES: usize = 256 << 10;

const FORMAT_VERSION: u32 = 2;

/// Why a pack was not written to its end.
pub(super) enum Unfinished {
    /// Nothing takes the chunks any more.
    ReceiverGone,
    Failed(Error),
}

/// Numbered as in a pack.
#[derive(Clone, Copy)]
enum ObjectKind {
    Folder = 2,
    File = 3,
}

pub(super) fn write_pack(
    frozen: &Frozen,
    ids: &[ObjectId],
    send: impl FnMut(Vec<u8>) -> Result<(), Unfinished> + Send,
) -> Result<(), Unfinished> {
    const UNPOISONED: &str = "no thread panics with the lock";
    let output = Mutex::new(Output::new(ids.len(), send));
    ids.par_iter().try_for_each_init(
        || Compress::new(Compression::none(), true),
        |zlib, id| {
            let object = encode(frozen, *id, zlib).map_err(Unfinished::Failed)?;
            output.lock().expect(UNPOISONED).append(&object)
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

/// One object as a pack holds it: its kind and size, then its content as a zlib stream.
fn encode(frozen: &Frozen, id: ObjectId, zlib: &mut Compress) -> Result<Vec<u8>> {
    let content = frozen.read(id)?;
    if content.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::bad_input(
            "a file is over 1 GiB. Find it with `git ls-tree -rl HEAD`, and remove it",
        ));
    }
    let kind = if frozen.trees.contains_key(&id) {
        ObjectKind::Folder
    } else {
        ObjectKind::File
    };
    // zlib writes only into the room that is there, and adds a few bytes to each block.
    let mut object = Vec::with_capacity(content.len() + content.len() / 1000 + 64);
    append_kind_and_size(&mut object, kind, content.len());
    zlib.reset();
    let status = zlib
        .compress_vec(&content, &mut object, FlushCompress::Finish)
        .context("cannot pack a file")?;
    if status != flate2::Status::StreamEnd {
        return Err(Error::failed("cannot pack a file: it outgrew its buffer"));
    }
    Ok(object)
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
