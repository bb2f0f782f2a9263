//! `ctl backup`.

use std::path::PathBuf;

use agentloop_disk as disk;
use agentloop_proto::Result;
use agentloop_proto::link::Link;
use agentloop_proto::v1::BackupRequest;
use clap::Args;

use crate::render;

#[derive(Args)]
pub struct BackupArgs {
    dir: PathBuf,
}

pub async fn run(link: &Link, args: BackupArgs) -> Result<()> {
    let directory = disk::absolute(&args.dir)?.to_string_lossy().into_owned();
    let request = BackupRequest {
        directory: directory.clone(),
    };
    link.admin().backup(request).await?;
    render::line(directory);
    Ok(())
}
