//! The messages of one collective call, which match no others.

use std::cell::RefCell;
use std::rc::Rc;

use super::{Buffer, Framework, Reduction, Result};
use crate::collective::MatchKey;
use crate::comm::{Comm, TAG_LIMIT};
use crate::context::{ContextKind, derive_context};
use crate::endpoint::Senders;
use crate::rank::{PendingTransfer, Rank};
use crate::transport::Envelope;
use crate::{Class, Error};

/// An odd factor, which spreads a [`MatchKey`] over a context and keeps different keys apart; and its
/// inverse, which recovers the key.
const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;
const GATHER: u64 = 0xf1de_83e1_9937_733d;

#[inline(always)]
fn context_on(MatchKey(key): MatchKey, context: u64) -> u64 {
    context ^ key.wrapping_mul(SCATTER) << 2
}

/// How an algorithm reaches the other members. Between two ranks, receives match sends in the
/// order in which both were started. Any send may wait for its receive.
///
/// A message of the wrong length does not stop the algorithm, which would leave its peers
/// waiting; it fails the call at its end. From then on the rank sends empty messages, so that
/// those who depend on it fail too.
#[derive(Clone)]
pub struct Channel {
    framework: Rc<Framework>,
    comm: Rc<Comm>,
    context: u64,
    tag: i32,
    call: u64,
    /// `None` unless the job survives failures.
    scope: Senders,
    first_error: Rc<RefCell<Option<Error>>>,
}

/// A send or a receive under way.
#[must_use]
pub struct Transfer<'a> {
    channel: &'a Channel,
    pending: PendingTransfer<'a>,
    expected: u64,
}

impl Transfer<'_> {
    /// Waits for it to complete.
    pub async fn done(self) {
        let outcome = self.pending.outcome().await;
        if let Some(error) = outcome.error {
            self.channel.report(error);
        } else if outcome.bytes == 0 && self.expected > 0 {
            let source = outcome.source;
            self.channel.report(error!(
                Count,
                "rank {source} sent nothing: its count is 0, or the call has failed there"
            ));
        } else if outcome.bytes < self.expected {
            let (source, bytes, expected) = (outcome.source, outcome.bytes, self.expected);
            self.channel.report(error!(
                Count,
                "rank {source} sent {bytes} bytes where this rank expects {expected}"
            ));
        }
    }
}

impl Channel {
    /// For the communicator's next collective call.
    pub(crate) fn open(framework: &Rc<Framework>, comm: Rc<Comm>) -> Self {
        let call = comm.next_call();
        Self {
            call,
            scope: comm.scope_of_call(&framework.rank, Some(call)),
            ..Self::tagged(framework, comm, ContextKind::Collectives, call as i32 & TAG_LIMIT)
        }
    }

    pub(crate) fn tagged(
        framework: &Rc<Framework>,
        comm: Rc<Comm>,
        kind: ContextKind,
        tag: i32,
    ) -> Self {
        let context = comm.envelope(kind, 0, 0).context;
        let (framework, scope) = (framework.clone(), comm.scope_of_call(&framework.rank, None));
        Self { framework, comm, context, tag, call: 0, scope, first_error: Rc::default() }
    }

    /// For two members alone, to whom the failure of a third does not matter.
    pub(crate) fn pairwise(self) -> Self {
        Self { scope: None, ..self }
    }

    /// With a context of its own, for a persistent call, which may outlive the wrapping of the tags.
    pub(crate) fn persistent(self) -> Self {
        let scope = self.comm.scope_of_call(self.owner(), None);
        Self { context: self.child_context() | ContextKind::Collectives as u64, scope, ..self }
    }

    /// Matching only calls with the same key, so that members who disagree on the operation, the root
    /// or the op never get a wrong result.
    #[inline]
    pub(crate) fn with_key(self, key: MatchKey) -> Self {
        Self { context: context_on(key, self.context), ..self }
    }

    /// The envelope of the messages that this rank would send in the communicator's next collective
    /// call.
    #[inline(always)]
    pub(crate) fn next_envelope(comm: &Comm, key: MatchKey) -> Envelope {
        let envelope = comm.envelope(
            ContextKind::Collectives,
            comm.rank as i32,
            comm.calls() as i32 & TAG_LIMIT,
        );
        Envelope { context: context_on(key, envelope.context), ..envelope }
    }

    /// Recovers the key from a message's context, supposing that it belongs to the communicator whose
    /// context is `comm`.
    pub(crate) fn key_of(message: u64, comm: u64) -> MatchKey {
        MatchKey(((message ^ comm) >> 2).wrapping_mul(GATHER) % (1 << 62))
    }

    /// For an exchange of the engine's own that nothing else can match: neither a program's mismatched
    /// calls nor another job's messages.
    pub(crate) fn private(&self) -> Self {
        Self::tagged(&self.framework, self.comm.clone(), ContextKind::Collectives, i32::MIN)
            .with_key(MatchKey(self.owner().node.identity.secret))
    }

    /// The context of whatever this call makes.
    pub(crate) fn child_context(&self) -> u64 {
        derive_context(self.comm.context, &[self.call])
    }

    pub(crate) fn owner(&self) -> &Rc<Rank> {
        &self.framework.rank
    }

    pub(crate) fn framework(&self) -> &Rc<Framework> {
        &self.framework
    }

    pub(crate) fn comm(&self) -> &Rc<Comm> {
        &self.comm
    }

    /// The same call within the local group of an intercommunicator.
    #[must_use]
    pub fn local(&self) -> Self {
        if !self.is_inter() {
            return self.clone();
        }
        self.within(self.comm.local().clone())
    }

    /// The same call among some of the members.
    pub(crate) fn within(&self, comm: Rc<Comm>) -> Self {
        let kind = self.context % 4;
        let context = derive_context(comm.context, &[self.context]) | kind;
        Self { context, comm, ..self.clone() }
    }

    /// This rank's place in the local group.
    pub fn rank(&self) -> u32 {
        self.comm.rank
    }

    /// The size of the local group.
    pub fn size(&self) -> u32 {
        self.comm.size()
    }

    /// How many ranks `send` and `receive` can name: the remote group's, if there is one.
    pub fn peers(&self) -> u32 {
        self.comm.peers().size()
    }

    /// Every peer but this rank, starting after it so that not all ranks address the same one.
    pub fn others(&self) -> impl Iterator<Item = u32> + use<> {
        let (rank, peers) = (self.rank(), self.peers());
        (u32::from(!self.is_inter())..peers).map(move |step| (rank + step) % peers)
    }

    /// Whether the communicator is an intercommunicator.
    pub fn is_inter(&self) -> bool {
        self.comm.remote.is_some()
    }

    fn envelope(&self, source: u32) -> Envelope {
        Envelope { context: self.context, source: source as i32, tag: self.tag }
    }

    /// Starts a send. The data must not change until it is done.
    ///
    /// # Panics
    ///
    /// If `to` is not below [`peers`](Self::peers).
    pub fn send(&self, to: u32, data: &Buffer) -> Transfer<'_> {
        assert!(to < self.peers(), "an algorithm sends to rank {to} of {}", self.peers());
        let data = if self.first_error.borrow().is_some() { &Buffer::EMPTY } else { data };
        let rank = self.owner();
        let (to, envelope) = (self.comm.slot_of(rank, to), self.envelope(self.rank()));
        let started = match &self.scope {
            None => rank.send(to, envelope, data),
            Some(scope) => self.ensure_no_loss().and_then(|()| {
                rank.transport.borrow_mut().send_in_scope(rank, to, envelope, data, scope)
            }),
        };
        Transfer { channel: self, pending: rank.pending(started), expected: 0 }
    }

    /// After a failure or a revocation a rank sends nothing more, not even empty messages, which a
    /// barrier would take for success. The others learn of the cause by themselves.
    fn ensure_no_loss(&self) -> Result<()> {
        let is_loss = |error: &&Error| matches!(error.class(), Class::ProcFailed | Class::Revoked);
        self.first_error.borrow().as_ref().filter(is_loss).cloned().map_or(Ok(()), Err)
    }

    /// Starts a receive of exactly as many bytes as `into` has.
    pub fn receive(&self, from: u32, into: &Buffer) -> Transfer<'_> {
        let (rank, pattern) = (self.owner(), self.envelope(from));
        let senders = self.scope.clone().or_else(|| self.comm.senders(rank, pattern.source));
        let started = rank.receive(pattern, senders, into.clone());
        Transfer { channel: self, pending: rank.pending(started), expected: into.len() }
    }

    /// Receives, and waits for that. It is faster than the two steps, but all sends that the message
    /// depends on must have been started.
    #[inline]
    pub async fn fetch(&self, from: u32, into: &Buffer) {
        let rank = self.owner();
        if !(rank.may_spin.get() && rank.try_receive(self.envelope(from), into)) {
            self.receive(from, into).done().await;
        }
    }

    /// Sends and receives at once.
    pub async fn exchange(&self, to: u32, data: &Buffer, from: u32, into: &Buffer) {
        let sending = self.send(to, data);
        self.fetch(from, into).await;
        sending.done().await;
    }

    /// Starts all of the transfers, then waits for them.
    pub async fn all<'a>(&self, transfers: impl Iterator<Item = Transfer<'a>>) {
        for transfer in transfers.collect::<smallvec::SmallVec<[_; 4]>>() {
            transfer.done().await;
        }
    }

    /// Memory of the engine's own, which counts against the rank's limit.
    pub fn scratch(&self, len: u64) -> Result<Buffer> {
        self.owner().scratch(len)
    }

    /// Scratch memory that holds a copy of `data`.
    pub fn copy_of(&self, data: &Buffer) -> Result<Buffer> {
        self.owner().copy_of(data)
    }

    /// Copies within this rank, between buffers that are equally long in a correct program.
    pub fn copy(&self, into: &Buffer, from: &Buffer) {
        let (sent, room) = (from.len(), into.len());
        if sent > room {
            self.report(error!(
                Truncate,
                "the rank sends itself {sent} bytes, but has room for {room}"
            ));
        } else if sent < room {
            self.report(error!(Count, "the rank sends itself {sent} bytes, but expects {room}"));
        }
        into.copy_from(&*self.owner().host, from);
    }

    /// `inout = input op inout`, for equally long buffers of whole items.
    pub async fn combine(&self, reduction: &Reduction, input: &Buffer, inout: &Buffer) {
        if let Err(error) =
            reduction.apply(self.owner(), &self.owner().user_op_calls, input, inout).await
        {
            self.report(error);
        }
    }

    /// Fails the call at its end, unless an earlier error already does.
    pub(crate) fn report(&self, error: Error) {
        self.first_error.borrow_mut().get_or_insert(error);
    }

    /// Takes the first error that was reported.
    pub(crate) fn take_error(&self) -> Result<()> {
        // A call of one member has no transfer that a revocation could end.
        let alone = self.scope.as_ref().filter(|scope| scope.peers.size() == 1);
        let revocation = || self.owner().revocation(alone?.context);
        self.first_error.take().or_else(revocation).map_or(Ok(()), Err)
    }
}
