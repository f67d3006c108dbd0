//! A shorter way through the usual accesses and locks. Each does nothing and gives `None` unless the call is
//! plain and legal, which leaves the work and the wording of errors to the general way.

use std::cell::Ref;

use crate::window::{Aim, Hold, Shape, Window};
use crate::wit::{Buffer, Target};
use crate::{Engine, Place};

impl Engine {
    #[inline(always)]
    fn plain_window(&self, handle: u32) -> Option<&Window> {
        let window = self.windows.find(handle)?;
        (self.lifecycle.is_open() && window.is_ready() && !self.rank.is_observed())
            .then_some(window)
    }

    /// Takes a lock that is free.
    #[inline(always)]
    pub(in crate::api) fn try_lock(&self, handle: u32, member: u32, exclusive: bool) -> Option<()> {
        let window = self.plain_window(handle)?;
        let (entry, mut epochs) = (window.near(member)?, window.epochs.borrow_mut());
        (epochs.may_lock(member) && entry.try_lock(exclusive))
            .then(|| epochs.note_lock(member, Hold { exclusive, taken: true }))
    }

    #[inline(always)]
    pub(in crate::api) fn try_unlock(&mut self, handle: u32, member: u32) -> Option<()> {
        let window = self.plain_window(handle).filter(|_| !self.waiting.is_turn_over())?;
        let (entry, hold) = (window.near(member)?, window.epochs.borrow_mut().take_lock(member)?);
        self.end_hold(entry, hold);
        self.waiting.poll();
        Some(())
    }

    #[inline(always)]
    pub(in crate::api) fn try_flush(&mut self, handle: u32, member: u32) -> Option<()> {
        let window = self.plain_window(handle).filter(|_| !self.waiting.is_turn_over())?;
        window
            .near(member)
            .filter(|_| window.epochs.borrow().is_locked(Some(member)) && window.is_settled())?;
        if window.unfenced.take() {
            self.memory_barrier();
        }
        self.waiting.poll();
        Some(())
    }

    #[inline(always)]
    fn aim(&self, handle: u32, target: Target, op: u32) -> Option<(&Window, Ref<'_, Aim>)> {
        let window = self.plain_window(handle)?;
        let Target { rank, count, datatype, .. } = target;
        let size = || {
            let datatype = self.datatypes.get(datatype).ok()?;
            datatype.plain_element().map(|_| datatype.size())
        };
        Some((window, window.aim(Shape { member: rank as u32, count, datatype, op }, size)?))
    }

    /// Where the origin's data lies, if it is just like the target's.
    #[inline(always)]
    fn twin(&self, data: Buffer, target: Target, aim: &Aim) -> Option<Place> {
        let is_alike = (data.count, data.datatype) == (target.count, target.datatype);
        is_alike.then(|| self.rank.known_place(data.address, aim.len))?
    }

    #[inline(always)]
    pub(in crate::api) fn try_put(
        &self,
        handle: u32,
        origin: Buffer,
        target: Target,
    ) -> Option<()> {
        let (window, aim) = self.aim(handle, target, 0)?;
        let from = self.twin(origin, target, &aim)?;
        self.rank.seams.copy(window.admit(&aim, target.displacement)?, from, aim.len as usize);
        window.note_write(&aim);
        window.unfenced.set(true);
        Some(())
    }

    #[inline(always)]
    pub(in crate::api) fn try_get(
        &self,
        handle: u32,
        origin: Buffer,
        target: Target,
    ) -> Option<()> {
        let (window, aim) = self.aim(handle, target, 0)?;
        let into = self.twin(origin, target, &aim)?;
        self.rank.seams.copy(into, window.admit(&aim, target.displacement)?, aim.len as usize);
        window.unfenced.set(true);
        Some(())
    }

    #[inline(always)]
    pub(in crate::api) fn try_update(
        &self,
        handle: u32,
        operand: Option<Buffer>,
        result: Option<Buffer>,
        target: Target,
        op: u32,
    ) -> Option<()> {
        let (window, aim) = self.aim(handle, target, op).filter(|_| op != 0)?;
        let place = |data: Option<Buffer>| {
            data.map_or(Some(None), |data| self.twin(data, target, &aim).map(Some))
        };
        let (operand, result) = (place(operand)?, place(result)?);
        let old = window.update(&aim, window.admit(&aim, target.displacement)?, operand);
        result
            .inspect(|&result| self.rank.seams.write_own(result.offset, &old[..aim.len as usize]));
        Some(())
    }
}
