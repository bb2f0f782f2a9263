//! The client's side of the Files service.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;

use agentloop_proto::link::Link;
use agentloop_proto::{Context, Error, Result, StoreKey, v1};
use agentloop_text as text;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use crate::snapshot::frozen::Frozen;
use crate::snapshot::object::{ObjectId, parse_listing};
use crate::snapshot::pack::{ObjectKind, Unfinished, write_pack};
use crate::snapshot::store::Store;

/// Sends what the coordinator lacks of a snapshot, and returns how many objects that was.
pub async fn upload(link: &Link, store: &StoreKey, frozen: Frozen) -> Result<usize> {
    let missing = find_missing(link, store, &frozen).await?;
    let count = missing.len();
    tracing::debug!(%store, tree = %frozen.root, missing = count, "sending a snapshot");
    if count == 0 {
        return Ok(0);
    }
    let (sender, requests) = mpsc::channel(8);
    let store = store.to_string();
    let send = move |chunk| {
        let request = v1::UploadPackRequest {
            store: store.clone(),
            chunk,
        };
        sender
            .blocking_send(request)
            .map_err(|_| Unfinished::ReceiverGone)
    };
    let packer = tokio::task::spawn_blocking(move || write_pack(&frozen, &missing, send));
    let sent = link
        .files()
        .upload_pack(ReceiverStream::new(requests))
        .await;
    // When one side fails, so does the other. The error to show is that of the first.
    if let Err(Unfinished::Failed(error)) = packer.await? {
        return Err(error);
    }
    sent?;
    Ok(count)
}

/// Walks down from the top, a level to a call, into the folders that the coordinator does not have.
///
/// A store takes a pack only if all that it refers to is there too, so a folder that the
/// coordinator has is whole.
async fn find_missing(
    link: &Link,
    store: &StoreKey,
    frozen: &Frozen,
) -> Result<Vec<(ObjectId, ObjectKind)>> {
    let mut missing = Vec::new();
    let mut seen = HashSet::new();
    let mut level = vec![frozen.root];
    let mut store_is_empty = false;
    while !level.is_empty() {
        if !store_is_empty {
            let request = v1::FindMissingRequest {
                store: store.to_string(),
                ids: level.iter().flat_map(|id| id.0).collect(),
                tree: frozen.root.to_string(),
            };
            let reply = link.files().find_missing(request).await?.into_inner();
            level = ObjectId::split(&reply.ids).collect();
            store_is_empty = reply.store_is_empty;
        }
        for id in &level {
            let kind = if frozen.trees.contains_key(id) {
                ObjectKind::Folder
            } else {
                ObjectKind::File
            };
            missing.push((*id, kind));
        }
        level = unseen_children(frozen, &level, &mut seen);
    }
    Ok(missing)
}

fn unseen_children(
    frozen: &Frozen,
    parents: &[ObjectId],
    seen: &mut HashSet<ObjectId>,
) -> Vec<ObjectId> {
    let mut children = Vec::new();
    for parent in parents {
        let Some(listing) = frozen.trees.get(parent) else {
            continue;
        };
        for (_, child) in parse_listing(listing).unwrap_or_default() {
            if seen.insert(child.id) {
                children.push(child.id);
            }
        }
    }
    children
}

/// Brings in the packs that a local copy of the snapshot's store lacks. `lease_token` is empty for
/// an operator.
///
/// It asks even if the tree is there, since a download that was cut short may have left the tree
/// without its files.
pub async fn download(
    link: &Link,
    lease_token: &str,
    snapshot: &v1::Snapshot,
    store: &Store,
) -> Result<()> {
    let request = v1::DownloadPacksRequest {
        store: snapshot.store.clone(),
        have: store.pack_files(),
        lease_token: lease_token.into(),
    };
    let mut chunks = link.files().download_packs(request).await?.into_inner();
    let mut next = chunks.message().await?;
    if next.is_none() {
        return Ok(());
    }
    let staging = store.staging()?;
    let mut names: Vec<String> = Vec::new();
    while let Some(v1::DownloadPacksResponse { name, chunk }) = next {
        if !name.starts_with("pack-") || name.contains(['/', '\\', ':']) {
            let name = text::quoted(name);
            return Err(Error::failed(format!(
                "the coordinator sent a file named {name}"
            )));
        }
        let path = staging.path().join(&name);
        let mut file = File::options()
            .create(true)
            .append(true)
            .open(&path)
            .cannot("write", &path)?;
        file.write_all(&chunk).cannot("write", &path)?;
        if names.last() != Some(&name) {
            names.push(name);
        }
        next = chunks.message().await?;
    }
    tracing::debug!(store = snapshot.store, files = names.len(), "fetched packs");
    store.adopt(staging.path(), &names)
}
