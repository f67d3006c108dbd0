//! Windows: memory that other ranks read and write while its owner computes.
//!
//! The owner registers the memory in an entry of the arena. An origin on the same node
//! checks each access against that entry and carries it out itself, at once. Any other origin
//! sends it to the agent of the owner's node, which does the same.

mod action;
mod aim;
mod entry;
mod epochs;
mod regions;
mod remote;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

pub use action::{Action, SWAP_BYTES};
pub use aim::{Aim, Shape};
use entry::ENTRIES;
pub use entry::Entry;
pub use epochs::{Epochs, Hold};
use remote::Batch;
pub use remote::{Keeper, Wish};

use crate::budget::Charge;
use crate::buffer::Buffer;
use crate::collective::{Call, Channel};
use crate::comm::{Comm, derive_context};
use crate::datatype::TypeMap;
use crate::debug::Audit;
use crate::error::Result;
use crate::rank::Rank;
use crate::tasks::{Signal, Turnstile};
use crate::wit::Flavor;
use crate::{Arena, Error, Slot};

/// Beyond so many ranks, one word that all write to is slower than a barrier.
const COUNTING_RANKS: u32 = 8;

/// Checked bytes of the rank's memory.
#[derive(Clone, Copy)]
pub struct Range {
    pub address: u32,
    pub len: u32,
}

/// A checked one-sided operation. The target's items are `len` bytes of data, or more.
pub struct Access<'a> {
    pub action: Action,
    /// What the origin gives, and where it wants the target's data; either may be empty.
    pub operand: Buffer,
    pub result: Buffer,
    pub len: u64,
    pub displacement: i64,
    pub map: &'a TypeMap,
    pub count: u64,
}

pub struct Window {
    pub rank: Rc<Rank>,
    /// Its own copy, for its synchronisation.
    pub comm: Rc<Comm>,
    pub flavor: Flavor,
    pub epochs: RefCell<Epochs>,
    pub audit: Audit,
    /// Whether this rank has put or got data since its last memory barrier. An update is one itself.
    pub unfenced: Cell<bool>,
    aim: RefCell<Option<Aim>>,
    /// The member that was last looked up, with its address.
    recent: Cell<(u32, (Slot, u32))>,
    index: u32,
    on_one_node: bool,
    /// Every member's entry, once all have one.
    indices: OnceCell<Vec<u16>>,
    /// The length above the unit of each member's memory, if some are on other nodes.
    extents: OnceCell<Vec<u64>>,
    shared: Cell<Option<Range>>,
    /// Accesses to other nodes: their order, their number, and the first failure.
    order: Turnstile,
    unfinished: Cell<usize>,
    finished: Signal,
    failure: Cell<Option<Error>>,
    /// The short accesses to other nodes that have not left, and that more may join.
    open_batch: RefCell<Option<Rc<RefCell<Batch>>>>,
    _charge: Charge,
}

impl Window {
    pub fn new(
        rank: &Rc<Rank>,
        parent: &Comm,
        flavor: Flavor,
        memory: Range,
        unit: u32,
    ) -> Result<Rc<Self>> {
        let on_one_node = parent.group.is_on_one_node();
        let charge =
            rank.budget.charge(u64::from(parent.size()) * if on_one_node { 2 } else { 10 })?;
        let mut entries = rank.entries.borrow_mut();
        ensure!(
            entries.len() < ENTRIES as usize,
            NoMem,
            "a rank may have {ENTRIES} windows; free some"
        );
        let (epochs, indices, shared, order, unfinished, finished, failure) = Default::default();
        let window = Self {
            rank: rank.clone(),
            comm: Rc::new(parent.duplicate()),
            flavor,
            epochs,
            audit: Audit::default(),
            on_one_node,
            index: entries.insert(()) as u32,
            indices,
            extents: OnceCell::new(),
            unfenced: Cell::new(false),
            aim: RefCell::new(None),
            recent: Cell::new((u32::MAX, (Slot::MAX, 0))),
            shared,
            order,
            unfinished,
            finished,
            failure,
            open_batch: RefCell::default(),
            _charge: charge,
        };
        window.own_entry().register(flavor, memory, unit);
        Ok(Rc::new(window))
    }

    /// What the entries of this window hold, and those of no other. It is never 0.
    #[inline]
    fn key(&self) -> u64 {
        self.comm.context | 1
    }

    fn pages_key(&self, pages: Range) -> u64 {
        derive_context(self.key(), &[pages.len.into()])
    }

    /// Maps a shared window's pages. If that fails, `introduce` fails on every member.
    pub fn share(&self, pages: Range) -> bool {
        let shared = self.on_one_node
            && self.rank.node.shares_pages
            && self.rank.seams.share_pages(self.pages_key(pages), pages.address, pages.len);
        self.shared.set(shared.then_some(pages));
        shared
    }

    /// Gives the guest private pages again. It is not left to `drop`, which may come after the
    /// guest's memory is gone.
    pub fn unshare(&self) {
        if let Some(pages) = self.shared.take() {
            self.rank.seams.unshare_pages(self.pages_key(pages), pages.address, pages.len);
        }
    }

    /// Tells all members each other's entries, and whether all are `usable`.
    pub async fn introduce(&self, usable: bool) -> Result<()> {
        let word = if usable { self.index.into() } else { u64::MAX };
        let words = self.channel().gather_words(word).await?;
        if let Some(member) = words.iter().position(|&index| index >= ENTRIES.into()) {
            let why = match self.on_one_node && self.rank.node.shares_pages {
                true => {
                    ": the host has no room for more shared windows; free some, or raise vm.max_map_count"
                }
                false => "",
            };
            return Err(error!(
                RmaShared,
                "rank {member} cannot share pages with the window's other ranks{why}"
            ));
        }
        if !self.on_one_node && self.flavor != Flavor::Dynamic {
            let (memory, unit, _) = self.own_entry().fixed().expect("the window is registered");
            let extents =
                self.channel().gather_words(u64::from(memory.len) << 32 | u64::from(unit)).await?;
            self.extents.get_or_init(|| extents);
        }
        self.indices.get_or_init(|| words.iter().map(|&index| index as u16).collect());
        Ok(())
    }

    pub fn is_ready(&self) -> bool {
        self.indices.get().is_some()
    }

    pub fn channel(&self) -> Channel {
        Channel::open(self.rank.clone(), self.comm.clone())
    }

    pub fn own_entry(&self) -> Entry<'_> {
        self.entry_at(self.rank.slot, self.index)
    }

    #[inline(always)]
    fn entry_at(&self, owner: Slot, index: u32) -> Entry<'_> {
        Entry::new(&self.rank.seams, &self.rank.map, owner, index, self.key())
    }

    /// Where a member runs, and which of its entries is this window's.
    #[inline(always)]
    fn address_of(&self, member: u32) -> (Slot, u32) {
        if self.recent.get().0 != member {
            self.look_up(member);
        }
        self.recent.get().1
    }

    #[cold]
    #[inline(never)]
    fn look_up(&self, member: u32) {
        let indices = self.indices.get().expect("a window is used only once it is ready");
        self.recent.set((
            member,
            (self.comm.slot_of(&self.rank, member), indices[member as usize].into()),
        ));
    }

    /// A member's entry, if this rank can reach it.
    #[inline(always)]
    pub fn entry(&self, member: u32) -> Option<Entry<'_>> {
        let (owner, index) = self.address_of(member);
        (owner < self.rank.agent()).then(|| self.entry_at(owner, index))
    }

    /// The same for a number that may be no member's.
    #[inline(always)]
    pub fn near(&self, member: u32) -> Option<Entry<'_>> {
        (self.recent.get().0 == member || member < self.comm.size()).then(|| self.entry(member))?
    }

    /// Whether every access so far is complete and has succeeded.
    #[inline]
    pub fn is_settled(&self) -> bool {
        let failure = self.failure.take();
        let settled = failure.is_none() && self.unfinished.get() == 0;
        self.failure.set(failure);
        settled
    }

    /// Waits until every access so far is complete, and gives the first one's failure.
    pub async fn settle(&self) -> Result<()> {
        self.close_batch();
        self.finished.until(&self.rank.ready, || (self.unfinished.get() == 0).then_some(())).await;
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Whether fences just count on one word. That beats a barrier while all members can spin on it.
    #[inline]
    pub fn counts_fences(&self) -> bool {
        self.comm.size() <= self.rank.node.cores.min(COUNTING_RANKS) && self.on_one_node
    }

    /// Counts this rank's fence. `None` if it was the last to come, else the count to wait for.
    #[inline]
    pub fn count_fence(&self) -> Option<u64> {
        let (owner, index) = self.address_of(0);
        let (count, size) = (self.entry_at(owner, index).count_fence(), self.comm.size().into());
        if !count.is_multiple_of(size) {
            return Some(count.next_multiple_of(size));
        }
        (0..self.comm.size())
            .for_each(|member| self.rank.wake(self.comm.slot_of(&self.rank, member)));
        None
    }

    /// Spins for the count, if the host has nothing else to run and the rank nothing else to do.
    #[inline]
    pub fn fences_come_soon(&self, goal: u64) -> bool {
        let (rank, (owner, index)) = (&*self.rank, self.address_of(0));
        let word = self.entry_at(owner, index).fences_word();
        let have_come = || rank.seams.load(word) >= goal;
        !rank.is_observed()
            && rank.seams.spin_until(&|| have_come() || rank.has_work())
            && have_come()
    }

    pub async fn await_fences(&self, goal: u64) {
        let (owner, index) = self.address_of(0);
        let (word, mut count) = (self.entry_at(owner, index).fences_word(), 0);
        while count < goal {
            count = self.rank.changed(word, count, None).await;
        }
    }

    /// Waits until the accesses of all members are complete.
    pub async fn fence(&self) -> Result<()> {
        let barrier = Call::barrier(self.channel());
        let settled = self.settle().await;
        barrier.run().await.and(settled)
    }

    pub async fn lock(&self, member: u32, exclusive: bool) -> Result<()> {
        match self.entry(member) {
            Some(entry) => {
                self.await_ticket(member, entry.take_ticket(exclusive)).await;
                Ok(())
            }
            None => self.ask_lock(member, exclusive).await,
        }
    }

    /// Waits for the lock of a member that this rank can reach.
    pub async fn await_ticket(&self, member: u32, ticket: entry::Ticket) {
        let (owner, index) = self.address_of(member);
        let entry = self.entry_at(owner, index);
        let mut releases = entry.releases();
        while !ticket.is_due(releases) {
            releases = self.rank.changed(entry.releases_word(), releases, Some(owner)).await;
        }
    }

    /// Completes all accesses, and then gives back the locks on some members.
    pub async fn let_go(&self, members: std::ops::Range<u32>, hold: Hold) -> Result<()> {
        let settled = self.settle().await;
        for member in members.take_while(|_| hold.taken) {
            match self.entry(member) {
                Some(entry) => entry.release(hold.exclusive),
                None => self.ask_unlock(member).await?,
            }
        }
        settled
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        self.own_entry().unregister();
        self.rank.entries.borrow_mut().remove(self.index as usize);
    }
}
