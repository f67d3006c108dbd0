use std::rc::Rc;

use crate::collective::{Call, Channel};
use crate::comm::{Lane, TAG_LIMIT, derive_context};
use crate::error::Result;
use crate::guest::List;
use crate::rank::Rank;
use crate::request::{Outcome, Purpose};
use crate::wit::{Environment, Placement};
use crate::{Class, Engine, Stop, abi};

/// A fatal error's message is cut to this many bytes.
const MESSAGE_LIMIT: u32 = 2048;

impl Environment for Engine {
    fn open(&mut self, session: u32) -> Result<()> {
        self.lifecycle.open(session)
    }

    fn close(&mut self, session: u32) -> Result<u32> {
        self.post_deferred();
        self.requests.ensure_room()?;
        self.lifecycle.close(session)?;
        let pool = if session == 0 { None } else { self.pools.detach(session) };
        // While another session is open, its sends may be waiting for calls still to come.
        let last = !self.lifecycle.is_open();
        // On a communicator of its own, so that it cannot complete a program's unmatched barrier.
        let farewell = (session == 0).then(|| Rc::new(self.world.aside()));
        let rank = self.rank.clone();
        let purpose = match session {
            0 => Purpose::Joint("MPI_Finalize", Some(self.world.clone())),
            _ => Purpose::Joint("MPI_Session_finalize", Some(self.alone.clone())),
        };
        if last && rank.is_strict() {
            self.check_leftovers();
        }
        // A call that has failed may have left the messages of its partners behind.
        let contexts = (last && self.last_error.is_none()).then(|| self.contexts());
        self.spawn(abi::COMM_NULL, purpose, async move {
            if let Some(pool) = pool {
                pool.flush(&rank).await;
            }
            let drained = || (!last || rank.transport.borrow().is_drained()).then_some(());
            rank.traffic.until(&rank.ready, drained).await;
            if let Some(farewell) = farewell {
                // Off the lane of collectives, so that its messages are not taken for the program's.
                let barrier = |tag| {
                    Call::barrier(Channel::tagged(
                        rank.clone(),
                        farewell.clone(),
                        Lane::Leaders,
                        tag,
                    ))
                };
                barrier(0).run().await?;
                if let Some(contexts) = contexts {
                    rank.refuse_leftover_messages(&contexts).await;
                }
                // A rank that went on could open a session, whose messages are not left over.
                barrier(1).run().await?;
            }
            Ok(Outcome::EMPTY)
        })
    }

    fn locate(&mut self) -> std::result::Result<Placement, Stop> {
        let (node, slot) = (&self.rank.node, self.rank.slot);
        // Distinct within a job, and all but surely between jobs.
        let job = derive_context(node.id().job().node(0).0, &[0]) >> 32;
        let domain = job + u64::from(node.first_rank + if node.shares_pages { 0 } else { slot });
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
        Err(Stop::Abort(code))
    }

    fn fail(&mut self, code: i32, message: List<u8>) -> std::result::Result<(), Stop> {
        let message =
            self.rank.read_text(message, MESSAGE_LIMIT).unwrap_or_else(|error| error.to_string());
        if self.last_error.as_ref().is_none_or(|error| !message.contains(&error.to_string())) {
            self.rank.observer.explained.set(self.rank.site());
        }
        Err(Stop::Fatal { code, message: message.replace(char::is_control, " ") })
    }

    fn time(&mut self) -> std::result::Result<f64, Stop> {
        let Rank { seams, observer, .. } = &*self.rank;
        let scheduled = observer.schedule.map(|schedule| schedule.now(&**seams, false));
        Ok(scheduled.map_or_else(|| seams.now(), |nanoseconds| nanoseconds as f64 / 1e9))
    }

    fn tick(&mut self) -> std::result::Result<f64, Stop> {
        Ok(self.rank.seams.tick())
    }

    fn processor_name(&mut self, into: u32, capacity: u32) -> Result<u32> {
        self.rank.write_text(into, capacity, &self.rank.node.name)
    }

    fn error_text(&mut self, class: i32, into: u32, capacity: u32) -> Result<u32> {
        let text =
            Class::text(class).ok_or_else(|| error!(Arg, "{class} is not an error class"))?;
        self.rank.write_text(into, capacity, text)
    }

    fn explain(&mut self, into: u32, capacity: u32) -> Result<u32> {
        self.rank.observer.explained.set(self.rank.site());
        let cause = self.last_error.as_ref().map(ToString::to_string).unwrap_or_default();
        self.rank.write_text(into, capacity, &cause)
    }
}
