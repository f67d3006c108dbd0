//! Intercommunicators.

use rmpi_sys::{communicators, failures, groups, types};

use crate::envelope::number;
use crate::error::host;
use crate::{
    Buffer, BufferMut, Comm, Destination, Element, Group, Message, Mode, Rank, Request, Result,
    Scope, Source, Status, Tag, TagFilter, progress,
};

/// An intercommunicator: two disjoint groups, each of which sends to the other (section 7.6). A
/// source or a destination is a rank of the remote group. It is freed when dropped.
#[derive(Debug)]
pub struct Intercomm<'mpi> {
    /// Never exposed, since `Comm`'s collectives would size their buffers by the local group.
    pub(crate) comm: Comm<'mpi>,
    remote_size: usize,
}

/// Intercommunicators (section 7.6).
impl<'mpi> Comm<'mpi> {
    /// Creates an intercommunicator with another group, whose ranks call it too
    /// (`MPI_Intercomm_create`). The two leaders communicate on `peers` with `tag`, and
    /// `remote_leader` is a rank there.
    pub fn bridge(
        &self,
        leader: Rank,
        peers: &Comm,
        remote_leader: Rank,
        tag: Tag,
    ) -> Result<Intercomm<'mpi>> {
        let (leader, remote_leader) = (number(leader), number(remote_leader));
        let request =
            communicators::bridge(self.handle, leader, peers.handle, remote_leader, number(tag));
        Intercomm::adopt(progress::wait_for(request)?.made)
    }
}

/// Defines methods that only call [`Comm`]'s.
macro_rules! delegate {
    ($(fn $name:ident[$($generics:tt)*]($($parameter:ident: $kind:ty),*) -> $result:ty $(where $long:lifetime: $short:lifetime)?;)*) => {$(
        #[doc = concat!("As [`Comm::", stringify!($name), "`].")]
        pub fn $name<$($generics)*>(&self, $($parameter: $kind),*) -> $result $(where $long: $short)? {
            self.comm.$name($($parameter),*)
        }
    )*};
}

impl<'mpi> Intercomm<'mpi> {
    pub(crate) fn adopt(handle: types::Comm) -> Result<Self> {
        let remote_size = host(communicators::describe(handle))?.remote_size as usize;
        Ok(Self { comm: Comm::adopt(handle)?, remote_size })
    }

    /// Frees it once all ranks of both groups have called this (`MPI_Comm_disconnect`).
    pub fn disconnect(self) -> Result {
        self.barrier()
    }

    /// The number of ranks in the other group.
    pub fn remote_size(&self) -> usize {
        self.remote_size
    }

    /// The other group (`MPI_Comm_remote_group`).
    pub fn remote_group(&self) -> Result<Group<'mpi>> {
        Group::adopt(groups::of_comm(self.comm.handle, true))
    }

    /// Both groups in one communicator, with the one that passes `high` last
    /// (`MPI_Intercomm_merge`).
    pub fn merge(&self, high: bool) -> Result<Comm<'mpi>> {
        Comm::adopt(progress::wait_for(communicators::merge(self.comm.handle, high))?.made)
    }

    /// As [`Comm::shrink`], for both groups.
    pub fn shrink(&self) -> Result<Self> {
        Self::adopt(progress::wait_for(failures::shrink(self.comm.handle))?.made)
    }

    delegate! {
        fn revoke[]() -> Result;
        fn is_revoked[]() -> Result<bool>;
        fn failed[]() -> Result<Group<'mpi>>;
        fn acknowledge_failed[](count: usize) -> Result<usize>;
        fn agree[](flag: &mut i32) -> Result;
        fn start_agree['a](scope: &'a Scope<'a, '_>, flag: &'a mut i32) -> Result<Request<'a, i32>> where 'mpi: 'a;
        fn rank[]() -> Rank;
        fn size[]() -> usize;
        fn group[]() -> Result<Group<'mpi>>;
        fn barrier[]() -> Result;
        fn start_barrier['a](scope: &'a Scope<'a, '_>) -> Result<Request<'a>> where 'mpi: 'a;
        fn send[B: Buffer + ?Sized](data: &B, to: impl Into<Destination>, tag: Tag) -> Result;
        fn send_in[B: Buffer + ?Sized](mode: Mode, data: &B, to: impl Into<Destination>, tag: Tag) -> Result;
        fn start_send['a, B: Buffer + ?Sized](scope: &'a Scope<'a, '_>, data: &'a B, to: impl Into<Destination>, tag: Tag)
            -> Result<Request<'a>> where 'mpi: 'a;
        fn receive[B: BufferMut + ?Sized](into: &mut B, from: impl Into<Source>, tag: impl Into<TagFilter>) -> Result<Status>;
        fn start_receive['a, B: BufferMut + ?Sized](scope: &'a Scope<'a, '_>, into: &'a mut B, from: impl Into<Source>, tag: impl Into<TagFilter>)
            -> Result<Request<'a, B>> where 'mpi: 'a;
        fn receive_value[T: Element](from: impl Into<Source>, tag: impl Into<TagFilter>) -> Result<(T, Status)>;
        fn receive_vec[T: Element](from: impl Into<Source>, tag: impl Into<TagFilter>) -> Result<(Vec<T>, Status)>;
        fn exchange[S: Buffer + ?Sized, R: BufferMut + ?Sized](data: &S, to: impl Into<Destination>, into: &mut R, from: impl Into<Source>, tag: Tag)
            -> Result<Status>;
        fn probe[](from: impl Into<Source>, tag: impl Into<TagFilter>) -> Result<Status>;
        fn try_probe[](from: impl Into<Source>, tag: impl Into<TagFilter>) -> Result<Option<Status>>;
        fn claim[](from: impl Into<Source>, tag: impl Into<TagFilter>) -> Result<Message<'mpi>>;
    }
}
