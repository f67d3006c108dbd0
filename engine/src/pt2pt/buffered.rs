//! Buffered sends. The copy lives in the engine; the attached buffer only bounds its size, so no
//! room is lost to fragments or headers.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Send;
use crate::Slot;
use crate::abi::BUFFER_AUTOMATIC;
use crate::error::Result;
use crate::rank::Rank;
use crate::tasks::Signal;
use crate::transport::{SendOptions, TransferId};
use crate::wit::Attachment;

/// One attached buffer.
pub struct AttachedBuffer {
    pub attachment: Attachment,
    used: Cell<u64>,
    /// The numbers of the sends that have not left, and the next one's.
    waiting: RefCell<BTreeSet<u64>>,
    sends: Cell<u64>,
    left: Signal,
}

impl AttachedBuffer {
    pub fn has_room(&self, bytes: u64) -> bool {
        self.attachment.address == BUFFER_AUTOMATIC
            || self.used.get() + bytes <= self.attachment.size as u64
    }

    /// Sends a copy of the data. Unless it has left already, this gives its transfer, and a future
    /// that the caller must run as a task, which frees the room once the copy has left.
    pub fn send(
        self: &Rc<Self>,
        rank: &Rc<Rank>,
        to: Slot,
        send: &Send,
        options: SendOptions,
    ) -> Result<Option<(TransferId, impl Future<Output = Result<()>> + use<>)>> {
        let bytes = send.data.len();
        ensure!(
            self.has_room(bytes),
            Buffer,
            "a buffered send of {bytes} bytes does not fit the attached {} bytes, {} of which are in use",
            self.attachment.size,
            self.used.get()
        );
        let copy = rank.copy_of(&send.data)?;
        let sending = rank.transport.borrow_mut().send(rank, to, send.envelope, &copy, options)?;
        let Some(transfer) = sending else { return Ok(None) };
        let number = self.sends.replace(self.sends.get() + 1);
        self.used.set(self.used.get() + bytes);
        self.waiting.borrow_mut().insert(number);
        let (attached, owner) = (self.clone(), rank.clone());
        let free_room = async move {
            owner.wait(sending).await;
            attached.used.set(attached.used.get() - bytes);
            attached.waiting.borrow_mut().remove(&number);
            attached.left.raise(&owner.ready);
            Ok(())
        };
        Ok(Some((transfer, free_room)))
    }

    /// Waits until the messages that were buffered when this is first polled have left.
    pub async fn flush(&self, rank: &Rank) {
        let sends = self.sends.get();
        let flushed = || self.waiting.borrow().first().is_none_or(|&oldest| oldest >= sends);
        self.left.until(&rank.ready, || flushed().then_some(())).await
    }
}

/// The attached buffers, by owner: 0 for the process, else a communicator or a session.
#[derive(Default)]
pub struct AttachedBuffers(FxHashMap<u32, Rc<AttachedBuffer>>);

impl AttachedBuffers {
    pub fn attach(&mut self, owner: u32, attachment: Attachment) -> Result<()> {
        ensure!(!self.0.contains_key(&owner), Buffer, "a buffer is attached already");
        let (used, waiting, sends, left) = Default::default();
        self.0.insert(owner, Rc::new(AttachedBuffer { attachment, used, waiting, sends, left }));
        Ok(())
    }

    pub fn get(&self, owner: u32) -> Option<Rc<AttachedBuffer>> {
        self.0.get(&owner).cloned()
    }

    pub fn detach(&mut self, owner: u32) -> Option<Rc<AttachedBuffer>> {
        self.0.remove(&owner)
    }

    pub fn serving(&self, send: &Send) -> Result<Rc<AttachedBuffer>> {
        let attached = [send.comm, send.session, 0].into_iter().find_map(|owner| self.get(owner));
        attached.ok_or_else(|| {
            error!(Buffer, "a buffered send needs a buffer; call MPI_Buffer_attach first")
        })
    }
}
