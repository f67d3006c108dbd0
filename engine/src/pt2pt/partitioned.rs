//! Partitioned communication.
//!
//! `MPI_Psend_init` sends its receiver a setup message, with a context of their own and the sizes of
//! the partitions. Setup messages match in order, as the standard wants of the two initialisations.
//! Each partition is then an ordinary message in that context, tagged with its number. So it leaves as
//! soon as it is ready, and the receiver takes it however its own partitions are cut.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::{Receive, Send};
use crate::budget::Charge;
use crate::buffer::{AnyBuffer, Buffer};
use crate::datatype::Signature;
use crate::endpoint::Senders;
use crate::error::Result;
use crate::guest::BUFFER_LIMIT;
use crate::rank::Rank;
use crate::tasks::Signal;
use crate::transport::{Envelope, Outcome, TransferId};
use crate::{DataModels, Slot, abi};

/// The most partitions in one request.
pub const PARTITION_LIMIT: i32 = 1 << 20;

/// What the setup message holds.
#[derive(Clone, Copy)]
struct Split {
    context: u64,
    partitions: u64,
    each: u64,
    /// The data model of the sender's `long`s, if it sends any.
    longs: DataModels,
}

impl Split {
    const BYTES: u64 = 32;

    fn encode(self) -> [[u8; 8]; 4] {
        [self.context, self.partitions, self.each, self.longs.bits()].map(u64::to_le_bytes)
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let [context, partitions, each, longs] =
            std::array::from_fn(|word| u64::from_le_bytes(bytes.as_chunks().0[word]));
        let valid = partitions <= PARTITION_LIMIT as u64 && each <= BUFFER_LIMIT;
        ensure!(valid, Intern, "the sender's partitions are not valid");
        Ok(Self { context, partitions, each, longs: DataModels::from_bits(longs) })
    }

    fn envelope(self, partition: usize) -> Envelope {
        Envelope { context: self.context, source: 0, tag: partition as i32 }
    }
}

/// One of the sender's partitions, in the present round.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Waiting,
    Active(TransferId),
    Done,
}

enum Role {
    /// `None` for `MPI_PROC_NULL`.
    Sender(Option<Slot>),
    Receiver {
        origin: Envelope,
        senders: Senders,
        longs: DataModels,
        setup: Buffer,
        setup_receive: Cell<Option<TransferId>>,
    },
}

pub struct Partitioned {
    rank: Rc<Rank>,
    role: Role,
    data: Buffer,
    partitions: u32,
    split: Cell<Option<Split>>,
    parts: RefCell<Vec<Part>>,
    /// How many of a sender's partitions are not ready yet, and the signal that none is left.
    unready: Cell<usize>,
    all_ready: Signal,
    _charge: Charge,
}

impl Partitioned {
    fn new(
        rank: &Rc<Rank>,
        role: Role,
        data: Buffer,
        partitions: u32,
        split: Option<Split>,
    ) -> Result<Rc<Self>> {
        let charge = rank.budget.charge_for::<Part>(partitions as usize)?;
        Ok(Rc::new(Self {
            rank: rank.clone(),
            role,
            data,
            partitions,
            split: Cell::new(split),
            parts: RefCell::default(),
            unready: Cell::new(0),
            all_ready: Signal::default(),
            _charge: charge,
        }))
    }

    pub fn sender(rank: &Rc<Rank>, send: Send, partitions: u32) -> Result<Rc<Self>> {
        let each = send.data.len().checked_div(partitions.into()).unwrap_or(0);
        let (context, longs) = (rank.fresh_context(), send.signature.longs());
        let split = Split { context, partitions: partitions.into(), each, longs };
        let sender = Self::new(rank, Role::Sender(send.to), send.data, partitions, Some(split))?;
        if let Some(to) = send.to {
            let setup = rank.buffer_of(split.encode().as_flattened())?;
            rank.detach(rank.send(to, send.envelope, &setup)?);
        }
        Ok(sender)
    }

    pub fn receiver(rank: &Rc<Rank>, receive: Receive, partitions: u32) -> Result<Rc<Self>> {
        let setup = rank.scratch(Split::BYTES)?;
        let Receive { envelope: origin, senders, into, expects } = receive;
        let listen = || rank.receive(origin, senders.clone(), setup.clone());
        let setup_receive = Cell::new((origin.source != abi::PROC_NULL).then(listen).transpose()?);
        let role = Role::Receiver { origin, senders, longs: expects.longs(), setup, setup_receive };
        Self::new(rank, role, into, partitions, None)
    }

    /// One round, from `MPI_Start` to completion.
    pub async fn round(self: Rc<Self>) -> Result<Outcome> {
        let mut outcome = match &self.role {
            Role::Sender(_) => {
                self.parts.borrow_mut().clear();
                self.parts.borrow_mut().resize(self.partitions as usize, Part::Waiting);
                self.unready.set(self.partitions as usize);
                let are_all_ready = || (self.unready.get() == 0).then_some(());
                self.all_ready.until(&self.rank.ready, are_all_ready).await;
                Outcome::EMPTY
            }
            Role::Receiver { origin, senders, longs, setup, setup_receive } => {
                if let Some(setup_receive) = setup_receive.take() {
                    let received = self.rank.wait(setup_receive).await;
                    received.error.map_or(Ok(()), Err)?;
                    self.split.set(Some(Split::decode(&setup.to_vec(&*self.rank.host))?));
                }
                let Some(split) = self.split.get() else {
                    return Ok(Outcome::FROM_PROC_NULL);
                };
                self.post_receives(split, senders)?;
                let error = split.longs.and(*longs).ensure_one_size().err();
                Outcome { source: origin.source, tag: origin.tag, error, ..Outcome::EMPTY }
            }
        };
        let parts = self.parts.borrow().len();
        // The last one usually ends last, so waiting for it first wakes this task only once.
        for index in (0..parts).rev() {
            let Part::Active(transfer) = self.parts.borrow()[index] else { continue };
            let simple = self.rank.transport.borrow_mut().take_simple(transfer, Signature::ANY);
            if let Some(moved) = simple {
                outcome.bytes += moved.status().bytes as u64;
            } else {
                let moved = self.rank.wait(transfer).await;
                outcome.bytes += moved.bytes;
                outcome.error = moved.error.or(outcome.error);
            }
            self.parts.borrow_mut()[index] = Part::Done;
        }
        Ok(outcome)
    }

    /// The bytes of one of the sender's partitions, as far as this side has room for them.
    #[inline(always)]
    fn part(&self, split: Split, index: usize) -> Buffer {
        let edge = |index: usize| (index as u64 * split.each).min(self.data.len());
        self.data.slice(edge(index), edge(index + 1) - edge(index))
    }

    /// `None` if the send is done already.
    #[inline(always)]
    fn send_part(&self, to: Slot, split: Split, index: usize) -> Result<Option<TransferId>> {
        let (rank, envelope) = (&*self.rank, split.envelope(index));
        if let Some(whole) = self.data.as_own(&rank.host)
            && rank.try_send(to, envelope, whole.block(index as u32, split.each as u32))
        {
            return Ok(None);
        }
        rank.send(to, envelope, &self.part(split, index))
    }

    fn post_receives(&self, split: Split, senders: &Senders) -> Result<()> {
        let mut parts = self.parts.borrow_mut();
        parts.clear();
        for index in 0..split.partitions as usize {
            let (envelope, into) = (split.envelope(index), self.part(split, index));
            parts.push(Part::Active(self.rank.receive(envelope, senders.clone(), into)?));
        }
        Ok(())
    }

    fn check_partition(&self, partition: i32) -> Result<usize> {
        let partitions = self.partitions;
        ensure!(
            (partition as u32) < partitions,
            Arg,
            "partition {partition} is not one of the request's {partitions}"
        );
        Ok(partition as usize)
    }

    /// Sends partitions of an active request.
    /// Returns the receiver, and how many bytes these partitions have.
    pub fn ready(&self, first: i32, last: i32) -> Result<(Option<Slot>, u64)> {
        let (Role::Sender(to), Some(split)) = (&self.role, self.split.get()) else {
            return Err(error!(Request, "the request is a partitioned receive, not a send"));
        };
        let range = self.check_partition(first)?..=self.check_partition(last)?;
        ensure!(first <= last, Arg, "the range of partitions from {first} to {last} is empty");
        let mut parts = self.parts.borrow_mut();
        if let Some(index) = range.clone().find(|&index| parts[index] != Part::Waiting) {
            return Err(error!(Request, "partition {index} has been marked ready already"));
        }
        for index in range {
            let sending = to.map(|to| self.send_part(to, split, index)).transpose()?;
            parts[index] = sending.flatten().map_or(Part::Done, Part::Active);
            self.unready.set(self.unready.get() - 1);
        }
        if self.unready.get() == 0 {
            self.all_ready.raise(&self.rank.ready);
        }
        Ok((*to, split.each * (last - first + 1) as u64))
    }

    /// Whether a partition holds its data. `running` says that a round is under way.
    pub fn arrived(&self, partition: i32, running: bool) -> Result<bool> {
        ensure!(
            matches!(self.role, Role::Receiver { .. }),
            Request,
            "the request is a partitioned send, not a receive"
        );
        let index = self.check_partition(partition)? as u64;
        let Some(split) = self.split.get().filter(|_| running) else {
            return Ok(!running);
        };
        let parts = self.parts.borrow();
        let each = self.data.len() / u64::from(self.partitions);
        let covering = if each == 0 || split.each == 0 {
            &parts[..]
        } else {
            let within = |part: u64| parts.len().min(part as usize);
            &parts[within(index * each / split.each)
                ..within(((index + 1) * each).div_ceil(split.each))]
        };
        let transport = self.rank.transport.borrow();
        Ok(covering
            .iter()
            .all(|part| !matches!(*part, Part::Active(transfer) if !transport.is_done(transfer))))
    }
}

impl Drop for Partitioned {
    fn drop(&mut self) {
        if let Role::Receiver { setup_receive, .. } = &self.role {
            self.rank.detach(setup_receive.take());
        }
    }
}
