mod deferred;
mod plain;

pub use deferred::Deferred;

use crate::comm::{Lane, check_tag};
use crate::datatype::Signature;
use crate::debug::Use;
use crate::error::Result;
use crate::far::Senders;
use crate::handles::Kind;
use crate::rank::{Pending, Rank};
use crate::request::{Claimed, Made, Moved, Outcome, Plan, Purpose, Receive, Request, Send, State};
use crate::transport::{Delivery, Label, Receipt, Ticket};
use crate::wit::{Attachment, Buffer, Delivered, Envelope, Form, Messages, Mode, Sighting};
use crate::{Engine, abi};

/// What the message of a receive is compared with when it completes.
#[derive(Clone, Copy)]
struct Shape {
    expects: Signature,
    /// Whether the buffer has gaps, so that the message must end between its elements.
    has_gaps: bool,
}

impl Shape {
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
        lane: Lane,
        data: Buffer,
        to: Envelope,
        mode: Mode,
    ) -> Result<Send> {
        let comm = self.comm(handle)?;
        let (data, datatype) = self.typed_buffer(data)?;
        let signature = datatype.map_or(Signature::ANY, |datatype| datatype.signature(data.len()));
        let peer = comm.check_peer(to.rank, "destination")?;
        check_tag(to.tag)?;
        let label = comm.label(lane, comm.rank as i32, to.tag);
        let to = peer.map(|peer| comm.slot_of(&self.rank, peer));
        Ok(Send { to, label, data, signature, mode, comm: handle, session: comm.session })
    }

    #[inline(always)]
    fn check_pattern(&self, handle: u32, lane: Lane, origin: Envelope) -> Result<(Label, Senders)> {
        let comm = self.comm(handle)?;
        if origin.rank != abi::ANY_SOURCE {
            comm.check_peer(origin.rank, "source")?;
        }
        if origin.tag != abi::ANY_TAG {
            check_tag(origin.tag)?;
        }
        Ok((
            comm.label(lane, origin.rank, origin.tag),
            self.rank.senders(comm.peers(), origin.rank),
        ))
    }

    #[inline(always)]
    pub(super) fn check_receive(
        &self,
        handle: u32,
        lane: Lane,
        data: Buffer,
        origin: Envelope,
    ) -> Result<Receive> {
        let (label, senders) = self.check_pattern(handle, lane, origin)?;
        let (into, datatype) = self.typed_buffer(data)?;
        let expects = datatype.map_or(Signature::ANY, |datatype| datatype.kind);
        Ok(Receive { label, senders, into, expects })
    }

    /// Tells the request of a receive what its message should be.
    #[inline]
    fn expect(&mut self, handle: u32, shape: Shape, datatype: u32) -> Result<u32> {
        let Shape { expects, has_gaps } = shape;
        let request = self.requests.get_mut(handle)?;
        (request.site, request.expects, request.has_gaps) = (self.rank.site(), expects, has_gaps);
        if has_gaps || expects == Signature::MIXED {
            request.datatype = Some(self.datatypes.get(datatype)?.clone());
        }
        Ok(handle)
    }

    #[inline]
    fn observe_origin(&self, comm: u32, origin: Envelope) {
        if self.rank.is_observed()
            && let Ok(comm) = self.comm(comm)
        {
            self.rank
                .observe_envelope(comm.world_rank_of(&self.rank, origin.rank as u32), origin.tag);
        }
    }

    #[inline]
    pub(super) fn start_send(
        &mut self,
        send: &Send,
        cancellable: bool,
    ) -> Result<(State, Receipt)> {
        let Some(to) = send.to else {
            return Ok((State::Done(Outcome::FROM_NOBODY), Receipt::default()));
        };
        let ticket = if cancellable {
            self.rank.transport.borrow_mut().draw_ticket(&self.rank)
        } else {
            Ticket::NONE
        };
        let synchronous = send.mode == Mode::Synchronous;
        let mut delivery =
            Delivery { synchronous, ticket, signature: send.signature, preface: None };
        if self.rank.is_observed() {
            delivery = self.rank.observe_send(send, delivery);
        }
        if send.mode == Mode::Buffered {
            let pool = self.pools.serving(send)?;
            if !pool.has_room(send.data.len()) {
                self.progress();
            }
            let transfer = pool.send(&self.rank, &mut self.tasks, to, send, delivery)?;
            return Ok((State::Done(Outcome::EMPTY), Receipt { ticket, transfer, to }));
        }
        let transfer = self
            .rank
            .transport
            .borrow_mut()
            .send(&self.rank, to, send.label, &send.data, delivery)?;
        Ok((
            transfer.map_or(State::Done(Outcome::EMPTY), State::Transfer),
            Receipt { ticket, transfer, to },
        ))
    }

    #[inline]
    pub(super) fn start_receive(&mut self, receive: Receive) -> Result<State> {
        if receive.label.source == abi::PROC_NULL {
            return Ok(State::Done(Outcome::FROM_NOBODY));
        }
        self.rank.observe_receive(&receive);
        self.post_deferred();
        self.rank
            .transport
            .borrow_mut()
            .receive(&self.rank, receive.label, receive.senders, receive.into)
            .map(State::Transfer)
    }

    #[inline(never)]
    fn send_any(
        &mut self,
        comm: u32,
        data: Buffer,
        to: Envelope,
        mode: Mode,
        form: Form,
    ) -> Result<u32> {
        let send = self.check_send(comm, Lane::Messages, data, to, mode)?;
        self.requests.ensure_room()?;
        self.rank.observe_form(form);
        if form == Form::Persistent {
            return self.add_plan(comm, Plan::Send(send));
        }
        match self.start_send(&send, form == Form::Nonblocking)? {
            (State::Done(_), _) if form == Form::Blocking => Ok(abi::REQUEST_NULL),
            (state, receipt) => self.requests.insert(Request {
                receipt,
                site: self.rank.site(),
                ..Request::new(comm, state)
            }),
        }
    }

    #[inline(never)]
    fn receive_any(
        &mut self,
        comm: u32,
        data: Buffer,
        origin: Envelope,
        form: Form,
    ) -> Result<u32> {
        let receive = self.check_receive(comm, Lane::Messages, data, origin)?;
        self.requests.ensure_room()?;
        self.rank.observe_form(form);
        self.observe_origin(comm, origin);
        let shape = Shape::of(&receive.into, receive.expects);
        let request = if form == Form::Persistent {
            self.add_plan(comm, Plan::Receive(receive))?
        } else {
            let state = self.start_receive(receive)?;
            self.add_request(comm, state)?
        };
        self.expect(request, shape, data.datatype)
    }

    fn check_owner(&self, owner: u32) -> Result<()> {
        match owner {
            0 => self.lifecycle.ensure_open(),
            _ if owner < 4096 || Kind::Comm.marks(owner) => self.comm(owner).map(drop),
            _ => self.lifecycle.ensure_session(owner),
        }
    }
}

/// What a probe finds now.
fn sight(
    rank: &Rank,
    comm: u32,
    (pattern, senders): &(Label, Senders),
    claim: bool,
) -> Option<Outcome> {
    find(rank, comm, *pattern, claim)
        .or_else(|| rank.loss_among(senders.as_ref()?).map(Outcome::failed))
}

fn find(rank: &Rank, comm: u32, pattern: Label, claim: bool) -> Option<Outcome> {
    if pattern.source == abi::PROC_NULL {
        return Some(Outcome { made: Made::Handle(abi::MESSAGE_NO_PROC), ..Outcome::FROM_NOBODY });
    }
    let mut transport = rank.transport.borrow_mut();
    let (label, bytes, made) = if claim {
        let (label, arrival) = transport.claim_arrival(rank, pattern)?;
        (label, arrival.len(), Made::Message(Box::new(Claimed { comm, label, arrival })))
    } else {
        let (label, bytes) = transport.peek(rank, pattern)?;
        (label, bytes, Made::Handle(0))
    };
    Some(Outcome { source: label.source, tag: label.tag, bytes, made, ..Outcome::EMPTY })
}

impl Messages for Engine {
    #[inline(always)]
    fn send(
        &mut self,
        comm: u32,
        data: Buffer,
        to: Envelope,
        mode: Mode,
        form: Form,
    ) -> Result<u32> {
        if mode == Mode::Standard
            && let Some(request) = self.try_send(comm, data, to, form)
        {
            return Ok(request);
        }
        self.send_any(comm, data, to, mode, form)
    }

    #[inline(always)]
    fn receive(&mut self, comm: u32, data: Buffer, origin: Envelope, form: Form) -> Result<u32> {
        if form != Form::Persistent
            && let Some(request) = self.try_receive(comm, data, origin)
        {
            return Ok(request);
        }
        self.receive_any(comm, data, origin, form)
    }

    #[inline(always)]
    fn receive_soon(&mut self, comm: u32, data: Buffer, origin: Envelope) -> Result<Delivered> {
        if let Some(delivered) = self.try_receive_soon(comm, data, origin) {
            return Ok(delivered);
        }
        let request = self.receive_any(comm, data, origin, Form::Blocking)?;
        Ok(Delivered { status: Moved::NOTHING.status(), request })
    }

    fn exchange(
        &mut self,
        comm: u32,
        outgoing: Buffer,
        to: Envelope,
        incoming: Buffer,
        origin: Envelope,
        replace: bool,
    ) -> Result<u32> {
        if let Some(request) = self.try_exchange(comm, (outgoing, to), (incoming, origin)) {
            return Ok(request);
        }
        let mut send = self.check_send(comm, Lane::Messages, outgoing, to, Mode::Standard)?;
        let receive = self.check_receive(comm, Lane::Messages, incoming, origin)?;
        self.requests.ensure_room()?;
        if replace && send.to.is_some() && receive.label.source != abi::PROC_NULL {
            send.data = self.rank.copy_of(&send.data)?;
        }
        let shape = Shape::of(&receive.into, receive.expects);
        let (State::Transfer(sending), _) = self.start_send(&send, false)? else {
            let state = self.start_receive(receive)?;
            let request = self.add_request(comm, state)?;
            return self.expect(request, shape, incoming.datatype);
        };
        self.rank.observe_receive(&receive);
        self.post_deferred();
        let rank = self.rank.clone();
        let request =
            self.spawn(comm, Purpose::Local("the two halves of a send-receive"), async move {
                let sending = Pending::new(&rank, Ok(Some(sending)));
                let received = match receive.label.source {
                    abi::PROC_NULL => Outcome::FROM_NOBODY,
                    _ => rank.receive(receive.label, receive.senders, receive.into).outcome().await,
                };
                sending.outcome().await.error.map_or(Ok(received), Err)
            })?;
        self.expect(request, shape, incoming.datatype)
    }

    fn probe(&mut self, comm: u32, origin: Envelope, claim: bool) -> Result<u32> {
        let pattern = self.check_pattern(comm, Lane::Messages, origin)?;
        let rank = self.rank.clone();
        self.observe_origin(comm, origin);
        self.spawn(comm, Purpose::Probe(pattern.0), async move {
            Ok(rank.traffic.until(&rank.ready, || sight(&rank, comm, &pattern, claim)).await)
        })
    }

    fn try_probe(&mut self, comm: u32, origin: Envelope, claim: bool) -> Result<Sighting> {
        let pattern = self.check_pattern(comm, Lane::Messages, origin)?;
        self.messages.ensure_room()?;
        self.progress();
        let outcome = sight(&self.rank, comm, &pattern, claim);
        if let Some(Outcome { error: Some(loss), .. }) = outcome {
            return Err(loss);
        }
        self.observe_origin(comm, origin);
        if outcome.is_none() {
            self.rank.observe_miss();
        }
        Ok(Sighting {
            found: outcome.is_some(),
            status: self.status(&mut outcome.unwrap_or(Outcome::EMPTY)),
        })
    }

    fn receive_claimed(&mut self, message: u32, data: Buffer) -> Result<u32> {
        self.lifecycle.ensure_open()?;
        let (into, datatype) = self.typed_buffer(data)?;
        let shape = Shape::of(&into, datatype.map_or(Signature::ANY, |datatype| datatype.kind));
        if message == abi::MESSAGE_NO_PROC {
            return self.add_request(abi::COMM_NULL, State::Done(Outcome::FROM_NOBODY));
        }
        self.requests.ensure_room()?;
        let Claimed { comm, label, arrival } = self.messages.remove(message)?;
        self.rank.lend(&into, Use::Receives);
        let receiving =
            self.rank.transport.borrow_mut().receive_claimed(&self.rank, label, arrival, into)?;
        let request = self.add_request(comm, State::Transfer(receiving))?;
        self.expect(request, shape, data.datatype)
    }

    fn attach(&mut self, owner: u32, mut room: Attachment) -> Result<()> {
        self.check_owner(owner)?;
        if room.address == abi::BUFFER_AUTOMATIC {
            room.size = 0;
        }
        ensure!(room.size >= 0, Arg, "the buffer's size {} is negative", room.size);
        self.rank.guest_bytes(room.address, room.size as u64)?;
        self.pools.attach(owner, room)
    }

    fn flush(&mut self, owner: u32) -> Result<u32> {
        self.check_owner(owner)?;
        let comm = if self.comm(owner).is_ok() { owner } else { abi::COMM_NULL };
        let (rank, pool) = (self.rank.clone(), self.pools.get(owner));
        self.spawn(comm, Purpose::Local("its buffered sends to be received"), async move {
            Ok(if let Some(pool) = pool { pool.flush(&rank).await } else { Outcome::EMPTY })
        })
    }

    fn detach(&mut self, owner: u32) -> Result<Attachment> {
        self.check_owner(owner)?;
        Ok(self
            .pools
            .detach(owner)
            .map_or(Attachment { address: 0, size: 0 }, |pool| pool.attachment))
    }
}
