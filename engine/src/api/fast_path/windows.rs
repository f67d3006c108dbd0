//! Attempts at one-sided accesses and synchronisation with targets on this node.

use std::cell::Ref;

use crate::collective::PendingCollective;
use crate::collective::small::Route;
use crate::error::Result;
use crate::op::Predefined;
use crate::request::Purpose;
use crate::window::{AccessPattern, HeldLock, ResolvedTarget, Window};
use crate::wit::{Buffer, Operation, Target};
use crate::{Engine, Place, abi};

impl Engine {
    /// Takes a lock that is free.
    #[inline(always)]
    pub(super) fn try_lock(&self, handle: u32, target: i32, exclusive: bool) -> Option<()> {
        let window = self.window(handle).ok()?;
        let ((member, entry), mut epochs) =
            (window.entry_of_target(target)?, window.epochs.borrow_mut());
        epochs.ensure_lockable(member).ok()?;
        entry.try_lock(exclusive).then(|| epochs.lock(member, HeldLock { exclusive, taken: true }))
    }

    /// This and a flush decline when the rank should let others run, which takes a wait.
    #[inline(always)]
    pub(super) fn try_unlock(&mut self, handle: u32, target: i32) -> Option<()> {
        let window = self.window(handle).ok().filter(|_| !self.waiting.is_turn_over())?;
        let (member, entry) = window.entry_of_target(target)?;
        self.release_lock(entry, window.epochs.borrow_mut().unlock(member).ok()?);
        self.waiting.poll();
        Some(())
    }

    #[inline(always)]
    pub(super) fn try_flush(&mut self, handle: u32, target: i32) -> Option<()> {
        let window = self.window(handle).ok().filter(|_| !self.waiting.is_turn_over())?;
        let (member, _) = window.entry_of_target(target).filter(|_| window.is_complete())?;
        window.epochs.borrow().ensure_locked(Some(member)).ok()?;
        if window.needs_barrier.take() {
            self.memory_barrier();
        }
        self.waiting.poll();
        Some(())
    }

    /// The barrier of a fence that has been checked, if no access is left to complete.
    #[inline(always)]
    pub(in crate::api) fn try_fence(
        &mut self,
        handle: u32,
        window: &Window,
    ) -> Option<Result<u32>> {
        let route = self.route(&window.comm, Operation::Barrier)?;
        if route != Route::ControlBlock || !window.is_complete() {
            return None;
        }
        let purpose = Purpose::OtherCollective("MPI_Win_fence", None);
        Some(match self.await_round(handle, PendingCollective::barrier(&window.comm), purpose) {
            Ok(abi::REQUEST_NULL) => self.synchronized(handle),
            started => started,
        })
    }

    #[inline(always)]
    fn resolve(
        &self,
        handle: u32,
        Target { rank, count, datatype, .. }: Target,
        op: u32,
    ) -> Option<(&Window, Ref<'_, ResolvedTarget>)> {
        let (window, pattern) =
            (self.window(handle).ok()?, AccessPattern { target: rank, count, datatype, op });
        Some((window, window.resolve(pattern, &self.datatypes)?))
    }

    /// Where one of the origin's buffers lies, if it has the target's count and datatype.
    #[inline(always)]
    fn origin_place(&self, data: Buffer, target: Target, len: u32) -> Option<Place> {
        let is_alike = (data.count, data.datatype) == (target.count, target.datatype);
        is_alike.then(|| self.rank.known_place(data.address, len))?
    }

    #[inline(always)]
    pub(in crate::api) fn try_put(&self, handle: u32, data: Buffer, target: Target) -> Option<()> {
        let (window, resolved) = self.resolve(handle, target, 0)?;
        let from = self.origin_place(data, target, resolved.len)?;
        let to = window.admit(&resolved, target.displacement)?;
        self.rank.host.copy(to, from, resolved.len as usize);
        window.note_write(&resolved);
        window.needs_barrier.set(true);
        Some(())
    }

    #[inline(always)]
    pub(in crate::api) fn try_get(&self, handle: u32, data: Buffer, target: Target) -> Option<()> {
        let (window, resolved) = self.resolve(handle, target, 0)?;
        let to = self.origin_place(data, target, resolved.len)?;
        let from = window.admit(&resolved, target.displacement)?;
        self.rank.host.copy(to, from, resolved.len as usize);
        window.needs_barrier.set(true);
        Some(())
    }

    /// `MPI_Accumulate`, or with a buffer for the `old` data `MPI_Get_accumulate`.
    #[inline(always)]
    pub(in crate::api) fn try_accumulate(
        &self,
        handle: u32,
        origin: Buffer,
        old: Option<Buffer>,
        target: Target,
        op: u32,
    ) -> Option<()> {
        let (window, resolved) = self.resolve(handle, target, op).filter(|_| op != 0)?;
        let place = |data| self.origin_place(data, target, resolved.len);
        let operand = if op == Predefined::NoOp as u32 { None } else { Some(place(origin)?) };
        let result = if let Some(old) = old { Some(place(old)?) } else { None };
        operand.or(result)?;
        let target = window.admit(&resolved, target.displacement)?;
        let old = &window.accumulate(&resolved, target, operand)[..resolved.len as usize];
        result.inspect(|result| self.rank.host.write_own(result.offset, old));
        Some(())
    }
}
