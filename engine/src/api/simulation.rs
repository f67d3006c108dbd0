//! The interface `simulation`, by which a metered module keeps in step with modelled time.

use crate::arena::control;
use crate::endpoint::Endpoint;
use crate::simulation::Simulator;
use crate::{Class, Engine, Stop, wit};

fn simulator_of(rank: &Endpoint) -> Result<Simulator<'_>, Stop> {
    rank.simulator().ok_or_else(|| Stop::Fatal {
        code: Class::Other as i32,
        message: "it counts modelled time, but the job is not simulated".into(),
    })
}

impl wit::Simulation for Engine {
    fn compute(&mut self, ticks: u64) -> Result<(), Stop> {
        simulator_of(&self.rank).map(|simulator| simulator.note_code(self.rank.slot, ticks))
    }

    fn synchronize(&mut self, ticks: u64, may_run_ahead: bool) -> Result<(), Stop> {
        let rank = self.rank.clone();
        let (slot, simulator) = (rank.slot, simulator_of(&rank)?);
        let catch_up = |start| {
            simulator.note_code(slot, ticks);
            simulator.catch_up(slot, start)
        };
        if let Some(threads) = &mut self.threads {
            return threads.await_core(rank.node.cores_per_rank, simulator.now(), catch_up);
        }
        let due = self.computes_until.unwrap_or_else(|| catch_up(simulator.now()));
        if self.computes_until.is_none() && may_run_ahead && simulator.run_ahead(slot, due) {
            return Ok(());
        }
        self.computes_until = Some(due);
        // The rank gets the turn early when something arrives for it, so that its operations go on
        // while it computes.
        while self.has_work() {
            if simulator.now() >= due {
                self.computes_until = None;
                self.set_control(control::THREAD_DUE, 0);
                return Ok(());
            }
            self.progress();
            self.set_control(control::THREAD_DUE, due);
            self.observer.pass_turn();
        }
        Err(Stop::Park)
    }
}
