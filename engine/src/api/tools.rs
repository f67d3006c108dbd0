//! The interface `tools`: the settings and counts that `MPI_T` shows.

use crate::Engine;
use crate::error::Result;
use crate::wit::{Control, Measure, Tools};

/// What a control variable stands for.
enum Setting {
    EagerLimit,
    UnexpectedLimit,
    /// Of the collective module with this name.
    Priority(&'static str),
}

impl From<Control> for Setting {
    fn from(variable: Control) -> Self {
        match variable {
            Control::EagerLimit => Self::EagerLimit,
            Control::UnexpectedLimit => Self::UnexpectedLimit,
            Control::BasicPriority => Self::Priority("basic"),
            Control::SharedPriority => Self::Priority("shared"),
            Control::TunedPriority => Self::Priority("tuned"),
            Control::HierarchicalPriority => Self::Priority("hierarchical"),
        }
    }
}

impl Tools for Engine {
    fn read_control(&mut self, variable: Control, comm: u32) -> Result<i64> {
        let transport = || self.rank.transport.borrow();
        Ok(match variable.into() {
            Setting::EagerLimit => transport().eager_limit.map_or(-1, |limit| limit as i64),
            Setting::UnexpectedLimit => transport().credit() as i64,
            Setting::Priority(module) => self.collectives.priority(self.comm(comm)?, module).into(),
        })
    }

    fn write_control(&mut self, variable: Control, comm: u32, value: i64) -> Result<()> {
        let transport = || self.rank.transport.borrow_mut();
        let out_of_range = |_| error!(Arg, "the variable cannot be {value}");
        match variable.into() {
            Setting::EagerLimit => {
                let limit = (value != -1).then(|| value.try_into().map_err(out_of_range));
                transport().set_eager_limit(limit.transpose()?)
            }
            Setting::UnexpectedLimit => {
                transport().set_credit(&self.rank, value.try_into().map_err(out_of_range)?)
            }
            Setting::Priority(module) => {
                let priority = value.try_into().map_err(out_of_range)?;
                self.collectives.set_priority(self.comm(comm)?, module, priority);
                Ok(())
            }
        }
    }

    fn read_measure(&mut self, variable: Measure) -> Result<i64> {
        let counts = self.rank.transport.borrow().counts();
        let count = match variable {
            Measure::PostedReceives => counts.posted + self.unposted_receives.len() as u64,
            Measure::UnexpectedMessages => counts.unexpected,
            Measure::UnexpectedBytes => counts.unexpected_bytes,
            Measure::UnexpectedArrivals => counts.unexpected_arrivals,
            Measure::EagerSends => counts.eager.messages,
            Measure::EagerBytes => counts.eager.bytes,
            Measure::RendezvousSends => counts.rendezvous.messages,
            Measure::RendezvousBytes => counts.rendezvous.bytes,
        };
        Ok(count as i64)
    }
}
