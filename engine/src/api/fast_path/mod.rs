//! The fast path: what the calls that programs repeat the most try first.
//!
//! An *attempt* is a method named `try_*` in this folder, and is only ever called through `attempt!`.
//! All attempts keep the same contract:
//!
//! - It takes only the usual case: named datatypes without gaps, peers on this node, nothing observed.
//! - It either does just what the general path would, or *declines*: it gives `None`, having done
//!   nothing that the program could notice. The caller then takes the general path.
//! - It checks its arguments with the general path's own functions, and declines where one fails. So a
//!   rule stands once, and only the general path reports a bad argument.
//!
//! What an attempt saves is the state that the general path builds: a transfer, a task or a request.
//! `tests/fast_path.rs` runs random programs with the attempts and without, and compares all results.

/// Calls an attempt, unless the hooks of `--check`, `--seed` or a trace need to see every step.
macro_rules! attempt {
    ($engine:ident.$attempt:ident($($argument:expr),* $(,)?)) => {
        if $engine.has_fast_path() {
            let result = $engine.$attempt($($argument),*);
            #[cfg(test)]
            $engine.fast_path_log.attempts.insert((stringify!($attempt), result.is_some()));
            result
        } else {
            None
        }
    };
}

mod collectives;
mod imports;
mod messages;
mod requests;
mod unposted;
mod windows;

pub use unposted::UnpostedReceive;

use crate::{Engine, Stop};

/// What an attempt that may block gives once it has taken a call: the call is done, or the rank must
/// park and then try again.
type Blocking = Result<(), Stop>;

/// Lets a test turn the fast path off, and see which attempts have taken a call and which declined.
#[cfg(test)]
#[derive(Default)]
pub struct Log {
    pub is_off: bool,
    pub attempts: std::collections::BTreeSet<(&'static str, bool)>,
}

impl Engine {
    #[inline(always)]
    pub(super) fn has_fast_path(&self) -> bool {
        #[cfg(test)]
        if self.fast_path_log.is_off {
            return false;
        }
        !self.observer.is_active()
    }

    /// Only the general wait returns for a signal, and lets another thread see when it is over.
    #[inline(always)]
    fn may_park_in_attempt(&self) -> bool {
        self.threads.is_none() && !self.is_interrupted()
    }
}
