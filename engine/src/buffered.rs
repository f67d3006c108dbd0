//! Buffered sends. The copy lives in the engine; the attached buffer only bounds its size, so no
//! room is lost to fragments or headers.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::Slot;
use crate::abi::BUFFER_AUTOMATIC;
use crate::error::Result;
use crate::rank::{Pending, Rank};
use crate::request::{Outcome, Send};
use crate::tasks::{Signal, Tasks};
use crate::transport::{Delivery, TransferId};
use crate::wit::Attachment;

/// One attached buffer.
pub struct Pool {
    pub attachment: Attachment,
    used: Cell<u64>,
    /// The numbers of the sends that have not left, and the next one's.
    waiting: RefCell<BTreeSet<u64>>,
    sends: Cell<u64>,
    left: Signal,
}

impl Pool {
    pub fn has_room(&self, bytes: u64) -> bool {
        self.attachment.address == BUFFER_AUTOMATIC
            || self.used.get() + bytes <= self.attachment.size as u64
    }

    pub fn send(
        self: &Rc<Self>,
        rank: &Rc<Rank>,
        tasks: &mut Tasks,
        to: Slot,
        send: &Send,
        delivery: Delivery,
    ) -> Result<Option<TransferId>> {
        let bytes = send.data.len();
        ensure!(
            self.has_room(bytes),
            Buffer,
            "a buffered send of {bytes} bytes does not fit the attached {} bytes, {} of which are in use",
            self.attachment.size,
            self.used.get()
        );
        let copy = rank.copy_of(&send.data)?;
        let sending = rank.transport.borrow_mut().send(rank, to, send.label, &copy, delivery)?;
        if sending.is_none() {
            return Ok(None);
        }
        let number = self.sends.replace(self.sends.get() + 1);
        self.used.set(self.used.get() + bytes);
        self.waiting.borrow_mut().insert(number);
        let (pool, owner) = (self.clone(), rank.clone());
        let task = tasks.spawn(&rank.ready, async move {
            let outcome = Pending::new(&owner, Ok(sending)).outcome().await;
            pool.used.set(pool.used.get() - bytes);
            pool.waiting.borrow_mut().remove(&number);
            pool.left.raise(&owner.ready);
            Ok(outcome)
        });
        tasks.detach(task);
        Ok(sending)
    }

    /// Waits until the sends buffered before the first poll have left.
    pub async fn flush(&self, rank: &Rank) -> Outcome {
        let sends = self.sends.get();
        let flushed = || self.waiting.borrow().first().is_none_or(|&oldest| oldest >= sends);
        self.left.until(&rank.ready, || flushed().then_some(Outcome::EMPTY)).await
    }
}

/// The attached buffers, by owner: 0 for the process, else a communicator or a session.
#[derive(Default)]
pub struct Pools(FxHashMap<u32, Rc<Pool>>);

impl Pools {
    pub fn attach(&mut self, owner: u32, attachment: Attachment) -> Result<()> {
        ensure!(!self.0.contains_key(&owner), Buffer, "a buffer is attached already");
        let (used, waiting, sends, left) = Default::default();
        self.0.insert(owner, Rc::new(Pool { attachment, used, waiting, sends, left }));
        Ok(())
    }

    pub fn get(&self, owner: u32) -> Option<Rc<Pool>> {
        self.0.get(&owner).cloned()
    }

    pub fn detach(&mut self, owner: u32) -> Option<Rc<Pool>> {
        self.0.remove(&owner)
    }

    pub fn serving(&self, send: &Send) -> Result<Rc<Pool>> {
        let pool = [send.comm, send.session, 0].into_iter().find_map(|owner| self.get(owner));
        pool.ok_or_else(|| {
            error!(Buffer, "a buffered send needs a buffer; call MPI_Buffer_attach first")
        })
    }
}
