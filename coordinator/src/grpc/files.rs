//! The `Files` service: moving snapshots as git packs.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::iter;

use agentloop_files::snapshot::{CHUNK_BYTES, ObjectId, Store};
use agentloop_proto::TokenKind::{Operator, Worker};
use agentloop_proto::v1::files_server::Files;
use agentloop_proto::v1::*;
use agentloop_proto::{Context, Error, Result};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Streaming};

use crate::grpc::handler::{Handlers, Reply, caller_of};
use crate::queue::stores::Stores;
use crate::store::jobs::LeaseClaim;

type DownloadItem = Result<DownloadPacksResponse, tonic::Status>;

#[tonic::async_trait]
impl Files for Handlers {
    type DownloadPacksStream = ReceiverStream<DownloadItem>;

    async fn find_missing(
        &self,
        request: Request<FindMissingRequest>,
    ) -> Reply<FindMissingResponse> {
        self.handle(Operator, request, async |parts, _, request| {
            spawn_blocking(move || find_missing(&parts.stores, &request)).await?
        })
        .await
    }

    async fn upload_pack(
        &self,
        request: Request<Streaming<UploadPackRequest>>,
    ) -> Reply<UploadPackResponse> {
        self.handle(Operator, request, async |parts, _, mut stream| {
            let Some(first) = stream.message().await? else {
                return Err(Error::bad_input("the pack is empty"));
            };
            spawn_blocking(move || receive_pack(&parts.stores, first, stream)).await?
        })
        .await
    }

    async fn download_packs(
        &self,
        request: Request<DownloadPacksRequest>,
    ) -> Reply<Self::DownloadPacksStream> {
        let caller = caller_of(&request)?;
        let request = request.into_inner();
        let results = &self.parts.results;
        if !caller.can_act_as(Operator) {
            caller.require(Worker)?;
            let claim = LeaseClaim {
                token: &request.lease_token,
                worker: &caller.worker_id(),
            };
            results
                .refuse_store_of_other_job(claim, &request.store)
                .await?;
        }
        let store = self.parts.stores.open(&request.store)?;
        let (chunks, stream) = mpsc::channel(8);
        spawn_blocking(move || {
            if let Err(error) = send_packs(&store, request.have, &chunks) {
                tracing::debug!(%error, "a download ended early");
                // This fails only if the caller has left, and then there is nobody to tell.
                let _ = chunks.blocking_send(Err(error.into()));
            }
        });
        Ok(Response::new(ReceiverStream::new(stream)))
    }
}

fn find_missing(stores: &Stores, request: &FindMissingRequest) -> Result<FindMissingResponse> {
    let store = stores.open(&request.store)?;
    if !request.tree.is_empty() {
        stores.await_tree(&store, request.tree.parse()?);
    }
    let mut ids = Vec::new();
    for id in ObjectId::split(&request.ids) {
        if !store.has(id) {
            ids.extend(id.0);
        }
    }
    Ok(FindMissingResponse {
        ids,
        store_is_empty: store.pack_files().is_empty(),
    })
}

/// Runs on a thread that may block.
fn receive_pack(
    stores: &Stores,
    first: UploadPackRequest,
    mut stream: Streaming<UploadPackRequest>,
) -> Result<UploadPackResponse> {
    let runtime = Handle::current();
    let later_chunks = iter::from_fn(move || match runtime.block_on(stream.message()) {
        Ok(Some(message)) => Some(Ok(message.chunk)),
        Ok(None) => None,
        Err(status) => Some(Err(status.into())),
    });
    let store = stores.open(&first.store)?;
    store.add_pack(iter::once(Ok(first.chunk)).chain(later_chunks))?;
    Ok(UploadPackResponse {})
}

fn send_packs(store: &Store, have: Vec<String>, chunks: &mpsc::Sender<DownloadItem>) -> Result<()> {
    let have: HashSet<_> = have.into_iter().collect();
    for name in store.pack_files() {
        if !have.contains(&name) {
            send_file(store, &name, chunks)?;
        }
    }
    Ok(())
}

fn send_file(store: &Store, name: &str, chunks: &mpsc::Sender<DownloadItem>) -> Result<()> {
    let path = store.pack_file(name);
    let file = File::open(&path).cannot("read", &path)?;
    loop {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        let mut next_part = (&file).take(CHUNK_BYTES as u64);
        next_part.read_to_end(&mut chunk).cannot("read", &path)?;
        if chunk.is_empty() {
            return Ok(());
        }
        let name = name.to_owned();
        chunks
            .blocking_send(Ok(DownloadPacksResponse { name, chunk }))
            .context("the caller has left")?;
    }
}
