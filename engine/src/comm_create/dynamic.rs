//! Dynamic processes: the intercommunicators of `MPI_Comm_accept`, `MPI_Comm_connect` and
//! `MPI_Comm_spawn`.

use rmpi_wire::{NodeId, decode};

use super::intercomm;
use crate::collective::Channel;
use crate::comm::Comm;
use crate::error::Result;
use crate::query::Query;
use crate::{Class, Error, IntercommInfo};

/// Only the root has a query for an agent. It broadcasts the reply or the failure, whose class is
/// `class` if the other job has ended.
pub async fn join(
    channel: Channel,
    root: u32,
    query: Option<Result<(NodeId, Query)>>,
    class: Class,
) -> Result<Option<Comm>> {
    let mut words = Vec::new();
    if let Some(query) = query {
        let answer = async {
            let (node, query) = query?;
            let answer = channel.owner().query(node, query, &[]).await?;
            decode(&answer).map(|(info, _)| info).map_err(|fault| error!(Intern, "{fault}"))
        };
        words = match answer.await {
            Ok(IntercommInfo { context, remote }) => {
                [0, context].into_iter().chain(remote).collect()
            }
            Err(error) => {
                let error = error.unless_lost(class);
                [error.class() as u64]
                    .into_iter()
                    .chain(error.to_string().chars().map(u64::from))
                    .collect()
            }
        };
    }
    match &channel.bcast_words(root, words).await?[..] {
        [0, context, remote @ ..] => {
            intercomm(channel.owner(), channel.comm(), *context, remote).map(Some)
        }
        [class, cause @ ..] => {
            let cause = cause.iter().filter_map(|&letter| char::from_u32(letter as u32));
            Err(Error::from_parts(*class, cause.collect()))
        }
        [] => Err(super::out_of_step()),
    }
}
