//! The communicator constructors that need messages. Each is an `async` function that runs as a
//! collective call on the parent communicator.

pub mod dist_graph;
pub mod dynamic;
mod split;

use std::rc::Rc;

pub use self::split::{FULL, split};
use crate::collective::Channel;
use crate::comm::Comm;
use crate::context::ContextKind;
use crate::error::Result;
use crate::group::Group;
use crate::rank::Rank;
use crate::{Error, IntercommInfo};

/// Gives the members of a temporary communicator a lasting one. The temporary context comes from the
/// user's tag, so a later call may get it again; the leader's fresh one is never repeated.
pub async fn create_group(channel: Channel) -> Result<Option<Comm>> {
    let comm = channel.comm();
    let told = channel.bcast_words(0, vec![channel.owner().fresh_context()]).await?;
    let context = *told.first().ok_or_else(out_of_step)?;
    Ok(Some(Comm::with_rank(comm.rank, context, comm.group.clone(), comm.session)))
}

pub fn out_of_step() -> crate::Error {
    error!(NotSame, "the ranks are not all in the same communicator constructor")
}

/// `MPI_Intercomm_create`. Only the local leader has a `link`: the peer communicator, the remote
/// leader's rank in it, and the tag.
pub async fn intercomm_create(
    local: Channel,
    leader: u32,
    link: Option<(Rc<Comm>, u32, i32)>,
) -> Result<Option<Comm>> {
    let (rank, mut found) = (local.owner(), None);
    if let Some((peers, remote_leader, tag)) = link {
        let own = rank.fresh_context();
        let mine = Vec::from_iter([own].into_iter().chain(rank.encode_group(&local.comm().group)));
        let link = Channel::tagged(local.framework(), peers, ContextKind::Internal, tag).pairwise();
        found = Some(link.sendrecv_words(remote_leader, &mine).await.and_then(|theirs| {
            let (context, remote) = theirs.split_first().ok_or_else(out_of_step)?;
            Ok(IntercommInfo { context: context ^ own, remote: remote.into() })
        }));
    }
    intercomm_from_root(&local, leader, found).await
}

/// Only the root has `found` the other group. If that has failed, all members get its error.
async fn intercomm_from_root(
    channel: &Channel,
    root: u32,
    found: Option<Result<IntercommInfo>>,
) -> Result<Option<Comm>> {
    let words = match found {
        None => Vec::new(),
        Some(Ok(IntercommInfo { context, remote })) => {
            [0, context].into_iter().chain(remote).collect()
        }
        Some(Err(error)) => [error.class() as u64]
            .into_iter()
            .chain(error.to_string().chars().map(u64::from))
            .collect(),
    };
    match &channel.bcast_words(root, words).await?[..] {
        [0, context, remote @ ..] => {
            intercomm(channel.owner(), channel.comm(), *context, remote).map(Some)
        }
        [class, cause @ ..] => {
            let cause = cause.iter().filter_map(|&letter| char::from_u32(letter as u32));
            Err(Error::from_parts(*class, cause.collect()))
        }
        [] => Err(out_of_step()),
    }
}

/// The intercommunicator between a group and the one that `words` encode.
pub fn intercomm(rank: &Rank, comm: &Comm, context: u64, words: &[u64]) -> Result<Comm> {
    let remote = Group::decode(words, &rank.node, &rank.budget)?;
    rank.watch(&remote)?;
    rank.note_models(words);
    let overlap = remote.members().any(|member| comm.group.contains(member));
    ensure!(!overlap, Comm, "the two groups of an intercommunicator have a process in common");
    let local = Comm::with_rank(comm.rank, context & !3, comm.group.clone(), comm.session);
    Ok(local.with_remote(Some(remote)))
}

pub async fn merge(channel: Channel, high: bool) -> Result<Option<Comm>> {
    let comm = channel.comm();
    let remote = comm.remote_group()?;
    // Each group goes by its leader's `high`, so that all get the same order even if its members
    // disagree.
    let ours = channel.local().bcast_words(0, vec![high.into()]).await?;
    let theirs = channel.remote_leader_words(&ours).await?;
    let ours_first = (ours, comm.group.member(0)) < (theirs, remote.member(0));
    let (first, second) = if ours_first { (&comm.group, remote) } else { (remote, &comm.group) };
    let group = Group::new(first.members().chain(second.members()), &channel.owner().budget)?;
    Ok(Comm::new(channel.owner(), channel.child_context(), group, comm.session))
}
