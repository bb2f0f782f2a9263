//! A remote worker's credential. The pasted string is traded once for a token of this worker's own.

use std::time::Duration;

use agentloop_disk as disk;
use agentloop_proto::link::{ConnectString, Link};
use agentloop_proto::v1::{JoinRequest, ReleaseLeaseRequest};
use agentloop_proto::{Error, ErrorKind, LeaseToken, Result, machine_name, random_secret};
use agentloop_root::Root;
use agentloop_text as text;

use crate::render;

pub fn saved_credential(root: &Root) -> Result<Option<ConnectString>> {
    let damaged = |_| {
        Error::new(
            ErrorKind::NeedsPerson,
            format!(
                "{} is damaged. Delete it, and join again with --connect",
                root.credential().display()
            ),
        )
    };
    disk::read_if_present(&root.credential())?
        .map(|bytes| {
            text::decode_exactly(&bytes)
                .unwrap_or_default()
                .parse()
                .map_err(damaged)
        })
        .transpose()
}

pub async fn link(root: &Root, invitation: Option<ConnectString>) -> Result<Link> {
    if root.database().exists() {
        return Err(Error::bad_input(format!(
            "{} holds a queue of its own. Give a remote worker another --root",
            root.path().display()
        )));
    }
    disk::remove(&root.status_file())?;
    let saved = saved_credential(root)?;
    let Some(invitation) = invitation else {
        return Link::remote(&saved.ok_or_else(|| Error::bad_input("give --connect"))?);
    };
    render::note(format!("connecting to {}", invitation.address));
    // A service is started with the same string every time, long after it has expired.
    let earlier = saved
        .filter(|saved| saved.fingerprint == invitation.fingerprint)
        .map(|saved| ConnectString {
            secret: saved.secret,
            ..invitation.clone()
        });
    let credential = match earlier {
        Some(earlier) if is_accepted(&earlier).await? => earlier,
        _ => {
            let (invited, request) = (
                Link::remote(&invitation)?,
                JoinRequest {
                    name: machine_name(),
                    secret: random_secret(),
                },
            );
            patiently(&invited, || async {
                invited.admin().join(request.clone()).await
            })
            .await?;
            ConnectString {
                secret: request.secret,
                ..invitation
            }
        }
    };
    disk::replace_privately(&root.credential(), format!("{credential}\n"))?;
    Link::remote(&credential)
}

/// Releasing a lease that never was changes nothing.
async fn is_accepted(credential: &ConnectString) -> Result<bool> {
    let link = Link::remote(credential)?;
    let request = ReleaseLeaseRequest {
        lease_token: LeaseToken::random().to_string(),
        ..ReleaseLeaseRequest::default()
    };
    match patiently(&link, || async {
        link.work().release_lease(request.clone()).await
    })
    .await
    {
        Err(error) if error.kind == ErrorKind::Unauthenticated => Ok(false),
        released => released.map(|_| true),
    }
}

/// Waits for the coordinator as long as it takes, and says why once.
async fn patiently<T, Call>(link: &Link, mut call: impl FnMut() -> Call) -> Result<T>
where
    Call: Future<Output = Result<tonic::Response<T>, tonic::Status>>,
{
    match link.persist(Link::BRIEFLY, &mut call).await {
        Err(error) if error.kind == ErrorKind::Unavailable => {
            render::note(format!("{error}; trying again"))
        }
        done => return done,
    }
    link.persist(Duration::MAX, call).await
}
