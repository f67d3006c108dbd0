//! How the survivors of a failure get back in step: revocation, agreement and shrinking, as in
//! User-Level Failure Mitigation.
//!
//! Ranks tell each other of these by *notices*, which a task that lives as long as the rank answers.

mod agreement;

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use rmpi_wire::{decode, encode};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use self::agreement::{Agreements, Step};
use crate::Slot;
use crate::comm::Comm;
use crate::context::NOTICES;
use crate::endpoint::Failures;
use crate::error::Result;
use crate::rank::Rank;
use crate::transport::Envelope;

/// A rank keeps what it hears of so many communicators that it does not have, or not yet.
const MOST_UNKNOWN: usize = 1 << 12;

#[derive(Serialize, Deserialize)]
enum Notice {
    Revoke,
    /// Of the communicator's agreement with this number.
    Agreement(u64, Step),
}

/// What a rank knows of one communicator. It outlives that, since others may still ask.
#[derive(Default)]
struct Record {
    comm: RefCell<Weak<Comm>>,
    /// Who has said that it is revoked, until this rank has passed that on.
    revoked_by: Cell<Option<Slot>>,
    agreements: RefCell<Agreements>,
}

pub struct Recovery {
    rank: Rc<Rank>,
    /// By context.
    records: RefCell<FxHashMap<u64, Rc<Record>>>,
    registered: Cell<usize>,
}

impl Recovery {
    pub fn new(rank: Rc<Rank>) -> Rc<Self> {
        Rc::new(Self { rank, records: RefCell::default(), registered: Cell::new(0) })
    }

    fn failures(&self) -> &Failures {
        self.rank.failures.as_ref().expect("the job survives failures")
    }

    fn record(&self, context: u64) -> Rc<Record> {
        self.records.borrow_mut().entry(context).or_default().clone()
    }

    /// Every communicator that the program gets is registered.
    pub fn register(&self, comm: &Rc<Comm>) {
        self.registered.update(|count| count + 1);
        let record = self.record(comm.context);
        record.comm.replace(Rc::downgrade(comm));
        self.repeat_revocation(&record);
    }

    /// The program has freed it. Only the record of an agreement is of any further use.
    pub fn forget(&self, comm: &Comm) {
        if self.record(comm.context).agreements.borrow().is_unused() {
            self.records.borrow_mut().remove(&comm.context);
            self.registered.update(|count| count - 1);
        }
    }

    fn send(&self, to: Slot, context: u64, notice: &Notice) {
        let (rank, bytes) = (&*self.rank, encode(&(context, notice), Vec::new()));
        let envelope = Envelope { context: NOTICES, source: 0, tag: 0 };
        // A peer that has failed or ended needs no notice.
        let sent = rank.buffer_of(&bytes).and_then(|data| rank.send(to, envelope, &data));
        rank.detach(sent.unwrap_or_default());
    }

    /// Revokes a communicator, here at once and on the other members when they next call MPI.
    pub fn revoke(&self, comm: &Comm) {
        if self.note_revoked(comm.context) {
            self.tell_revoked(comm);
        }
    }

    fn note_revoked(&self, context: u64) -> bool {
        let is_news = self.failures().revoke(context);
        if is_news {
            self.rank.reconsider();
        }
        is_news
    }

    fn tell_revoked(&self, comm: &Comm) {
        let members = [&comm.group].into_iter().chain(&comm.remote).flat_map(|it| it.members());
        for member in members.filter(|&member| member != self.rank.process()) {
            self.send(self.rank.slot_of(member), comm.context, &Notice::Revoke);
        }
    }

    /// A revoker that has failed may not have reached all members, so those that it has reached take over.
    fn repeat_revocation(&self, record: &Record) {
        let has_failed = |revoker| self.rank.ensure_alive(revoker).is_err();
        if let Some(comm) = record.comm.borrow().upgrade()
            && record.revoked_by.get().is_some_and(has_failed)
        {
            record.revoked_by.set(None);
            self.tell_revoked(&comm);
        }
    }

    /// Handles the notices that have come. True if there were any.
    fn take_notices(&self) -> bool {
        let mut has_any = false;
        while let Some((from, bytes)) = { self.rank.transport.borrow_mut().take_notice() } {
            has_any = true;
            // Another job may send anything.
            let Ok(((context, notice), _)) = decode::<(u64, Notice)>(&bytes) else { continue };
            let is_full = self.records.borrow().len() >= self.registered.get() + MOST_UNKNOWN;
            if is_full && !self.records.borrow().contains_key(&context) {
                continue;
            }
            match notice {
                Notice::Revoke if self.note_revoked(context) => {
                    self.record(context).revoked_by.set(Some(from));
                    self.repeat_revocation(&self.record(context));
                }
                Notice::Revoke => {}
                Notice::Agreement(number, step) => self.take_step(from, context, number, step),
            }
        }
        has_any
    }

    /// The task that answers notices. It never ends.
    pub async fn serve(self: Rc<Self>) -> Result<()> {
        let (rank, mut failures) = (&*self.rank, 0);
        let serve = || {
            if self.take_notices() {
                rank.traffic.raise(&rank.ready);
            }
            if std::mem::replace(&mut failures, self.failures().count()) != failures {
                self.records.borrow().values().for_each(|record| self.repeat_revocation(record));
            }
            None
        };
        rank.traffic.until(&rank.ready, serve).await
    }
}
