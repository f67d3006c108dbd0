//! The interface `messages`: sends, receives, probes and attached buffers, by the general path.

use super::requests::boxed;
use crate::comm::{Comm, check_tag};
use crate::context::ContextKind;
use crate::datatype::Signature;
use crate::endpoint::Senders;
use crate::error::Result;
use crate::guest::Address;
use crate::handles::Kind;
use crate::pt2pt::{Receive, Send};
use crate::rank::Rank;
use crate::request::{Completed, Created, Persistent, Purpose, Request, State};
use crate::transport::{CancelHandle, CancelToken, Envelope, Outcome, SendOptions, SimpleStatus};
use crate::wit::{
    Attachment, Buffer, Delivered, Envelope as RankAndTag, Form, Messages, Mode, Sighting,
};
use crate::{Engine, Slot, abi};

/// Checks a send's destination and tag. Gives its envelope, and its peer unless that is `MPI_PROC_NULL`.
#[inline(always)]
pub(super) fn check_destination(
    rank: &Rank,
    comm: &Comm,
    kind: ContextKind,
    to: RankAndTag,
) -> Result<(Envelope, Option<Slot>)> {
    let peer = comm.check_peer(to.rank, "destination")?;
    check_tag(to.tag)?;
    Ok((comm.envelope(kind, comm.rank as i32, to.tag), peer.map(|peer| comm.slot_of(rank, peer))))
}

/// Checks a receive's source and tag, and gives the pattern that its message must match.
#[inline(always)]
pub(super) fn check_source(comm: &Comm, kind: ContextKind, origin: RankAndTag) -> Result<Envelope> {
    if origin.rank != abi::ANY_SOURCE {
        comm.check_peer(origin.rank, "source")?;
    }
    if origin.tag != abi::ANY_TAG {
        check_tag(origin.tag)?;
    }
    Ok(comm.envelope(kind, origin.rank, origin.tag))
}

/// What the message of a receive is compared with when it completes.
#[derive(Clone, Copy)]
struct Expected {
    expects: Signature,
    /// Whether the buffer has gaps, so that the message must end between its elements.
    has_gaps: bool,
}

impl Expected {
    #[inline]
    fn of(into: &crate::buffer::Buffer, expects: Signature) -> Self {
        Self { expects, has_gaps: into.start().is_none() }
    }
}

impl Engine {
    #[inline]
    pub(super) fn check_send(
        &self,
        handle: u32,
        kind: ContextKind,
        data: Buffer,
        to: RankAndTag,
        mode: Mode,
    ) -> Result<Send> {
        let comm = self.comm(handle)?;
        let (data, datatype) = self.typed_buffer(data)?;
        let signature = datatype.map_or(Signature::ANY, |datatype| datatype.signature(data.len()));
        self.refuse_null_if_revoked(comm, to.rank)?;
        let (envelope, to) = check_destination(&self.rank, comm, kind, to)?;
        Ok(Send { to, envelope, data, signature, mode, comm: handle, session: comm.session })
    }

    #[inline(always)]
    fn check_pattern(
        &self,
        handle: u32,
        kind: ContextKind,
        origin: RankAndTag,
    ) -> Result<(Envelope, Senders)> {
        let comm = self.comm(handle)?;
        self.refuse_null_if_revoked(comm, origin.rank)?;
        Ok((check_source(comm, kind, origin)?, comm.senders(&self.rank, origin.rank)))
    }

    /// With any other peer, it is the transfer that fails.
    #[inline(always)]
    fn refuse_null_if_revoked(&self, comm: &Comm, peer: i32) -> Result<()> {
        (peer == abi::PROC_NULL)
            .then(|| self.rank.revocation(comm.context))
            .flatten()
            .map_or(Ok(()), Err)
    }

    #[inline(always)]
    pub(super) fn check_receive(
        &self,
        handle: u32,
        kind: ContextKind,
        data: Buffer,
        origin: RankAndTag,
    ) -> Result<Receive> {
        let (envelope, senders) = self.check_pattern(handle, kind, origin)?;
        let (into, datatype) = self.typed_buffer(data)?;
        let expects = datatype.map_or(Signature::ANY, |datatype| datatype.kind);
        Ok(Receive { envelope, senders, into, expects })
    }

    /// Records in a receive's request what its message will be compared with.
    #[inline]
    fn expect(&mut self, handle: u32, expected: Expected, datatype: u32) -> Result<u32> {
        let Expected { expects, has_gaps } = expected;
        let request = self.requests.get_mut(handle)?;
        (request.site, request.expects, request.has_gaps) =
            (self.observer.site(), expects, has_gaps);
        if has_gaps || expects.is_mixed() {
            request.datatype = Some(self.datatypes.get(datatype)?.clone());
        }
        Ok(handle)
    }

    #[inline]
    fn observe_origin(&self, comm: u32, origin: RankAndTag) {
        if self.observer.is_active()
            && let Ok(comm) = self.comm(comm)
        {
            self.observer
                .observe_envelope(comm.world_rank_of(&self.rank, origin.rank as u32), origin.tag);
        }
    }

    #[inline]
    pub(super) fn start_send(
        &mut self,
        send: &Send,
        cancellable: bool,
    ) -> Result<(State, CancelHandle)> {
        let Some(to) = send.to else {
            return Ok((State::done(Outcome::FROM_PROC_NULL), CancelHandle::default()));
        };
        let issue = || self.rank.transport.borrow_mut().new_cancel_token(&self.rank);
        let token = if cancellable { issue() } else { CancelToken::NONE };
        let synchronous = send.mode == Mode::Synchronous;
        let mut options =
            SendOptions { synchronous, token, signature: send.signature, debug_header: None };
        if self.observer.is_active() {
            options = self.observer.observe_send(send, options);
        }
        if send.mode == Mode::Buffered {
            let attached = self.attached_buffers.serving(send)?;
            if !attached.has_room(send.data.len()) {
                self.progress();
            }
            let transfer = attached.send(&self.rank, to, send, options)?.map(|(transfer, rest)| {
                let task = self.tasks.spawn(&self.rank.ready, boxed(rest));
                self.tasks.detach(task);
                transfer
            });
            return Ok((State::done(Outcome::EMPTY), CancelHandle { token, transfer, to }));
        }
        let mut transport = self.rank.transport.borrow_mut();
        let transfer = transport.send(&self.rank, to, send.envelope, &send.data, options)?;
        let state = transfer.map_or(State::done(()), State::Transfer);
        Ok((state, CancelHandle { token, transfer, to }))
    }

    #[inline]
    pub(super) fn start_receive(&mut self, receive: Receive) -> Result<State> {
        if receive.envelope.source == abi::PROC_NULL {
            return Ok(State::done(Outcome::FROM_PROC_NULL));
        }
        self.observer.observe_receive(&receive);
        self.post_unposted();
        self.rank.receive(receive.envelope, receive.senders, receive.into).map(State::Transfer)
    }

    #[inline(never)]
    fn general_send(
        &mut self,
        comm: u32,
        data: Buffer,
        to: RankAndTag,
        mode: Mode,
        form: Form,
    ) -> Result<u32> {
        let send = self.check_send(comm, ContextKind::Messages, data, to, mode)?;
        self.requests.ensure_room()?;
        self.observer.observe_form(form);
        if form == Form::Persistent {
            return self.add_persistent(comm, Persistent::Send(send));
        }
        match self.start_send(&send, form == Form::Nonblocking)? {
            (State::Done(_), _) if form == Form::Blocking => Ok(abi::REQUEST_NULL),
            (state, cancel_handle) => self.requests.insert(Request {
                cancel_handle,
                site: self.observer.site(),
                ..Request::new(comm, state)
            }),
        }
    }

    #[inline(never)]
    fn general_receive(
        &mut self,
        comm: u32,
        data: Buffer,
        origin: RankAndTag,
        form: Form,
    ) -> Result<u32> {
        let receive = self.check_receive(comm, ContextKind::Messages, data, origin)?;
        self.requests.ensure_room()?;
        self.observer.observe_form(form);
        self.observe_origin(comm, origin);
        let expected = Expected::of(&receive.into, receive.expects);
        let request = if form == Form::Persistent {
            self.add_persistent(comm, Persistent::Receive(receive))?
        } else {
            let state = self.start_receive(receive)?;
            self.add_request(comm, state)?
        };
        self.requests.get_mut(request)?.outlasts_failures = form != Form::Blocking;
        self.expect(request, expected, data.datatype)
    }

    fn check_owner(&self, owner: u32) -> Result<()> {
        match owner {
            0 => self.lifecycle.ensure_open(),
            _ if owner < 4096 || Kind::Comm.marks(owner) => self.comm(owner).map(drop),
            _ => self.lifecycle.ensure_session(owner),
        }
    }
}

/// What a probe finds now. With `claim` it is a matched probe, which takes the message out of the
/// queue.
fn probe_now(
    rank: &Rank,
    comm: u32,
    (pattern, senders): &(Envelope, Senders),
    claim: bool,
    blocks: bool,
) -> Option<Completed> {
    if let Some(revocation) = senders.as_ref().and_then(|it| rank.revocation(it.context)) {
        return Some(Outcome::failed(revocation).into());
    }
    let chosen = rank.transport.borrow_mut().pattern_to_probe(rank, *pattern, blocks);
    (chosen.and_then(|pattern| find(rank, comm, pattern, claim)))
        .or_else(|| Some(Outcome::failed(rank.loss_among(senders.as_ref()?)?).into()))
}

fn find(rank: &Rank, comm: u32, pattern: Envelope, claim: bool) -> Option<Completed> {
    if pattern.source == abi::PROC_NULL {
        let created = Created::Handle(abi::MESSAGE_NO_PROC);
        return Some(Completed { outcome: Outcome::FROM_PROC_NULL, created });
    }
    let mut transport = rank.transport.borrow_mut();
    let (envelope, bytes, created) = if claim {
        let message = transport.take_unexpected(rank, pattern)?;
        (message.0, message.1.len(), Created::Message(Box::new((comm, message))))
    } else {
        let (envelope, bytes) = transport.peek(rank, pattern)?;
        (envelope, bytes, Created::Handle(0))
    };
    Some(Completed { outcome: SimpleStatus::of(envelope, bytes).outcome(), created })
}

impl Messages for Engine {
    #[inline(always)]
    fn send(
        &mut self,
        comm: u32,
        data: Buffer,
        to: RankAndTag,
        mode: Mode,
        form: Form,
    ) -> Result<u32> {
        if mode == Mode::Standard
            && let Some(request) = attempt!(self.try_send(comm, data, to, form))
        {
            return Ok(request);
        }
        self.general_send(comm, data, to, mode, form)
    }

    #[inline(always)]
    fn receive(&mut self, comm: u32, data: Buffer, origin: RankAndTag, form: Form) -> Result<u32> {
        if form != Form::Persistent
            && let Some(request) = attempt!(self.try_receive(comm, data, origin))
        {
            return Ok(request);
        }
        self.general_receive(comm, data, origin, form)
    }

    #[inline(always)]
    fn receive_soon(&mut self, comm: u32, data: Buffer, origin: RankAndTag) -> Result<Delivered> {
        if let Some(delivered) = attempt!(self.try_receive_soon(comm, data, origin)) {
            return Ok(delivered);
        }
        let request = self.general_receive(comm, data, origin, Form::Blocking)?;
        Ok(Delivered { status: SimpleStatus::NOTHING.status(), request })
    }

    fn exchange(
        &mut self,
        comm: u32,
        outgoing: Buffer,
        to: RankAndTag,
        incoming: Buffer,
        origin: RankAndTag,
        replace: bool,
    ) -> Result<u32> {
        if let Some(request) = attempt!(self.try_exchange(comm, (outgoing, to), (incoming, origin)))
        {
            return Ok(request);
        }
        let mut send =
            self.check_send(comm, ContextKind::Messages, outgoing, to, Mode::Standard)?;
        let receive = self.check_receive(comm, ContextKind::Messages, incoming, origin)?;
        self.requests.ensure_room()?;
        if replace && send.to.is_some() && receive.envelope.source != abi::PROC_NULL {
            send.data = self.rank.copy_of(&send.data)?;
        }
        let expected = Expected::of(&receive.into, receive.expects);
        let (State::Transfer(sending), _) = self.start_send(&send, false)? else {
            let state = self.start_receive(receive)?;
            let request = self.add_request(comm, state)?;
            return self.expect(request, expected, incoming.datatype);
        };
        self.observer.observe_receive(&receive);
        self.post_unposted();
        let (rank, Receive { envelope, senders, into, .. }) = (self.rank.clone(), receive);
        let work = async move {
            let received = match envelope.source {
                abi::PROC_NULL => Outcome::FROM_PROC_NULL,
                _ => rank.pending(rank.receive(envelope, senders, into)).outcome().await,
            };
            rank.wait(sending).await.error.map_or(Ok(received), Err)
        };
        let request = self.spawn(comm, Purpose::Local("the two halves of a send-receive"), work)?;
        self.expect(request, expected, incoming.datatype)
    }

    fn probe(&mut self, comm: u32, origin: RankAndTag, claim: bool) -> Result<u32> {
        let pattern = self.check_pattern(comm, ContextKind::Messages, origin)?;
        let rank = self.rank.clone();
        self.observe_origin(comm, origin);
        self.spawn(comm, Purpose::Probe(pattern.0), async move {
            Ok(rank
                .traffic
                .until(&rank.ready, || probe_now(&rank, comm, &pattern, claim, true))
                .await)
        })
    }

    fn try_probe(&mut self, comm: u32, origin: RankAndTag, claim: bool) -> Result<Sighting> {
        let pattern = self.check_pattern(comm, ContextKind::Messages, origin)?;
        self.messages.ensure_room()?;
        self.progress();
        let outcome = probe_now(&self.rank, comm, &pattern, claim, false);
        if let Some(Completed { outcome: Outcome { error: Some(loss), .. }, .. }) = outcome {
            return Err(loss);
        }
        self.observe_origin(comm, origin);
        if outcome.is_none() {
            self.observer.observe_miss();
            self.observer.polling.missed_probe.set(Some((comm, pattern.0)));
        }
        Ok(Sighting {
            found: outcome.is_some(),
            status: self.status(&mut outcome.unwrap_or(Outcome::EMPTY.into())),
        })
    }

    fn receive_claimed(&mut self, message: u32, data: Buffer) -> Result<u32> {
        self.lifecycle.ensure_open()?;
        let (into, datatype) = self.typed_buffer(data)?;
        let expected =
            Expected::of(&into, datatype.map_or(Signature::ANY, |datatype| datatype.kind));
        if message == abi::MESSAGE_NO_PROC {
            return self.add_request(abi::COMM_NULL, State::done(Outcome::FROM_PROC_NULL));
        }
        self.requests.ensure_room()?;
        let (comm, message) = self.messages.remove(message)?;
        self.observer.observe_receive_buffer(&into);
        let receiving =
            self.rank.transport.borrow_mut().receive_matched(&self.rank, message, into)?;
        let request = self.add_request(comm, State::Transfer(receiving))?;
        self.expect(request, expected, data.datatype)
    }

    fn attach(&mut self, owner: u32, mut room: Attachment) -> Result<()> {
        self.check_owner(owner)?;
        if room.address == abi::BUFFER_AUTOMATIC {
            room.size = 0;
        }
        ensure!(room.size >= 0, Arg, "the buffer's size {} is negative", room.size);
        self.rank.guest_bytes(room.address, room.size as u64)?;
        self.attached_buffers.attach(owner, room)
    }

    fn flush(&mut self, owner: u32) -> Result<u32> {
        self.check_owner(owner)?;
        let comm = if self.comm(owner).is_ok() { owner } else { abi::COMM_NULL };
        let (rank, attached) = (self.rank.clone(), self.attached_buffers.get(owner));
        self.spawn(comm, Purpose::Local("its buffered sends to be received"), async move {
            if let Some(attached) = attached {
                attached.flush(&rank).await;
            }
            Ok(())
        })
    }

    fn detach(&mut self, owner: u32) -> Result<Attachment> {
        self.check_owner(owner)?;
        let attachment = self.attached_buffers.detach(owner).map(|attached| attached.attachment);
        Ok(attachment.unwrap_or(Attachment { address: Address::NULL, size: 0 }))
    }
}
