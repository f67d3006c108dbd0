//! Recovery in a job that survives failures, as in User-Level Failure Mitigation.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use rmpi_sys::{address, failures, types};

use crate::error::host;
use crate::{Comm, Group, Request, Result, Scope, Universe, progress};

impl<'mpi> Comm<'mpi> {
    /// Makes its operations fail on all ranks, so that none goes on waiting (`MPIX_Comm_revoke`).
    pub fn revoke(&self) -> Result {
        host(failures::revoke(self.handle))
    }

    /// Whether this rank has learnt that it is revoked.
    pub fn is_revoked(&self) -> Result<bool> {
        host(failures::is_revoked(self.handle))
    }

    /// The ranks that are known to have failed (`MPIX_Comm_get_failed`).
    pub fn failed(&self) -> Result<Group<'mpi>> {
        Group::adopt(failures::failed(self.handle, u32::MAX))
    }

    /// Lets receives from any source go on despite the first `count` of those, and gives how many
    /// have been acknowledged in all (`MPIX_Comm_ack_failed`).
    pub fn acknowledge_failed(&self, count: usize) -> Result<usize> {
        let count = count.try_into().unwrap_or(u32::MAX);
        Ok(host(failures::acknowledge(self.handle, count))? as usize)
    }

    /// Replaces `flag` by the bitwise and of all survivors' flags (`MPIX_Comm_agree`). It does so even
    /// when it reports, on all of them, a failure that was not acknowledged.
    pub fn agree(&self, flag: &mut i32) -> Result {
        progress::wait_for(failures::agree(self.handle, address(&raw mut *flag))).map(drop)
    }

    /// Starts [`agree`](Self::agree).
    pub fn start_agree<'a>(
        &self,
        scope: &'a Scope<'a, '_>,
        flag: &'a mut i32,
    ) -> Result<Request<'a, i32>>
    where
        'mpi: 'a,
    {
        scope.start(flag, |flag| host(failures::agree(self.handle, address(&raw mut *flag))))
    }

    /// A communicator of the survivors (`MPIX_Comm_shrink`).
    pub fn shrink(&self) -> Result<Self> {
        self.start_shrink()?.wait()
    }

    /// Starts [`shrink`](Self::shrink).
    pub fn start_shrink(&self) -> Result<Shrinking<'mpi>> {
        Ok(Shrinking { request: host(failures::shrink(self.handle))?, universe: PhantomData })
    }
}

/// A call of [`Comm::start_shrink`] that is under way. Dropping it waits for it.
#[derive(Debug)]
pub struct Shrinking<'mpi> {
    request: types::Request,
    universe: PhantomData<&'mpi Universe>,
}

impl<'mpi> Shrinking<'mpi> {
    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_complete(&self) -> bool {
        progress::is_complete(self.request)
    }

    /// Blocks until the survivors have agreed.
    pub fn wait(self) -> Result<Comm<'mpi>> {
        ManuallyDrop::new(self).complete()
    }

    fn complete(&self) -> Result<Comm<'mpi>> {
        Comm::adopt(progress::wait(self.request)?.made)
    }
}

impl Drop for Shrinking<'_> {
    fn drop(&mut self) {
        _ = self.complete();
    }
}
