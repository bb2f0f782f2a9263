//! The client's side of the Files service.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::sync::Mutex;

use flate2::{Compress, Compression, FlushCompress};
use rayon::prelude::*;
use sha1::{Digest, Sha1};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use super::{Frozen, MAX_FILE_BYTES, Mode, ObjectId, Objects, Store, tree};
use agentloop_proto::link::Link;
use agentloop_proto::{Context, Error, Result, StoreKey, v1};
use agentloop_text as text;

pub const CHUNK_BYTES: usize = 256 << 10;

/// Sends what the coordinator lacks of a snapshot, and returns how many objects that was.
pub async fn upload(link: &Link, store: &StoreKey, frozen: Frozen) -> Result<usize> {
    let missing = find_missing(link, store, &frozen).await?;
    if missing.is_empty() {
        return Ok(0);
    }
    let (sender, chunks) = mpsc::channel(8);
    let (store, count) = (store.to_string(), missing.len());
    let packer = tokio::task::spawn_blocking(move || {
        write_pack(&frozen, &missing, |chunk| {
            // A closed channel means that the call has failed, and the call's own error is the one to show.
            sender
                .blocking_send(v1::UploadPackRequest {
                    store: store.clone(),
                    chunk,
                })
                .is_ok()
        })
    });
    let sent = link.files().upload_pack(ReceiverStream::new(chunks)).await;
    packer.await??;
    sent?;
    Ok(count)
}

/// Walks down from the top, a level to a call, into the folders that the coordinator does not have.
async fn find_missing(link: &Link, store: &StoreKey, frozen: &Frozen) -> Result<Vec<ObjectId>> {
    let (mut missing, mut level, mut seen) = (Vec::new(), vec![frozen.root], HashSet::new());
    let mut store_is_empty = false;
    while !level.is_empty() {
        if !store_is_empty {
            let request = v1::FindMissingRequest {
                store: store.to_string(),
                ids: level.iter().flat_map(|id| id.0).collect(),
            };
            let reply = link.files().find_missing(request).await?.into_inner();
            (level, store_is_empty) = (ObjectId::split(&reply.ids).collect(), reply.store_is_empty);
        }
        let children = level
            .iter()
            .filter_map(|id| tree::parse(frozen.trees.get(id)?))
            .flatten();
        let below = children
            .map(|(_, entry)| entry.id)
            .filter(|id| seen.insert(*id))
            .collect();
        missing.append(&mut std::mem::replace(&mut level, below));
    }
    Ok(missing)
}

/// Writes git's pack format without deltas or compression. libgit2's own builder cannot leave those out, and they
/// take longer than everything else in a job's start.
fn write_pack(
    frozen: &Frozen,
    ids: &[ObjectId],
    send: impl Fn(Vec<u8>) -> bool + Sync,
) -> Result<()> {
    let header = [
        *b"PACK",
        2u32.to_be_bytes(),
        (ids.len() as u32).to_be_bytes(),
    ]
    .concat();
    let pack = Mutex::new((header, Sha1::new()));
    let flush = |(pending, checksum): &mut (Vec<u8>, Sha1)| {
        checksum.update(&pending);
        std::mem::take(pending)
            .chunks(CHUNK_BYTES)
            .all(|chunk| send(chunk.to_vec()))
    };
    let written = ids.par_iter().try_for_each_init(
        || Compress::new(Compression::none(), true),
        |zlib, id| {
            let mode = if frozen.trees.contains_key(id) {
                Mode::Folder
            } else {
                Mode::File
            };
            let entry = frozen
                .read(*id)
                .and_then(|content| pack_entry(mode, &content, zlib))
                .map_err(Some)?;
            let mut pack = pack.lock().expect("no thread panics with the lock");
            pack.0.extend(entry);
            if pack.0.len() < CHUNK_BYTES || flush(&mut pack) {
                Ok(())
            } else {
                Err(None)
            }
        },
    );
    let mut pack = pack.lock().expect("no thread panics with the lock");
    match written {
        Err(Some(error)) => return Err(error),
        Ok(()) if flush(&mut pack) => drop(send(pack.1.clone().finalize().to_vec())),
        _ => {}
    }
    Ok(())
}

fn pack_entry(mode: Mode, content: &[u8], zlib: &mut Compress) -> Result<Vec<u8>> {
    if content.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::bad_input(
            "a file is over 1 GiB. Find it with `git ls-tree -rl HEAD`, and remove it",
        ));
    }
    let mut entry = Vec::with_capacity(content.len() + content.len() / 1000 + 64);
    let kind = if mode == Mode::Folder { 2 } else { 3 };
    let (mut byte, mut size) = (kind << 4 | content.len() as u8 & 15, content.len() >> 4);
    while size > 0 {
        entry.push(byte | 128);
        (byte, size) = (size as u8 & 127, size >> 7);
    }
    entry.push(byte);
    zlib.reset();
    match zlib
        .compress_vec(content, &mut entry, FlushCompress::Finish)
        .context("cannot pack a file")?
    {
        flate2::Status::StreamEnd => Ok(entry),
        _ => Err(Error::failed("cannot pack a file: it outgrew its buffer")),
    }
}

/// Brings a snapshot into a local store, unless it is already there. `lease_token` is empty for an operator.
pub async fn download(
    link: &Link,
    lease_token: &str,
    snapshot: &v1::Snapshot,
    store: &Store,
) -> Result<()> {
    if store.has(snapshot.tree.parse()?) {
        return Ok(());
    }
    let request = v1::DownloadPacksRequest {
        store: snapshot.store.clone(),
        have: store.pack_files(),
        lease_token: lease_token.into(),
    };
    let mut chunks = link.files().download_packs(request).await?.into_inner();
    let staging = store.staging()?;
    let mut names: Vec<String> = Vec::new();
    while let Some(v1::DownloadPacksResponse { name, chunk }) = chunks.message().await? {
        if !name.starts_with("pack-") || name.contains(['/', '\\', ':']) {
            return Err(Error::failed(format!(
                "the coordinator sent a file named {name}",
                name = text::quoted(name)
            )));
        }
        let path = staging.path().join(&name);
        let file = File::options().create(true).append(true).open(&path);
        file.and_then(|mut file| file.write_all(&chunk))
            .cannot("write", &path)?;
        if names.last() != Some(&name) {
            names.push(name);
        }
    }
    store.adopt(staging.path(), &names)
}
