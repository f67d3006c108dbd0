//! The part of an engine that its tasks share.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;

use slab::Slab;

use crate::budget::Budget;
use crate::buffer::Buffer;
use crate::debug::Observer;
use crate::error::Result;
use crate::far::{Far, Senders};
use crate::heap::Heap;
use crate::host::Host;
use crate::node::{ArenaMap, Process, Section};
use crate::op::Applications;
use crate::request::Outcome;
use crate::tasks::{Ready, Signal, TaskId};
use crate::transport::{Delivery, Label, Mailbox, TransferId, Transport};
use crate::{Arena, Node, Platform, Settings, Sleep, Slot, sleep};

/// What the engine may allocate for a rank by default: as much as the guest itself can have.
const MEMORY_LIMIT: u64 = 4 << 30;

/// A task that waits for an arena word to differ from a value.
struct Watch {
    word: u64,
    value: u64,
    task: TaskId,
    /// Whose crowd the word's writer wakes, if it does not wake this rank by name.
    crowd: Option<Slot>,
}

pub struct Rank {
    pub seams: Host,
    pub node: Node,
    pub slot: Slot,
    pub map: ArenaMap,
    pub settings: Settings,
    pub budget: Rc<Budget>,
    pub transport: RefCell<Transport>,
    pub heap: RefCell<Heap>,
    pub applications: Applications,
    /// Which of the rank's window entries are in use.
    pub entries: RefCell<Slab<()>>,
    pub far: Far,
    pub(crate) observer: Observer,
    pub ready: Ready,
    /// Raised whenever a packet has come or gone.
    pub traffic: Signal,
    watches: RefCell<Vec<Watch>>,
    /// The word that ends the brief call which the rank is in.
    pub meeting: Cell<Option<Sleep>>,
    /// The guest's memory has at least this size, since it never shrinks.
    pub known_size: Cell<u64>,
    /// Set while a task starts whose caller has nothing to do but wait for it.
    pub may_spin: Cell<bool>,
}

impl Rank {
    pub fn new(seams: Box<dyn Platform>, node: Node, slot: Slot, settings: Settings) -> Self {
        let map = ArenaMap::new(node.ranks);
        let memory_limit = settings.memory_limit.unwrap_or(MEMORY_LIMIT);
        Self {
            observer: Observer::new(settings.debugging, &node),
            seams: Host::new(seams, slot),
            node,
            slot,
            map,
            settings,
            budget: Budget::new(memory_limit),
            transport: RefCell::new(Transport::new(memory_limit)),
            heap: RefCell::new(Heap::new(map.find(Section::Heap, slot))),
            applications: Applications::default(),
            entries: RefCell::default(),
            far: Far::default(),
            ready: Ready::default(),
            traffic: Signal::default(),
            watches: RefCell::default(),
            meeting: Cell::new(None),
            known_size: Cell::new(0),
            may_spin: Cell::new(false),
        }
    }

    pub fn process(&self) -> Process {
        self.node.process(self.slot)
    }

    /// A context that no other call gives, and from which a connected job learns no other.
    pub fn fresh_context(&self) -> u64 {
        self.seams.random() & !3
    }

    #[inline]
    pub fn mailbox(&self, owner: Slot) -> Mailbox<'_> {
        Mailbox { seams: &self.seams, map: &self.map, owner }
    }

    #[inline]
    pub fn wake(&self, peer: Slot) {
        sleep::wake(&self.seams, &self.map, peer);
    }

    pub fn scratch(&self, len: u64) -> Result<Buffer> {
        Buffer::zeroed(&self.budget, len)
    }

    pub fn copy_of(&self, data: &Buffer) -> Result<Buffer> {
        let copy = self.scratch(data.len())?;
        copy.copy_from(&*self.seams, data);
        Ok(copy)
    }

    pub fn buffer_of(&self, bytes: &[u8]) -> Result<Buffer> {
        let buffer = self.scratch(bytes.len() as u64)?;
        buffer.write(&*self.seams, 0, bytes);
        Ok(buffer)
    }

    /// Waits until an arena word differs from `value`. Its writer must wake this rank, or the
    /// `crowd` of that rank.
    #[inline]
    pub fn changed(&self, word: u64, value: u64, crowd: Option<Slot>) -> impl Future<Output = u64> {
        poll_fn(move |_| match self.seams.load(word) {
            now if now != value => Poll::Ready(now),
            _ => {
                self.watches.borrow_mut().push(Watch {
                    word,
                    value,
                    task: self.ready.current(),
                    crowd,
                });
                Poll::Pending
            }
        })
    }

    #[inline]
    pub fn wake_words(&self) -> Option<[Sleep; 2]> {
        let mail = self.transport.borrow().sign_of_mail(self)?;
        match (&self.watches.borrow()[..], self.meeting.get()) {
            ([], meeting) => Some([meeting.unwrap_or(mail), mail]),
            (&[Watch { word, value, .. }], None) => Some([Sleep { word, value }, mail]),
            _ => None,
        }
    }

    /// Whether only a packet can give the rank something to do.
    #[inline]
    pub fn awaits_only_mail(&self) -> bool {
        self.ready.is_empty()
            && self.watches.borrow().is_empty()
            && self.meeting.get().is_none()
            && self.applications.scratch_needed().is_none()
    }

    /// Tells peers that the rank sleeps. `None` if it has news after all.
    pub fn fall_asleep(&self) -> Option<Sleep> {
        sleep::begin(&self.seams, &self.map, self.slot, || {
            self.join_crowds();
            self.has_work()
        })
    }

    /// Asks for the wake-ups that a sleep needs.
    fn join_crowds(&self) {
        let (transport, watches) = (self.transport.borrow(), self.watches.borrow());
        for owner in transport.full_peers().chain(watches.iter().filter_map(|watch| watch.crowd)) {
            sleep::join_crowd(&*self.seams, &self.map, owner, self.slot);
        }
    }

    #[inline(always)]
    pub fn meeting_has_ended(&self) -> bool {
        self.meeting.get().is_some_and(|end| self.seams.load(end.word) != end.value)
    }

    #[inline]
    pub fn has_work(&self) -> bool {
        self.meeting_has_ended()
            || self.transport.borrow().has_work(self)
            || self.watches.borrow().iter().any(|watch| self.seams.load(watch.word) != watch.value)
            || !self.ready.is_empty()
    }

    /// Takes in the packets, and wakes the tasks that they concern.
    #[inline(always)]
    pub fn take_mail(&self) {
        if self.transport.borrow().has_work(self) {
            self.handle_mail();
        }
    }

    /// Wakes the tasks whose words have changed.
    #[inline(always)]
    pub fn check_watches(&self) {
        if !self.watches.borrow().is_empty() {
            self.end_watches();
        }
    }

    #[inline(never)]
    fn handle_mail(&self) {
        if self.transport.borrow_mut().progress(self) {
            while let Some(note) = { self.transport.borrow_mut().take_note() } {
                self.hear(&note);
            }
            self.traffic.raise(&self.ready);
        }
    }

    #[inline(never)]
    fn end_watches(&self) {
        self.watches.borrow_mut().retain(|watch| {
            let unchanged = self.seams.load(watch.word) == watch.value;
            if !unchanged {
                self.ready.wake(watch.task);
            }
            unchanged
        });
    }

    pub fn send(&self, to: Slot, label: Label, data: &Buffer) -> Pending<'_> {
        Pending::new(
            self,
            self.transport.borrow_mut().send(self, to, label, data, Delivery::STANDARD),
        )
    }

    pub fn receive(&self, pattern: Label, senders: Senders, into: Buffer) -> Pending<'_> {
        Pending::new(
            self,
            self.transport.borrow_mut().receive(self, pattern, senders, into).map(Some),
        )
    }
}

/// A transfer that a task has started. It goes on unobserved if this is dropped.
#[must_use]
pub struct Pending<'a> {
    rank: &'a Rank,
    transfer: Result<Option<TransferId>>,
}

impl<'a> Pending<'a> {
    pub fn new(rank: &'a Rank, transfer: Result<Option<TransferId>>) -> Self {
        Self { rank, transfer }
    }

    pub async fn outcome(mut self) -> Outcome {
        let id = match &self.transfer {
            Ok(Some(id)) => *id,
            Ok(None) => return Outcome::EMPTY,
            Err(error) => return Outcome::failed(error.clone()),
        };
        poll_fn(|_| {
            let mut transport = self.rank.transport.borrow_mut();
            if transport.is_done(id) {
                self.transfer = Ok(None);
                return Poll::Ready(transport.take(id));
            }
            transport.wake_when_done(id, self.rank.ready.current());
            Poll::Pending
        })
        .await
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if let Ok(Some(id)) = self.transfer {
            self.rank.transport.borrow_mut().detach(id);
        }
    }
}
