use std::fs::File;
use std::io::Read;

use agentloop_files::snapshot::{CHUNK_BYTES, ObjectId, Store};
use agentloop_proto::v1::files_server::Files;
use agentloop_proto::v1::*;
use agentloop_proto::{Context, Error, ErrorKind, Result};
use tokio::{runtime::Handle, sync::mpsc, task::spawn_blocking};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Streaming};

use super::{Reply, Service, caller_of};
use crate::Core;
use crate::store::TokenKind::{Operator, Worker};

type Chunks = mpsc::Sender<Result<DownloadPacksResponse, tonic::Status>>;

fn open(core: &Core, store: &str) -> Result<Store> {
    Store::open(&core.config.root.stores(), &store.parse()?)
}

#[tonic::async_trait]
impl Files for Service {
    type DownloadPacksStream = ReceiverStream<Result<DownloadPacksResponse, tonic::Status>>;

    async fn find_missing(
        &self,
        request: Request<FindMissingRequest>,
    ) -> Reply<FindMissingResponse> {
        self.handle(Operator, request, async |core, _, request| {
            let find = move || {
                let store = open(&core, &request.store)?;
                let ids = ObjectId::split(&request.ids)
                    .filter(|id| !store.has(*id))
                    .flat_map(|id| id.0)
                    .collect();
                Ok(FindMissingResponse {
                    ids,
                    store_is_empty: store.pack_files().is_empty(),
                })
            };
            spawn_blocking(find).await?
        })
        .await
    }

    async fn upload_pack(
        &self,
        request: Request<Streaming<UploadPackRequest>>,
    ) -> Reply<UploadPackResponse> {
        self.handle(Operator, request, async |core, _, mut stream| {
            let first = stream
                .message()
                .await?
                .ok_or_else(|| Error::bad_input("the pack is empty"))?;
            let runtime = Handle::current();
            let rest = std::iter::from_fn(move || runtime.block_on(stream.message()).transpose());
            let chunks = [Ok(first.chunk)]
                .into_iter()
                .chain(rest.map(|message| Ok(message?.chunk)));
            spawn_blocking(move || open(&core, &first.store)?.add_pack(chunks))
                .await?
                .map(|()| UploadPackResponse {})
        })
        .await
    }

    async fn download_packs(
        &self,
        request: Request<DownloadPacksRequest>,
    ) -> Reply<Self::DownloadPacksStream> {
        if caller_of(&request, Operator).is_err() {
            let (caller, wanted) = (caller_of(&request, Worker)?, request.get_ref());
            let mut db = self.0.store.read().await?;
            let job = db.running_job(&wanted.lease_token, caller.id()).await?;
            if !db
                .inputs(job.seq)
                .await?
                .sources
                .snapshots()
                .any(|snapshot| snapshot.store == wanted.store)
            {
                return Err(Error::new(
                    ErrorKind::Forbidden,
                    "that store is not one of the leased job's",
                )
                .into());
            }
        }
        let request = request.into_inner();
        let store = open(&self.0, &request.store)?;
        let (chunks, stream) = mpsc::channel(8);
        spawn_blocking(move || {
            if let Err(error) = send_packs(&store, request.have, &chunks) {
                let _ = chunks.blocking_send(Err(error.into()));
            }
        });
        Ok(Response::new(ReceiverStream::new(stream)))
    }
}

fn send_packs(store: &Store, have: Vec<String>, chunks: &Chunks) -> Result<()> {
    let have: std::collections::HashSet<_> = have.into_iter().collect();
    for name in store
        .pack_files()
        .into_iter()
        .filter(|name| !have.contains(name))
    {
        let path = store.pack_file(&name);
        let file = File::open(&path).cannot("read", &path)?;
        loop {
            let mut chunk = Vec::with_capacity(CHUNK_BYTES);
            if (&file)
                .take(CHUNK_BYTES as u64)
                .read_to_end(&mut chunk)
                .cannot("read", &path)?
                == 0
            {
                break;
            }
            chunks
                .blocking_send(Ok(DownloadPacksResponse {
                    name: name.clone(),
                    chunk,
                }))
                .context("the caller has left")?;
        }
    }
    Ok(())
}
