//! The interface `windows`: creation and synchronisation. `access.rs` has puts, gets and accumulates.

mod access;

use std::rc::Rc;

use access::AccessArguments;

use crate::abi::{self, MODE_NOCHECK, MODE_NOPRECEDE, MODE_NOPUT, MODE_NOSTORE, MODE_NOSUCCEED};
use crate::arena::control;
use crate::buffer::Buffer;
use crate::context::ContextKind;
use crate::datatype::Origin;
use crate::datatype::named::Element;
use crate::debug::RmaCheck;
use crate::error::Result;
use crate::guest::Address;
use crate::request::{Completed, Purpose, State};
use crate::transport::Outcome;
use crate::window::{Action, Entry, HeldLock, Range, SWAP_BYTES, Window};
use crate::wit::{self, Creation, Flavor, Span, Target, Windows};
use crate::{Arena, Engine, Error};

/// Shared pages start and end on multiples of this, the largest page size of any host.
const PAGE: u32 = 64 << 10;

/// The tags of the messages that `MPI_Win_post` and `MPI_Win_complete` send.
const POSTED: i32 = 0;
const COMPLETED: i32 = 1;

#[inline]
fn check_assertions(assertions: i32, allowed: i32) -> Result<()> {
    ensure!(
        assertions & !allowed == 0,
        Assert,
        "this call does not take the assertions {:#x}",
        assertions & !allowed
    );
    Ok(())
}

fn held_lock(exclusive: bool, assertions: i32) -> Result<HeldLock> {
    check_assertions(assertions, MODE_NOCHECK)?;
    Ok(HeldLock { exclusive, taken: assertions == 0 })
}

fn unexposed() -> Error {
    error!(RmaSync, "MPI_Win_post has not been called")
}

impl Engine {
    #[inline(always)]
    pub(super) fn window(&self, handle: u32) -> Result<&Rc<Window>> {
        self.lifecycle.ensure_open()?;
        let window = self.windows.get(handle)?;
        ensure!(window.is_ready(), Win, "the window's creation has not succeeded");
        Ok(window)
    }

    /// The window's check, if it has one.
    #[inline]
    fn rma_check(&self, handle: u32) -> Option<&Rc<RmaCheck>> {
        self.observer.checks.then(|| self.rma_checks.get(&handle))?
    }

    fn observe_window_memory(
        &self,
        handle: u32,
        flavor: Flavor,
        memory: Range,
        check: Option<&Rc<RmaCheck>>,
    ) {
        let memory = Buffer::plain(memory.address.place(self.rank.slot), memory.len.into());
        self.observer.observe_window_memory(handle, flavor, &memory, check);
    }

    /// The present unlock or flush completes the accesses to one target, or to all.
    #[inline]
    fn observe_completed_accesses(&self, handle: u32, target: Option<u32>) {
        if self.observer.is_active() {
            self.rma_check(handle).inspect(|check| check.complete(target));
            self.observer.unwatch_accesses(handle, target);
        }
    }

    fn dynamic_window(&self, handle: u32) -> Result<&Rc<Window>> {
        let window = self.window(handle)?;
        ensure!(window.flavor == Flavor::Dynamic, RmaFlavor, "the window is not dynamic");
        Ok(window)
    }

    fn range(&self, span: Span) -> Result<Range> {
        ensure!(span.size >= 0, Size, "the size {} is negative", span.size);
        self.rank.guest_bytes(span.address, span.size as u64)?;
        Ok(Range { address: span.address, len: span.size as u32 })
    }

    /// The ranks that a group's members have in the window's communicator.
    fn members(&self, window: &Window, group: u32) -> Result<Vec<u32>> {
        let (group, _) = self.group(group)?;
        let ranks: Option<_> =
            group.members().map(|member| window.comm.group.rank_of(member)).collect();
        ranks.ok_or_else(|| error!(Group, "the group has a process that the window lacks"))
    }

    /// Ends a synchronisation that had nothing to wait for.
    #[inline]
    pub(super) fn synchronized(&mut self, handle: u32) -> Result<u32> {
        if self.waiting.poll() { self.yield_to_others(handle) } else { Ok(abi::REQUEST_NULL) }
    }

    /// Sends the guest through a wait, which advances all operations and lets other ranks run.
    #[cold]
    fn yield_to_others(&mut self, handle: u32) -> Result<u32> {
        self.add_request(handle, State::done(Outcome::EMPTY))
    }

    #[inline(never)]
    fn synchronize(
        &mut self,
        handle: u32,
        purpose: Purpose,
        work: impl Future<Output = Result<()>> + 'static,
    ) -> Result<u32> {
        match self.start_task(purpose, work) {
            State::Done(Completed { outcome: Outcome { error: Some(error), .. }, .. }) => {
                Err(error)
            }
            State::Done(_) => self.synchronized(handle),
            state => self.add_request(handle, state),
        }
    }

    #[inline]
    pub(super) fn memory_barrier(&self) {
        self.rank.host.fetch_add(self.rank.map.control(self.rank.slot, control::FENCE), 0);
    }

    #[inline(always)]
    pub(super) fn release_lock(&self, entry: Entry, lock: HeldLock) {
        if lock.taken { entry.release(lock.exclusive) } else { self.memory_barrier() }
    }

    pub(super) fn changes_word(&self) -> u64 {
        self.rank.map.control(self.rank.slot, control::CHANGES)
    }
}

impl Windows for Engine {
    fn create(
        &mut self,
        handle: u32,
        flavor: Flavor,
        memory: Span,
        unit: i64,
        pages: Span,
    ) -> Result<Creation> {
        let comm = self.comm(handle)?;
        comm.ensure_intra()?;
        let memory = self.range(memory)?;
        let unit = u32::try_from(unit)
            .ok()
            .filter(|&unit| unit > 0)
            .ok_or_else(|| error!(Disp, "{unit} is not a displacement unit"))?;
        let pages = (flavor == Flavor::Shared && comm.size() > 1)
            .then(|| self.range(pages))
            .transpose()?
            .filter(|pages| pages.len > 0);
        let aligned = pages.is_none_or(|pages| {
            pages.address.bits().is_multiple_of(PAGE) && pages.len.is_multiple_of(PAGE)
        });
        ensure!(aligned, Base, "shared pages must start and end on a multiple of {PAGE} bytes");
        self.requests.ensure_room()?;

        self.observer.remember_constructor(comm, "MPI_Win_create");
        let window = Window::new(&self.collectives, comm, flavor, memory, unit)?;
        let usable = pages.is_none_or(|pages| window.share(pages));
        let made = self.windows.insert(window.clone())?;
        let check = RmaCheck::new(&self.observer, &window, memory.address);
        check.iter().for_each(|check| check.begin_phase());
        self.observe_window_memory(made, flavor, memory, check.as_ref());
        self.rma_checks.extend(check.clone().map(|check| (made, check)));
        let model = self.datatypes.model;
        let work = async move {
            if let Some(check) = check {
                check.exchange_units(unit).await?;
            }
            window.exchange_entries(usable, model).await
        };
        Ok(Creation {
            window: made,
            request: self.spawn(handle, Purpose::OtherCollective("MPI_Win_create", None), work)?,
        })
    }

    fn free(&mut self, handle: u32) -> Result<u32> {
        let window = self.window(handle)?;
        // After a failure, an epoch may be impossible to close.
        window.ensure_intact().map_or(Ok(()), |()| window.epochs.borrow().ensure_idle())?;
        self.requests.ensure_room()?;
        let check = self.rma_checks.remove(&handle);
        self.observer.unwatch_window(handle, None);
        let window = self.windows.remove(handle)?;
        let purpose = Purpose::OtherCollective("MPI_Win_free", Some(window.comm.clone()));
        self.synchronize(handle, purpose, async move {
            let checked = match check {
                Some(check) => check.check_fence(false).await,
                None => Ok(()),
            };
            let fenced = window.fence().await.and(checked);
            window.unshare();
            fenced
        })
    }

    fn discard(&mut self, handle: u32) -> Result<()> {
        ensure!(
            !self.windows.get(handle)?.is_ready(),
            Win,
            "the window has been created, and must be freed"
        );
        self.rma_checks.remove(&handle);
        self.observer.unwatch_window(handle, None);
        self.windows.remove(handle).map(|window| window.unshare())
    }

    fn group_of(&mut self, window: u32) -> Result<u32> {
        let comm = &self.window(window)?.comm;
        self.add_group(comm.group.clone(), comm.session)
    }

    fn attach(&mut self, window: u32, memory: Span) -> Result<()> {
        let (entry, memory) = (self.dynamic_window(window)?.own_entry(), self.range(memory)?);
        entry.attach(&self.rank.heap, memory)?;
        self.observe_window_memory(window, Flavor::Dynamic, memory, self.rma_check(window));
        Ok(())
    }

    fn detach(&mut self, window: u32, base: Address) -> Result<()> {
        self.observer.unwatch_window(window, Some(base));
        self.dynamic_window(window)?.own_entry().detach(base)
    }

    #[inline]
    fn put(
        &mut self,
        window: u32,
        origin: wit::Buffer,
        target: Target,
        tracked: bool,
    ) -> Result<u32> {
        if !tracked && attempt!(self.try_put(window, origin, target)).is_some() {
            return Ok(abi::REQUEST_NULL);
        }
        self.general_put_or_get(window, Action::Put, origin, target, tracked)
    }

    #[inline]
    fn get(
        &mut self,
        window: u32,
        origin: wit::Buffer,
        target: Target,
        tracked: bool,
    ) -> Result<u32> {
        if !tracked && attempt!(self.try_get(window, origin, target)).is_some() {
            return Ok(abi::REQUEST_NULL);
        }
        self.general_put_or_get(window, Action::Get, origin, target, tracked)
    }

    #[inline]
    fn accumulate(
        &mut self,
        window: u32,
        origin: wit::Buffer,
        old: wit::Buffer,
        fetch: bool,
        target: Target,
        op: u32,
        tracked: bool,
    ) -> Result<u32> {
        let old = fetch.then_some(old);
        if !tracked && attempt!(self.try_accumulate(window, origin, old, target, op)).is_some() {
            return Ok(abi::REQUEST_NULL);
        }
        self.general_accumulate(window, origin, old, target, op, tracked)
    }

    fn compare_and_swap(
        &mut self,
        window: u32,
        origin: Address,
        compare: Address,
        old: Address,
        target: Target,
    ) -> Result<u32> {
        let datatype = self.datatypes.committed(target.datatype)?;
        let whole_number =
            |element| matches!(element, Element::Integer(_) | Element::Logical(_) | Element::Byte);
        let swappable =
            matches!(datatype.origin, Origin::Named(named) if whole_number(named.element));
        ensure!(swappable, Type, "{} is not an integer, logical or byte type", datatype.name());
        let [operand, compare, result] =
            [origin, compare, old].map(|address| self.rank.guest_bytes(address, datatype.size()));
        let mut expected = [0; SWAP_BYTES];
        compare?.read(&*self.rank.host, 0, &mut expected[..datatype.size() as usize]);
        let arguments = AccessArguments {
            action: Action::CompareAndSwap { expected },
            operand: Some(operand?),
            result: Some(result?),
        };
        self.access(window, arguments, Target { count: 1, ..target }, false)
    }

    fn fence(&mut self, handle: u32, assertions: i32) -> Result<u32> {
        let window = self.window(handle)?.clone();
        check_assertions(assertions, MODE_NOSTORE | MODE_NOPUT | MODE_NOPRECEDE | MODE_NOSUCCEED)?;
        self.requests.ensure_room()?;
        window.epochs.borrow_mut().fence(assertions & MODE_NOSUCCEED == 0)?;
        let purpose = Purpose::OtherCollective("MPI_Win_fence", None);
        self.observer.unwatch_accesses(handle, None);
        if let Some(check) = self.rma_check(handle).cloned() {
            check.observe_fence(assertions & MODE_NOPRECEDE == 0, assertions & MODE_NOSUCCEED == 0);
            return self.synchronize(handle, purpose, async move {
                check.check_fence(assertions & MODE_NOPRECEDE != 0).await?;
                window.fence().await
            });
        }
        if window.counts_fences() {
            let spins = !self.observer.is_active();
            let must_wait = |&goal: &u64| !(spins && window.fences_come_soon(goal));
            let Some(goal) = window.count_fence().filter(must_wait) else {
                return self.synchronized(handle);
            };
            return self.synchronize(handle, purpose, async move {
                window.await_fences(goal).await;
                Ok(())
            });
        }
        if let Some(started) = attempt!(self.try_fence(handle, &window)) {
            return started;
        }
        self.synchronize(handle, purpose, async move { window.fence().await })
    }

    fn post(&mut self, handle: u32, origins: u32, assertions: i32) -> Result<()> {
        let window = self.window(handle)?;
        check_assertions(assertions, MODE_NOCHECK | MODE_NOSTORE | MODE_NOPUT)?;
        window.epochs.borrow().ensure_unexposed()?;
        let (rank, comm) = (&self.rank, &window.comm);
        let mut receives = Vec::new();
        for origin in self.members(window, origins)? {
            let into =
                self.rma_check(handle).map_or(Ok(Buffer::EMPTY), |it| it.room_for_records())?;
            let completed = comm.envelope(ContextKind::Messages, origin as i32, COMPLETED);
            receives.push(rank.receive(
                completed,
                comm.scope_of_call(rank, None).or_else(|| comm.senders(rank, origin as i32)),
                into,
            )?);
            let posted = comm.envelope(ContextKind::Messages, comm.rank as i32, POSTED);
            rank.detach(rank.send(comm.slot_of(rank, origin), posted, &Buffer::EMPTY)?);
        }
        window.epochs.borrow_mut().exposure = Some(receives);
        Ok(())
    }

    fn start(&mut self, handle: u32, targets: u32, assertions: i32) -> Result<u32> {
        let window = self.window(handle)?;
        check_assertions(assertions, MODE_NOCHECK)?;
        self.requests.ensure_room()?;
        let (targets, channel) = (self.members(window, targets)?, window.signals(POSTED));
        window.epochs.borrow_mut().start(targets.clone())?;
        self.rma_check(handle).inspect(|check| check.begin_epoch());
        self.synchronize(handle, Purpose::Local("its targets to call MPI_Win_post"), async move {
            channel
                .all(targets.iter().map(|&target| channel.receive(target, &Buffer::EMPTY)))
                .await;
            channel.take_error()
        })
    }

    fn complete(&mut self, handle: u32) -> Result<u32> {
        let window = self.window(handle)?.clone();
        self.requests.ensure_room()?;
        let targets = window.epochs.borrow_mut().complete()?;
        self.observer.unwatch_accesses(handle, None);
        // Under `--check`, each signal lists the accesses that its target has had from this rank.
        let nothing = || Ok(vec![Buffer::EMPTY; targets.len()]);
        let records = self.rma_check(handle).map_or_else(nothing, |it| it.records_for(&targets))?;
        self.synchronize(handle, Purpose::Local("its accesses to complete"), async move {
            let (completed, channel) =
                (window.complete_accesses().await, window.signals(COMPLETED));
            let sends = targets.iter().zip(&records).map(|(&target, it)| channel.send(target, it));
            channel.all(sends).await;
            completed.and(channel.take_error())
        })
    }

    fn end_exposure(&mut self, handle: u32) -> Result<u32> {
        self.requests.ensure_room()?;
        let window = self.window(handle)?.clone();
        let receives = window.epochs.borrow_mut().exposure.take().ok_or_else(unexposed)?;
        let check = self.rma_check(handle).cloned();
        let purpose = Purpose::Local("its origins to call MPI_Win_complete");
        self.synchronize(handle, purpose, async move {
            let mut failure = None;
            for receive in receives {
                failure = failure.or(window.rank.wait(receive).await.error);
            }
            check.inspect(|check| check.check_exposure());
            failure.map_or(Ok(()), Err)
        })
    }

    fn try_end_exposure(&mut self, handle: u32) -> Result<bool> {
        self.progress();
        let window = self.window(handle)?;
        let mut epochs = window.epochs.borrow_mut();
        let receives = epochs.exposure.as_mut().ok_or_else(unexposed)?;
        let mut transport = self.rank.transport.borrow_mut();
        while let Some(receive) = receives.pop_if(|&mut receive| transport.is_done(receive)) {
            transport.take(receive).error.map_or(Ok(()), Err)?;
        }
        let ended = epochs.exposure.take_if(|receives| receives.is_empty()).is_some();
        if ended {
            self.rma_check(handle).inspect(|check| check.check_exposure());
        } else {
            self.observer.observe_miss();
        }
        Ok(ended)
    }

    #[inline]
    fn lock(&mut self, handle: u32, rank: i32, exclusive: bool, assertions: i32) -> Result<u32> {
        let window = self.window(handle)?;
        let lock = held_lock(exclusive, assertions)?;
        let Some(member) = window.check_target(rank)? else {
            return Ok(abi::REQUEST_NULL);
        };
        self.requests.ensure_room()?;
        window.ensure_intact()?;
        window.epochs.borrow().ensure_lockable(member)?;
        window.epochs.borrow_mut().lock(member, lock);
        self.observer.observe_target(window, member);
        if !lock.taken {
            return Ok(abi::REQUEST_NULL);
        }
        let queued = window
            .entry_at_hand(member)
            .map(|entry| (entry.take_ticket(exclusive), entry.releases()));
        if queued.is_some_and(|(ticket, releases)| ticket.is_due(releases)) {
            return Ok(abi::REQUEST_NULL);
        }
        let window = window.clone();
        self.synchronize(handle, Purpose::Lock(member), async move {
            let Some((ticket, _)) = queued else {
                return window.lock(member..member + 1, exclusive).await;
            };
            let locked = async {
                window.await_ticket(member, ticket).await;
                Ok(())
            };
            window.while_intact(locked).await
        })
    }

    #[inline]
    fn unlock(&mut self, handle: u32, rank: i32) -> Result<u32> {
        let window = self.window(handle)?;
        let Some(member) = window.check_target(rank)? else {
            return Ok(abi::REQUEST_NULL);
        };
        self.requests.ensure_room()?;
        let lock = window.epochs.borrow_mut().unlock(member)?;
        self.observer.observe_target(window, member);
        self.observe_completed_accesses(handle, Some(member));
        if let Some(entry) = window.entry_at_hand(member) {
            // The rank may never have got the lock.
            window.ensure_intact()?;
            self.release_lock(entry, lock);
            return self.synchronized(handle);
        }
        let window = window.clone();
        self.synchronize(handle, Purpose::Local("its accesses to complete"), async move {
            window.unlock(member..member + 1, lock).await
        })
    }

    fn lock_all(&mut self, handle: u32, assertions: i32) -> Result<u32> {
        let window = self.window(handle)?.clone();
        let lock = held_lock(false, assertions)?;
        self.requests.ensure_room()?;
        window.epochs.borrow_mut().lock_all(lock)?;
        self.synchronize(handle, Purpose::Local("the locks of a window"), async move {
            if lock.taken { window.lock(0..window.comm.size(), false).await } else { Ok(()) }
        })
    }

    fn unlock_all(&mut self, handle: u32) -> Result<u32> {
        let window = self.window(handle)?.clone();
        self.requests.ensure_room()?;
        let lock = window.epochs.borrow_mut().unlock_all()?;
        self.observe_completed_accesses(handle, None);
        self.memory_barrier();
        self.synchronize(handle, Purpose::Local("its accesses to complete"), async move {
            window.unlock(0..window.comm.size(), lock).await
        })
    }

    #[inline]
    fn flush(&mut self, handle: u32, rank: i32) -> Result<u32> {
        let window = self.window(handle)?;
        if rank == abi::PROC_NULL {
            return Ok(abi::REQUEST_NULL);
        }
        let member = if rank == abi::ANY_SOURCE { None } else { window.check_target(rank)? };
        window.epochs.borrow().ensure_locked(member)?;
        member.inspect(|&member| self.observer.observe_target(window, member));
        self.observe_completed_accesses(handle, member);
        self.requests.ensure_room()?;
        if window.needs_barrier.take() || member.is_none() {
            self.memory_barrier();
        }
        if window.is_complete() {
            window.ensure_intact()?;
            return self.synchronized(handle);
        }
        let window = window.clone();
        self.synchronize(handle, Purpose::Local("its accesses to complete"), async move {
            window.complete_accesses().await
        })
    }

    fn sync(&mut self, handle: u32) -> Result<u32> {
        self.window(handle)?;
        self.rma_check(handle).inspect(|check| check.observe_sync());
        self.memory_barrier();
        self.synchronized(handle)
    }

    fn changes(&mut self) -> Result<i64> {
        self.before_reading_changes();
        Ok(self.rank.host.load(self.changes_word()) as i64)
    }

    fn await_change(&mut self, seen: i64) -> Result<u32> {
        self.lifecycle.ensure_open()?;
        self.before_awaiting_change();
        let (rank, word) = (self.rank.clone(), self.changes_word());
        let purpose = Purpose::Local("another rank to write to its memory");
        let scope = self.world.scope_of_call(&rank, None);
        self.spawn(abi::COMM_NULL, purpose, async move {
            let changed = async {
                rank.changed(word, seen as u64, None).await;
                Ok(())
            };
            rank.unless_lost(scope, changed).await
        })
    }
}
