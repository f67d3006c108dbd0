//! Partitioned communication.
//!
//! When a sender is made, it tells its receiver a context of their own and how it cuts the data.
//! Those greetings match in order, as the standard wants of the two initialisations. Each
//! partition is then an ordinary message in that context, tagged with its number, so it leaves
//! when it is ready and the receiver takes it wherever its own partitions lie.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::budget::Charge;
use crate::buffer::Buffer;
use crate::error::Result;
use crate::far::Senders;
use crate::guest::BUFFER_LIMIT;
use crate::rank::{Pending, Rank};
use crate::request::{Outcome, Receive, Send};
use crate::tasks::Signal;
use crate::transport::{Delivery, Label, TransferId};
use crate::{Slot, abi};

/// The most partitions in one request.
pub const PARTITION_LIMIT: i32 = 1 << 20;

/// What the sender tells its receiver.
#[derive(Clone, Copy)]
struct Cut {
    context: u64,
    partitions: u64,
    each: u64,
}

impl Cut {
    const BYTES: u64 = 24;

    fn encode(self) -> [[u8; 8]; 3] {
        [self.context, self.partitions, self.each].map(u64::to_le_bytes)
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let [context, partitions, each] =
            std::array::from_fn(|word| u64::from_le_bytes(bytes.as_chunks().0[word]));
        let valid = partitions <= PARTITION_LIMIT as u64 && each <= BUFFER_LIMIT;
        ensure!(valid, Intern, "the sender's partitions are not valid");
        Ok(Self { context, partitions, each })
    }

    fn label(self, partition: usize) -> Label {
        Label { context: self.context, source: 0, tag: partition as i32 }
    }
}

/// One of the sender's partitions, in the present round.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Waiting,
    Moving(TransferId),
    Moved,
}

enum Role {
    /// `None` for `MPI_PROC_NULL`.
    Sender(Option<Slot>),
    Receiver {
        origin: Label,
        senders: Senders,
        greeting: Buffer,
        listening: Cell<Option<TransferId>>,
    },
}

pub struct Partitioned {
    rank: Rc<Rank>,
    role: Role,
    data: Buffer,
    partitions: u32,
    cut: Cell<Option<Cut>>,
    parts: RefCell<Vec<Part>>,
    readied: Signal,
    _charge: Charge,
}

impl Partitioned {
    fn new(
        rank: &Rc<Rank>,
        role: Role,
        data: Buffer,
        partitions: u32,
        cut: Option<Cut>,
    ) -> Result<Rc<Self>> {
        let charge = rank.budget.charge_for::<Part>(partitions as usize)?;
        let (rank, cut, parts, readied) =
            (rank.clone(), Cell::new(cut), RefCell::default(), Signal::default());
        Ok(Rc::new(Self { rank, role, data, partitions, cut, parts, readied, _charge: charge }))
    }

    pub fn sender(rank: &Rc<Rank>, send: Send, partitions: u32) -> Result<Rc<Self>> {
        let each = send.data.len().checked_div(partitions.into()).unwrap_or(0);
        let cut = Cut { context: rank.fresh_context(), partitions: partitions.into(), each };
        let sender = Self::new(rank, Role::Sender(send.to), send.data, partitions, Some(cut))?;
        if let Some(to) = send.to {
            let greeting = rank.buffer_of(cut.encode().as_flattened())?;
            let sending = rank.transport.borrow_mut().send(
                rank,
                to,
                send.label,
                &greeting,
                Delivery::STANDARD,
            )?;
            drop(Pending::new(rank, Ok(sending)));
        }
        Ok(sender)
    }

    pub fn receiver(rank: &Rc<Rank>, receive: Receive, partitions: u32) -> Result<Rc<Self>> {
        let greeting = rank.scratch(Cut::BYTES)?;
        let listen = || {
            rank.transport.borrow_mut().receive(
                rank,
                receive.label,
                receive.senders.clone(),
                greeting.clone(),
            )
        };
        let listening =
            Cell::new((receive.label.source != abi::PROC_NULL).then(listen).transpose()?);
        Self::new(
            rank,
            Role::Receiver { origin: receive.label, senders: receive.senders, greeting, listening },
            receive.into,
            partitions,
            None,
        )
    }

    /// One round, from `MPI_Start` to completion.
    pub async fn round(self: Rc<Self>) -> Result<Outcome> {
        let mut outcome = match &self.role {
            Role::Sender(_) => {
                self.parts.replace(vec![Part::Waiting; self.partitions as usize]);
                Outcome::EMPTY
            }
            Role::Receiver { origin, senders, greeting, listening } => {
                if let Some(listening) = listening.take() {
                    let greeted = Pending::new(&self.rank, Ok(Some(listening))).outcome().await;
                    greeted.error.map_or(Ok(()), Err)?;
                    self.cut.set(Some(Cut::decode(&greeting.to_vec(&*self.rank.seams))?));
                }
                let Some(cut) = self.cut.get() else { return Ok(Outcome::FROM_NOBODY) };
                self.post_receives(cut, senders)?;
                Outcome { source: origin.source, tag: origin.tag, ..Outcome::EMPTY }
            }
        };
        let parts = self.parts.borrow().len();
        for index in 0..parts {
            let started = || Some(self.parts.borrow()[index]).filter(|&part| part != Part::Waiting);
            if let Part::Moving(transfer) = self.readied.until(&self.rank.ready, started).await {
                let moved = Pending::new(&self.rank, Ok(Some(transfer))).outcome().await;
                self.parts.borrow_mut()[index] = Part::Moved;
                outcome.bytes += moved.bytes;
                outcome.error = outcome.error.or(moved.error);
            }
        }
        Ok(outcome)
    }

    /// The bytes of one of the sender's partitions, as far as this side has room for them.
    fn part(&self, cut: Cut, index: usize) -> Buffer {
        let edge = |index: usize| (index as u64 * cut.each).min(self.data.len());
        self.data.slice(edge(index), edge(index + 1) - edge(index))
    }

    fn post_receives(&self, cut: Cut, senders: &Senders) -> Result<()> {
        let mut transport = self.rank.transport.borrow_mut();
        let receive = |index| {
            transport
                .receive(&self.rank, cut.label(index), senders.clone(), self.part(cut, index))
                .map(Part::Moving)
        };
        self.parts.replace((0..cut.partitions as usize).map(receive).collect::<Result<_>>()?);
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
    pub fn ready(&self, first: i32, last: i32) -> Result<()> {
        let (Role::Sender(to), Some(cut)) = (&self.role, self.cut.get()) else {
            return Err(error!(Request, "the request is a partitioned receive, not a send"));
        };
        let range = self.check_partition(first)?..=self.check_partition(last)?;
        ensure!(first <= last, Arg, "the range of partitions from {first} to {last} is empty");
        let mut parts = self.parts.borrow_mut();
        if let Some(index) = range.clone().find(|&index| parts[index] != Part::Waiting) {
            return Err(error!(Request, "partition {index} has been marked ready already"));
        }
        self.readied.raise(&self.rank.ready);
        for index in range {
            let mut transport = self.rank.transport.borrow_mut();
            let send = |to| {
                transport.send(
                    &self.rank,
                    to,
                    cut.label(index),
                    &self.part(cut, index),
                    Delivery::STANDARD,
                )
            };
            parts[index] = to.map(send).transpose()?.flatten().map_or(Part::Moved, Part::Moving);
        }
        Ok(())
    }

    /// Whether a partition holds its data. `running` says that a round is under way.
    pub fn arrived(&self, partition: i32, running: bool) -> Result<bool> {
        ensure!(
            matches!(self.role, Role::Receiver { .. }),
            Request,
            "the request is a partitioned send, not a receive"
        );
        let index = self.check_partition(partition)? as u64;
        let Some(cut) = self.cut.get().filter(|_| running) else { return Ok(!running) };
        let parts = self.parts.borrow();
        let each = self.data.len() / u64::from(self.partitions);
        let covering = if each == 0 || cut.each == 0 {
            &parts[..]
        } else {
            let within = |part: u64| parts.len().min(part as usize);
            &parts[within(index * each / cut.each)..within(((index + 1) * each).div_ceil(cut.each))]
        };
        let transport = self.rank.transport.borrow();
        Ok(covering
            .iter()
            .all(|part| !matches!(*part, Part::Moving(transfer) if !transport.is_done(transfer))))
    }
}

impl Drop for Partitioned {
    fn drop(&mut self) {
        if let Role::Receiver { listening, .. } = &self.role {
            drop(Pending::new(&self.rank, Ok(listening.take())));
        }
    }
}
