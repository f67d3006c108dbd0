//! The interface `environment`: initialization and finalization, errors, the clock, and where the
//! rank runs.

use std::rc::Rc;

use crate::collective::{Call, Channel};
use crate::comm::TAG_LIMIT;
use crate::context::{ContextKind, derive_context};
use crate::error::Result;
use crate::guest::{Address, List};
use crate::request::Purpose;
use crate::wit::{Environment, Placement};
use crate::{Class, Engine, Stop, abi};

/// A fatal error's message is cut to this many bytes.
pub(super) const MESSAGE_LIMIT: u32 = 2048;

impl Environment for Engine {
    fn open(&mut self, session: u32) -> Result<()> {
        self.lifecycle.open(session)
    }

    fn close(&mut self, session: u32) -> Result<u32> {
        self.post_unposted();
        self.requests.ensure_room()?;
        self.lifecycle.close(session)?;
        let attached = if session == 0 { None } else { self.attached_buffers.detach(session) };
        // While another session is open, its sends may be waiting for calls still to come.
        let last = !self.lifecycle.is_open();
        // On a communicator of its own, so that it cannot complete a program's unmatched barrier.
        let barrier_comm = (session == 0).then(|| Rc::new(self.world.private_copy()));
        let (collectives, observer) = (self.collectives.clone(), self.observer.clone());
        let purpose = match session {
            0 => Purpose::OtherCollective("MPI_Finalize", Some(self.world.clone())),
            _ => Purpose::OtherCollective("MPI_Session_finalize", Some(self.comm_self.clone())),
        };
        if last && observer.checks {
            self.check_leftovers();
        }
        // A call that has failed may have left the messages of its partners behind.
        let contexts = (last && self.last_error.is_none()).then(|| self.contexts());
        if self.survives() && session == 0 {
            return self.finalize_among_survivors(purpose);
        }
        self.spawn(abi::COMM_NULL, purpose, async move {
            let rank = &collectives.rank;
            if let Some(attached) = attached {
                attached.flush(rank).await;
            }
            let drained = || (!last || rank.transport.borrow().is_drained()).then_some(());
            rank.traffic.until(&rank.ready, drained).await;
            if let Some(barrier_comm) = barrier_comm {
                // Not in the context of collectives, so that its messages are not mistaken for those of
                // an unmatched call of the program's.
                let barrier = |tag| {
                    Call::barrier(Channel::tagged(
                        &collectives,
                        barrier_comm.clone(),
                        ContextKind::Internal,
                        tag,
                    ))
                };
                barrier(0).run().await?;
                if let Some(contexts) = contexts {
                    observer.refuse_leftover_messages(&contexts).await;
                }
                // Without a second barrier, a rank could go on and send in a session, and another would
                // report that message as left over.
                barrier(1).run().await?;
            }
            Ok(())
        })
    }

    fn locate(&mut self) -> std::result::Result<Placement, Stop> {
        let (node, slot) = (&self.rank.node, self.rank.slot);
        // Ranks that can share memory get the same number. It is distinct within a job, and almost
        // surely between jobs.
        let job = derive_context(node.id().job().node(0).0, &[0]) >> 32;
        let (_, modelled_node) = node.location_of(self.rank.process());
        let domain =
            job + u64::from(node.first_rank + if node.shares_pages { modelled_node } else { slot });
        Ok(Placement {
            rank: self.world.rank as i32,
            size: self.world.size() as i32,
            memory_domain: domain as i32 & i32::MAX,
            program: node.program_of(slot) as i32,
            tag_limit: TAG_LIMIT,
            initialized: self.lifecycle.initialized(),
            finalized: self.lifecycle.finalized(),
        })
    }

    fn abort(&mut self, code: i32) -> std::result::Result<(), Stop> {
        self.observer.explained.set(self.observer.site());
        Err(Stop::Abort(code))
    }

    fn fail(&mut self, code: i32, message: List<u8>) -> std::result::Result<(), Stop> {
        let message =
            self.rank.read_text(message, MESSAGE_LIMIT).unwrap_or_else(|error| error.to_string());
        if self.last_error.as_ref().is_none_or(|error| !message.contains(&error.to_string())) {
            self.observer.explained.set(self.observer.site());
        }
        Err(Stop::Fatal { code, message: message.replace(char::is_control, " ") })
    }

    fn time(&mut self) -> std::result::Result<f64, Stop> {
        let host = &self.rank.host;
        let scheduled = self.observer.schedule.map(|schedule| schedule.now(host, false));
        Ok(scheduled.map_or_else(|| host.now(), |nanoseconds| nanoseconds as f64 / 1e9))
    }

    fn tick(&mut self) -> std::result::Result<f64, Stop> {
        Ok(if self.rank.simulation.is_some() { 1e-9 } else { self.rank.host.tick() })
    }

    fn processor_name(&mut self, into: Address, capacity: u32) -> Result<u32> {
        let node = &self.rank.node;
        let modelled =
            node.cluster.map(|cluster| format!("node{}", cluster.node_of(self.rank.slot)));
        self.rank.write_text(into, capacity, modelled.as_ref().unwrap_or(&node.name))
    }

    fn error_text(&mut self, class: i32, into: Address, capacity: u32) -> Result<u32> {
        let text =
            Class::text(class).ok_or_else(|| error!(Arg, "{class} is not an error class"))?;
        self.rank.write_text(into, capacity, text)
    }

    fn explain(&mut self, into: Address, capacity: u32) -> Result<u32> {
        self.observer.explained.set(self.observer.site());
        let cause = self.last_error.as_ref().map(ToString::to_string).unwrap_or_default();
        self.rank.write_text(into, capacity, &cause)
    }
}
