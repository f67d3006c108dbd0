//! Attempts to wait for requests, and to release the request of a message that has succeeded.

use super::Blocking;
use crate::guest::{Address, GuestValue, List};
use crate::request::{Request, State};
use crate::wit::{Completion, Goal};
use crate::{Engine, Stop};

/// Whether releasing it takes no more than forgetting it, once its message has succeeded.
#[inline(always)]
fn is_simple(request: &Request) -> bool {
    matches!(request.state, State::Succeeded(_) | State::Transfer(_) | State::Unposted)
        && request.persistent_call.is_none()
        && request.datatype.is_none()
}

impl Engine {
    /// `MPI_Wait`, which writes the request's completion at `address`.
    #[inline(always)]
    pub(super) fn try_wait(&mut self, handle: u32, address: Address) -> Option<Blocking> {
        self.progress();
        self.requests.find(handle).filter(|it| !matches!(it.state, State::Inactive))?;
        self.rank.known_place(address, Completion::SIZE as u32)?;
        if self.rank.user_op_calls.scratch_needed().is_some() || self.waiting.must_yield {
            return None;
        }
        if !self.is_complete(handle) {
            self.waiting.await_only(handle);
            return self.may_park_in_attempt().then_some(Err(Stop::Park));
        }
        // Each arm reports its own completion, which keeps the usual one in registers.
        match self.try_retire(0, handle) {
            Some(completion) => self.report(address, completion),
            None => self.retire(0, handle, false).map(|it| self.report(address, it)).ok()?,
        }
        Some(Ok(()))
    }

    /// `MPI_Waitall` that ignores the statuses.
    #[inline(never)]
    pub(super) fn try_wait_all(&mut self, requests: List<u32>) -> Option<Blocking> {
        if !std::mem::take(&mut self.waiting.parked) {
            self.list_active_if(requests, Goal::All, is_simple).ok()?.then_some(())?;
        }
        self.progress();
        if self.rank.user_op_calls.scratch_needed().is_some() || self.waiting.must_yield {
            return None;
        }
        while let Some(&(_, handle)) = self.waiting.active.get(self.waiting.complete) {
            if !self.has_succeeded(handle)? {
                self.may_park_in_attempt().then_some(())?;
                self.waiting.parked = true;
                self.let_senders_lead(self.waiting.active.len() - self.waiting.complete);
                return Some(Err(Stop::Park));
            }
            self.waiting.complete += 1;
        }
        for &(_, handle) in &self.waiting.active {
            if let Some(&Request { state: State::Transfer(id), .. }) = self.requests.find(handle) {
                self.rank.transport.borrow_mut().forget(id);
            }
            self.requests.forget(handle);
        }
        Some(Ok(()))
    }

    /// False for a simple request that is still pending. `None` if it has something to report.
    #[inline(always)]
    fn has_succeeded(&self, handle: u32) -> Option<bool> {
        let (request, transport) = (self.requests.find(handle)?, self.rank.transport.borrow());
        match request.state {
            State::Succeeded(_) => Some(true),
            State::Transfer(id) if transport.is_done(id) => {
                transport.simple_status(id, request.expects).map(|_| true)
            }
            State::Transfer(_) | State::Unposted => Some(false),
            _ => None,
        }
    }

    /// Releases the complete request of a message that has nothing to report but its status.
    #[inline(always)]
    pub(in crate::api) fn try_retire(&mut self, index: u32, handle: u32) -> Option<Completion> {
        let request = self.requests.find(handle)?;
        let status = match request.state {
            _ if !is_simple(request) => return None,
            State::Succeeded(status) => status,
            State::Transfer(id) => {
                self.rank.transport.borrow_mut().take_simple(id, request.expects)?
            }
            _ => return None,
        };
        let comm = request.comm;
        self.requests.forget(handle);
        Some(Completion { status: status.status(), index, comm, released: true })
    }
}
