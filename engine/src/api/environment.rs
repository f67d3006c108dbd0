use std::rc::Rc;

use crate::collective::{Call, Channel};
use crate::comm::{TAG_LIMIT, derive_context};
use crate::error::Result;
use crate::guest::List;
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
        self.requests.ensure_room()?;
        self.lifecycle.close(session)?;
        let pool = if session == 0 { None } else { self.pools.detach(session) };
        // While another session is open, its sends may be waiting for calls still to come.
        let last = !self.lifecycle.is_open();
        // On a communicator of its own, so that it cannot complete a program's unmatched barrier.
        let farewell = (session == 0)
            .then(|| Call::barrier(Channel::open(self.rank.clone(), Rc::new(self.world.aside()))));
        let rank = self.rank.clone();
        let purpose =
            Purpose::Joint(if session == 0 { "MPI_Finalize" } else { "MPI_Session_finalize" });
        self.spawn(abi::COMM_NULL, purpose, async move {
            if let Some(pool) = pool {
                pool.flush(&rank).await;
            }
            let drained = || (!last || rank.transport.borrow().is_drained()).then_some(());
            rank.traffic.until(&rank.ready, drained).await;
            if let Some(farewell) = farewell {
                farewell.run().await?;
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
        Err(Stop::Fatal { code, message: message.replace(char::is_control, " ") })
    }

    fn time(&mut self) -> std::result::Result<f64, Stop> {
        Ok(self.rank.seams.now())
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
        let cause = self.last_error.as_ref().map(ToString::to_string).unwrap_or_default();
        self.rank.write_text(into, capacity, &cause)
    }
}
