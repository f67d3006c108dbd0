//! Dynamic processes: the intercommunicators of `MPI_Comm_accept`, `MPI_Comm_connect` and
//! `MPI_Comm_spawn`.

use rmpi_wire::{NodeId, decode};

use super::intercomm_from_root;
use crate::Class;
use crate::collective::Channel;
use crate::comm::Comm;
use crate::error::Result;
use crate::query::Query;

/// Only the root has a query for an agent. It broadcasts the reply or the failure, whose class is
/// `class` if the other job has ended.
pub async fn join(
    channel: Channel,
    root: u32,
    query: Option<Result<(NodeId, Query)>>,
    class: Class,
) -> Result<Option<Comm>> {
    let mut found = None;
    if let Some(query) = query {
        let answer = async {
            let (node, query) = query?;
            let answer = channel.owner().query(node, query, &[]).await?;
            decode(&answer).map(|(info, _)| info).map_err(|fault| error!(Intern, "{fault}"))
        };
        found = Some(answer.await.map_err(|error| error.unless_lost(class)));
    }
    intercomm_from_root(&channel, root, found).await
}
