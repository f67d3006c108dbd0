//! Attempts to wait for one request, and to release the request of a message that has succeeded.

use super::Blocking;
use crate::guest::{Address, GuestValue};
use crate::request::State;
use crate::wit::Completion;
use crate::{Engine, Stop};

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

    /// Releases the complete request of a message that has nothing to report but its status.
    #[inline(always)]
    pub(in crate::api) fn try_retire(&mut self, index: u32, handle: u32) -> Option<Completion> {
        let request = self.requests.find(handle)?;
        let status = match request.state {
            _ if request.persistent_call.is_some() || request.datatype.is_some() => return None,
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
