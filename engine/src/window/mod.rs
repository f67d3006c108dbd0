//! Windows: memory that other ranks read and write while its owner computes.
//!
//! The owner registers the memory in an entry of the arena. An origin on the same node
//! checks each access against that entry and carries it out itself, at once. Any other origin
//! sends it to the agent of the owner's node, which does the same.

mod action;
mod entry;
mod epochs;
mod regions;
mod remote;
mod resolved;
mod simulated;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

pub use action::{Action, SWAP_BYTES};
use entry::ENTRIES;
pub use entry::Entry;
pub use epochs::{Epochs, HeldLock};
use remote::RemoteAccesses;
pub use remote::RmaServer;
pub use resolved::{AccessPattern, ResolvedTarget};

use crate::budget::Charge;
use crate::buffer::Buffer;
use crate::collective::{Call, Channel, Framework};
use crate::comm::Comm;
use crate::context::{ContextKind, derive_context};
use crate::datatype::{Datatype, TypeMap};
use crate::error::Result;
use crate::guest::Address;
use crate::rank::Rank;
use crate::wit::Flavor;
use crate::{Arena, DataModel, DataModels, Slot};

/// Up to this many ranks, a fence counts arrivals in one word. Beyond, that is slower than a barrier.
const COUNTING_RANKS: u32 = 8;

/// Checked bytes of the rank's memory.
#[derive(Clone, Copy)]
pub struct Range {
    pub address: Address,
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
    collectives: Rc<Framework>,
    /// A duplicate of the communicator that it was created on, for its own synchronisation.
    pub comm: Rc<Comm>,
    pub flavor: Flavor,
    pub epochs: RefCell<Epochs>,
    /// Whether this rank has put or got data since its last memory barrier. An accumulate is a barrier
    /// itself.
    pub needs_barrier: Cell<bool>,
    resolved: RefCell<Option<ResolvedTarget>>,
    /// The member that was last looked up, with its slot and the index of its entry.
    recent: Cell<(u32, (Slot, u32))>,
    index: u32,
    on_one_node: bool,
    /// The index of every member's entry, once all have one.
    indices: OnceCell<Vec<u16>>,
    /// If some members are on other nodes: the length of each member's memory in the high half of a
    /// word, and its displacement unit in the low half.
    extents: OnceCell<Vec<u64>>,
    /// Each member's data model, if they are not all the same.
    models: OnceCell<Vec<DataModels>>,
    shared: Cell<Option<Range>>,
    remote: RemoteAccesses,
    _charge: Charge,
}

impl Window {
    pub fn new(
        collectives: &Rc<Framework>,
        parent: &Comm,
        flavor: Flavor,
        memory: Range,
        unit: u32,
    ) -> Result<Rc<Self>> {
        let (rank, on_one_node) = (&collectives.rank, parent.group.is_on_one_node());
        let charge =
            rank.budget.charge(u64::from(parent.size()) * if on_one_node { 3 } else { 11 })?;
        let mut entries = rank.entries.borrow_mut();
        ensure!(
            entries.len() < ENTRIES as usize,
            NoMem,
            "a rank may have {ENTRIES} windows; free some"
        );
        let (epochs, indices, extents, models, shared, needs_barrier, resolved, remote) =
            Default::default();
        let window = Self {
            rank: rank.clone(),
            collectives: collectives.clone(),
            comm: Rc::new(parent.duplicate()),
            flavor,
            epochs,
            on_one_node,
            index: entries.insert(()) as u32,
            indices,
            extents,
            models,
            needs_barrier,
            resolved,
            recent: Cell::new((u32::MAX, (Slot::MAX, 0))),
            shared,
            remote,
            _charge: charge,
        };
        window.own_entry().register(flavor, memory, unit);
        Ok(Rc::new(window))
    }

    /// The key that this window's entries hold, and those of no other. It is never 0.
    #[inline]
    fn key(&self) -> u64 {
        self.comm.context | 1
    }

    fn pages_key(&self, pages: Range) -> u64 {
        derive_context(self.key(), &[pages.len.into()])
    }

    fn may_share_pages(&self) -> bool {
        self.rank.node.shares_pages && self.rank.locations(&self.comm.group).len() == 1
    }

    /// Maps a shared window's pages. If that fails, `exchange_entries` fails on every member.
    pub fn share(&self, pages: Range) -> bool {
        let shared = self.may_share_pages()
            && self.rank.host.share_pages(self.pages_key(pages), pages.address.bits(), pages.len);
        self.shared.set(shared.then_some(pages));
        shared
    }

    /// Gives the guest private pages again. It is not left to `drop`, which may come after the
    /// guest's memory is gone.
    pub fn unshare(&self) {
        if let Some(pages) = self.shared.take() {
            self.rank.host.unshare_pages(self.pages_key(pages), pages.address.bits(), pages.len);
        }
    }

    /// Tells all members each other's entries and data models, and whether all are `usable`.
    pub async fn exchange_entries(&self, usable: bool, model: DataModel) -> Result<()> {
        let index = if usable { self.index } else { u32::MAX };
        let word = DataModels::from(model).bits() << 32 | u64::from(index);
        let words = self.channel().allgather_words(word).await?;
        if let Some(member) = words.iter().position(|&word| word as u32 >= ENTRIES) {
            let why = match self.may_share_pages() {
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
            let extents = self
                .channel()
                .allgather_words(u64::from(memory.len) << 32 | u64::from(unit))
                .await?;
            self.extents.get_or_init(|| extents);
        }
        let models = words.iter().map(|word| DataModels::from_bits(word >> 32));
        if models.clone().collect::<DataModels>().has_both() {
            self.models.get_or_init(|| models.collect());
        }
        self.indices.get_or_init(|| words.iter().map(|&word| word as u16).collect());
        Ok(())
    }

    /// Fails if the target's datatype holds a `long`, and that has another size on the member.
    #[inline]
    pub fn check_longs(&self, member: u32, target: &Datatype) -> Result<()> {
        let Some(models) = self.models.get() else { return Ok(()) };
        match target.kind.longs() {
            DataModels::NONE => Ok(()),
            longs => longs.and(models[member as usize]).ensure_one_size(),
        }
    }

    pub fn is_ready(&self) -> bool {
        self.indices.get().is_some()
    }

    pub fn channel(&self) -> Channel {
        Channel::open(&self.collectives, self.comm.clone())
    }

    /// For the messages of general active-target synchronisation, each kind of which has a tag.
    pub fn signals(&self, tag: i32) -> Channel {
        Channel::tagged(&self.collectives, self.comm.clone(), ContextKind::Messages, tag)
    }

    pub fn own_entry(&self) -> Entry<'_> {
        self.entry_at(self.rank.slot, self.index)
    }

    #[inline(always)]
    fn entry_at(&self, owner: Slot, index: u32) -> Entry<'_> {
        Entry::new(&self.rank.host, &self.rank.map, owner, index, self.key())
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

    /// The member that a call names as its target, and its entry, if this rank can reach it.
    #[inline(always)]
    pub fn entry_of_target(&self, target: i32) -> Option<(u32, Entry<'_>)> {
        let member = self.check_target(target).ok()??;
        Some((member, self.entry(member)?))
    }

    /// Checks a target's rank; `None` for `MPI_PROC_NULL`.
    #[inline(always)]
    pub fn check_target(&self, target: i32) -> Result<Option<u32>> {
        self.comm.check_peer(target, "the target")
    }

    /// Whether every access so far is complete and has succeeded.
    #[inline]
    pub fn is_complete(&self) -> bool {
        let failure = self.remote.failure.take();
        let completed = failure.is_none() && self.remote.unfinished.get() == 0;
        self.remote.failure.set(failure);
        completed
    }

    /// Waits until every access so far is complete, and gives the first one's failure.
    pub async fn complete_accesses(&self) -> Result<()> {
        self.close_batch();
        self.remote
            .finished
            .until(&self.rank.ready, || (self.remote.unfinished.get() == 0).then_some(()))
            .await;
        self.remote.failure.take().map_or(Ok(()), Err)
    }

    /// Whether fences just count on one word. That beats a barrier while all members can spin on it.
    #[inline]
    pub fn counts_fences(&self) -> bool {
        self.comm.size() <= self.rank.node.cores.min(COUNTING_RANKS)
            && self.on_one_node
            && !self.rank.node.survives
    }

    /// Counts this rank's fence. `None` if it was the last to arrive, and else the count to wait for.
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
        let have_come = || rank.host.load(word) >= goal;
        rank.host.spin_until(&|| have_come() || rank.has_work()) && have_come()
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
        let completed = self.complete_accesses().await;
        barrier.run().await.and(completed)
    }

    /// Fails once any member has. That one may have held a lock, or left data half written.
    #[inline]
    pub fn ensure_intact(&self) -> Result<()> {
        let scope = self.comm.scope_of_call(&self.rank, None);
        scope.and_then(|scope| self.rank.loss_among(&scope)).map_or(Ok(()), Err)
    }

    /// Runs `work`, unless a member fails first.
    pub async fn while_intact(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        self.rank.unless_lost(self.comm.scope_of_call(&self.rank, None), work).await
    }

    pub async fn lock(&self, members: std::ops::Range<u32>, exclusive: bool) -> Result<()> {
        if self.rank.simulation.is_some() {
            return self.lock_in_simulation(members, exclusive).await;
        }
        self.while_intact(async {
            for member in members {
                match self.entry(member) {
                    Some(entry) => self.await_ticket(member, entry.take_ticket(exclusive)).await,
                    None => self.lock_remote(member, exclusive).await?,
                }
            }
            Ok(())
        })
        .await
    }

    /// A member's entry, if this rank can reach it at once. In a simulated job only its own takes no time.
    #[inline]
    pub fn entry_at_hand(&self, member: u32) -> Option<Entry<'_>> {
        self.entry(member).filter(|_| self.rank.simulation.is_none() || member == self.comm.rank)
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

    /// Completes all accesses, and then releases the locks on some members.
    pub async fn unlock(&self, members: std::ops::Range<u32>, lock: HeldLock) -> Result<()> {
        let completed = self.complete_accesses().await;
        // The rank may never have got these locks.
        self.ensure_intact()?;
        for member in members.take_while(|_| lock.taken) {
            match self.entry(member) {
                Some(entry) => entry.release(lock.exclusive),
                None => self.unlock_remote(member).await?,
            }
        }
        completed
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        self.own_entry().unregister();
        self.rank.entries.borrow_mut().remove(self.index as usize);
    }
}
