//! The ways to reach a coordinator, and opening a stream along each.

use std::path::PathBuf;
use std::{fs, io};

use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use crate::error::{Context, ErrorKind, Result};
use crate::link::connect_string::ConnectString;
use crate::link::pinned;

#[derive(Clone)]
pub(super) enum Route {
    Loopback(String),
    /// The address is read from this file for each connection, because a restarted coordinator has
    /// a new one.
    AddressFile(PathBuf),
    Pinned(ConnectString),
}

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

impl Route {
    pub(super) async fn connect(self) -> Result<TokioIo<Box<dyn Stream>>> {
        let address = self.address();
        tracing::debug!(address, "connecting to the coordinator");
        let tcp = connect_tcp(&address)
            .await
            .context(format_args!("cannot reach the coordinator at {address}"))
            .map_err(|error| error.with_kind(ErrorKind::Unavailable))?;
        let stream: Box<dyn Stream> = match &self {
            Self::Pinned(remote) => Box::new(pinned::handshake(tcp, remote).await?),
            Self::Loopback(_) | Self::AddressFile(_) => Box::new(tcp),
        };
        Ok(TokioIo::new(stream))
    }

    fn address(&self) -> String {
        match self {
            Self::Loopback(address) => address.clone(),
            Self::Pinned(remote) => remote.address.clone(),
            Self::AddressFile(file) => match fs::read_to_string(file) {
                Ok(address) => address.trim().into(),
                // An empty address fails to connect, as that of a stopped coordinator does.
                Err(error) => {
                    tracing::debug!(?file, %error, "cannot read the coordinator's address");
                    String::new()
                }
            },
        }
    }
}

async fn connect_tcp(address: &str) -> io::Result<TcpStream> {
    let tcp = TcpStream::connect(address).await?;
    tcp.set_nodelay(true)?;
    Ok(tcp)
}
