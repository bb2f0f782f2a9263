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
    let file = root.credential();
    let Some(bytes) = disk::read_if_present(&file)? else {
        return Ok(None);
    };
    if let Ok(saved) = text::decode_exactly(&bytes)
        && let Ok(credential) = saved.parse()
    {
        return Ok(Some(credential));
    }
    let message = format!(
        "{} is damaged. Delete it, and join again with --connect",
        file.display()
    );
    Err(Error::new(ErrorKind::NeedsPerson, message))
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
    let credential = credential_for(invitation, saved).await?;
    disk::replace_privately(&root.credential(), format!("{credential}\n"))?;
    Link::remote(&credential)
}

async fn credential_for(
    invitation: ConnectString,
    saved: Option<ConnectString>,
) -> Result<ConnectString> {
    // A service is started with the same string every time, long after it has expired.
    if let Some(saved) = saved
        && saved.fingerprint == invitation.fingerprint
    {
        let earlier = ConnectString {
            secret: saved.secret,
            ..invitation.clone()
        };
        if is_accepted(&earlier).await? {
            return Ok(earlier);
        }
        tracing::debug!("the saved credential is refused, so the worker joins anew");
    }
    let invited = Link::remote(&invitation)?;
    let request = JoinRequest {
        name: machine_name(),
        secret: random_secret(),
    };
    let call = || async { invited.admin().join(request.clone()).await };
    patiently(&invited, call).await?;
    Ok(ConnectString {
        secret: request.secret,
        ..invitation
    })
}

/// Releasing a lease that never was changes nothing.
async fn is_accepted(credential: &ConnectString) -> Result<bool> {
    let link = Link::remote(credential)?;
    let request = ReleaseLeaseRequest {
        lease_token: LeaseToken::random().to_string(),
        ..ReleaseLeaseRequest::default()
    };
    let call = || async { link.work().release_lease(request.clone()).await };
    match patiently(&link, call).await {
        Ok(_) => Ok(true),
        Err(error) if error.kind == ErrorKind::Unauthenticated => Ok(false),
        Err(error) => Err(error),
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
