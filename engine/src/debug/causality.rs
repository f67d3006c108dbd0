//! Tells under `--check` when two ranks' actions are certainly not ordered, without any clock in messages.
//!
//! A blocking collective of all ranks synchronises them under `--check`, and begins a *phase*. Within a
//! phase, one rank's action can come before another's only if the first rank *releases* afterwards, by
//! doing something that others can notice, and the second *acquires* before, by noticing something.
//! Every call that is not known to be local counts as both, so that no order is ever missed.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

#[derive(Default)]
struct Phase {
    number: u32,
    acquires: Cell<u64>,
    releases: Cell<u64>,
}

#[derive(Default)]
pub struct Causality {
    phase: RefCell<Rc<Phase>>,
    /// How many calls have both acquired and released, and whether the present one is among them.
    calls: Cell<u64>,
    is_counted: Cell<bool>,
    /// Whether a one-sided access has ever fetched data, which an unlock or a flush may acquire.
    has_fetched: Cell<bool>,
}

/// When a rank has done something.
#[derive(Clone)]
pub struct Moment {
    phase: Rc<Phase>,
    /// Whether it had acquired in that phase.
    pub follows_acquire: bool,
    releases: u64,
    /// [`Causality::calls`] at the time.
    pub calls: u64,
}

impl Moment {
    pub fn phase(&self) -> u32 {
        self.phase.number
    }

    /// Whether the rank has released later in the same phase.
    pub fn precedes_release(&self) -> bool {
        self.phase.releases.get() > self.releases
    }
}

fn is_local(import: &str) -> bool {
    ["environment_", "groups_", "datatypes_", "signals_", "tools_"]
        .iter()
        .any(|it| import.starts_with(it))
        || ["communicators_describe", "windows_lock", "windows_lock_all", "windows_group_of"]
            .contains(&import)
}

impl Causality {
    pub fn now(&self) -> Moment {
        let phase = self.phase.borrow().clone();
        let (follows_acquire, releases) = (phase.acquires.get() > 0, phase.releases.get());
        Moment { phase, follows_acquire, releases, calls: self.calls.get() }
    }

    /// How many calls before the present one may have ordered this rank with another. Within an epoch
    /// of a fence, one-sided accesses order nothing.
    pub fn earlier_calls(&self) -> u64 {
        self.calls.get() - u64::from(self.is_counted.get())
    }

    pub fn acquire(&self) {
        self.phase.borrow().acquires.update(|it| it + 1);
    }

    pub fn release(&self) {
        self.phase.borrow().releases.update(|it| it + 1);
    }

    pub(super) fn observe(&self, import: &str, is_new_call: bool) {
        self.is_counted.update(|was| was && !is_new_call);
        match import {
            "windows_put" => self.release(),
            "windows_get" => self.has_fetched.set(true),
            "windows_accumulate" | "windows_compare_and_swap" => {
                self.release();
                self.has_fetched.set(true);
            }
            "windows_unlock" | "windows_unlock_all" | "windows_flush"
                if !self.has_fetched.get() =>
            {
                // Its wait for the accesses learns nothing either.
                self.calls.update(|it| it + u64::from(!self.is_counted.replace(true)));
            }
            _ if is_local(import) || self.is_counted.replace(true) => {}
            _ => {
                self.calls.update(|it| it + 1);
                self.acquire();
                self.release();
            }
        }
    }

    /// The present call synchronises all ranks, so it orders nothing within a phase.
    pub fn begin_phase(&self) {
        let number = self.phase.borrow().number.wrapping_add(1);
        let ended = self.phase.replace(Rc::new(Phase { number, ..Phase::default() }));
        ended.releases.update(|it| it.saturating_sub(self.is_counted.get().into()));
    }
}
