//! The interface `partitions`: partitioned sends and receives.

use std::rc::Rc;

use crate::context::ContextKind;
use crate::error::Result;
use crate::pt2pt::{PARTITION_LIMIT, Partitioned};
use crate::request::{Persistent, State};
use crate::wit::{Buffer, Envelope as RankAndTag, Mode, Partitions};
use crate::{Engine, abi};

/// All partitions as one buffer.
fn whole(each: Buffer, partitions: i32) -> Result<Buffer> {
    ensure!(
        (0..=PARTITION_LIMIT).contains(&partitions),
        Arg,
        "{partitions} is not from 0 to {PARTITION_LIMIT} partitions"
    );
    ensure!(each.count >= 0, Count, "the count {} is negative", each.count);
    Ok(Buffer { count: each.count.saturating_mul(partitions.into()), ..each })
}

impl Engine {
    /// A partitioned request, and whether a round of it is under way.
    fn partitioned(&self, handle: u32) -> Result<(Rc<Partitioned>, bool)> {
        let request = self.requests.get(handle)?;
        let Some(Persistent::Partitioned(partitioned)) = request.persistent_call.as_deref() else {
            return Err(error!(Request, "the request is not partitioned"));
        };
        Ok((
            partitioned.clone(),
            matches!(request.state, State::Task(task, _) if !self.tasks.is_finished(task)),
        ))
    }
}

impl Partitions for Engine {
    fn send(&mut self, comm: u32, each: Buffer, partitions: i32, to: RankAndTag) -> Result<u32> {
        let data = whole(each, partitions)?;
        let send = self.check_send(comm, ContextKind::Partitions, data, to, Mode::Standard)?;
        self.requests.ensure_room()?;
        let sender = Partitioned::sender(&self.rank, send, partitions as u32)?;
        self.add_persistent(comm, Persistent::Partitioned(sender))
    }

    fn receive(
        &mut self,
        comm: u32,
        each: Buffer,
        partitions: i32,
        origin: RankAndTag,
    ) -> Result<u32> {
        let receive =
            self.check_receive(comm, ContextKind::Partitions, whole(each, partitions)?, origin)?;
        ensure!(
            origin.rank != abi::ANY_SOURCE,
            Rank,
            "a partitioned receive cannot use MPI_ANY_SOURCE"
        );
        ensure!(origin.tag != abi::ANY_TAG, Tag, "a partitioned receive cannot use MPI_ANY_TAG");
        self.requests.ensure_room()?;
        let receiver = Partitioned::receiver(&self.rank, receive, partitions as u32)?;
        self.add_persistent(comm, Persistent::Partitioned(receiver))
    }

    fn ready(&mut self, request: u32, first: i32, last: i32) -> Result<()> {
        let (partitioned, running) = self.partitioned(request)?;
        ensure!(
            running,
            Request,
            "the request has not been started, or all of its partitions are ready"
        );
        let (to, bytes) = partitioned.ready(first, last)?;
        self.observer.observe_partitions(to, bytes);
        self.progress();
        Ok(())
    }

    fn arrived(&mut self, request: u32, partition: i32) -> Result<bool> {
        if request == abi::REQUEST_NULL {
            return Ok(true);
        }
        self.progress();
        let (partitioned, running) = self.partitioned(request)?;
        partitioned.arrived(partition, running)
    }
}
