//! Attempts at sends and receives.

use super::Blocking;
use crate::api::messages::{check_destination, check_source};
use crate::buffer::{AnyBuffer, OwnBytes};
use crate::context::ContextKind;
use crate::datatype::Signature;
use crate::guest::{Address, GuestValue};
use crate::rank::Rank;
use crate::request::{Request, State};
use crate::transport::{
    CancelHandle, CancelToken, EAGER_LIMIT, Envelope, SendOptions, SimpleStatus, TransferId,
    Transport, fits,
};
use crate::wit::{Buffer, Delivered, Envelope as RankAndTag, Form, Status};
use crate::{Engine, Stop, abi};

/// How a receive has started.
#[derive(Clone, Copy)]
enum Started {
    Done(SimpleStatus),
    Posted(TransferId),
}

/// A checked receive into a buffer of a named type with no gaps.
#[derive(Clone, Copy)]
pub(super) struct PlainReceive {
    pub pattern: Envelope,
    pub into: OwnBytes,
    pub expects: Signature,
}

impl PlainReceive {
    /// Receives the message if it is there. `spins` lets a blocking receive wait a moment for it.
    #[inline(always)]
    fn take(self, rank: &Rank, transport: &mut Transport, spins: bool) -> Option<SimpleStatus> {
        let Self { pattern, into, expects } = self;
        // Completing a posted receive may wake a task, which must not then be kept waiting by a spin.
        let spins = !transport.serve_posted(rank) && spins;
        let fits = |len, signature| fits((len, signature), (into.size(), expects));
        let (envelope, bytes) = transport.receive_immediate(rank, pattern, into, fits, spins)?;
        Some(SimpleStatus::of(envelope, bytes))
    }
}

impl Engine {
    /// A standard send that leaves at once.
    #[inline(always)]
    pub(in crate::api) fn try_send(
        &mut self,
        handle: u32,
        data: Buffer,
        to: RankAndTag,
        form: Form,
    ) -> Option<u32> {
        let (rank, comm) = (&*self.rank, self.comm(handle).ok()?);
        let (data, datatype) = self.plain_buffer(data).filter(|it| it.0.size() <= EAGER_LIMIT)?;
        let (envelope, to) = check_destination(rank, comm, ContextKind::Messages, to).ok()?;
        let to = to.filter(|&to| to < rank.agent())?;
        let mut transport = rank.transport.borrow_mut();
        let token = match form {
            Form::Blocking => CancelToken::NONE,
            Form::Nonblocking if self.requests.has_room() => transport.new_cancel_token(rank),
            _ => return None,
        };
        let signature = datatype.signature(data.size());
        let options = SendOptions { token, signature, ..SendOptions::STANDARD };
        if !transport.send_immediate(rank, to, envelope, data, options) {
            return None;
        }
        if form == Form::Blocking {
            return Some(abi::REQUEST_NULL);
        }
        let (cancel_handle, site) =
            (CancelHandle { token, transfer: None, to }, self.observer.site());
        Some(self.requests.insert_with(|| Request {
            cancel_handle,
            site,
            ..Request::new(handle, State::Succeeded(SimpleStatus::NOTHING))
        }))
    }

    #[inline(always)]
    fn plain_receive(&self, handle: u32, data: Buffer, origin: RankAndTag) -> Option<PlainReceive> {
        let comm = self.comm(handle).ok().filter(|it| !self.rank.reaches_other_jobs(it.peers()))?;
        let (into, datatype) = self.plain_buffer(data)?;
        let pattern = check_source(comm, ContextKind::Messages, origin).ok()?;
        let receive = PlainReceive { pattern, into, expects: datatype.kind };
        (pattern.source != abi::PROC_NULL && self.requests.has_room()).then_some(receive)
    }

    /// Receives at once if it can, and otherwise posts the receive.
    #[inline(always)]
    fn take_or_post(&mut self, receive: PlainReceive, spins: bool) -> Option<Started> {
        self.post_unposted();
        let (rank, transport) = (&*self.rank, &mut *self.rank.transport.borrow_mut());
        if let Some(status) = receive.take(rank, transport, spins) {
            return Some(Started::Done(status));
        }
        let into = receive.into.to_buffer(&rank.host);
        transport.receive(rank, receive.pattern, None, into).ok().map(Started::Posted)
    }

    /// `MPI_Recv` of a short message, which writes its `status`. While the mailbox is empty, the rank
    /// parks without posting the receive. It declines once anything else needs the rank's attention.
    #[inline(always)]
    pub(in crate::api) fn try_blocking_receive(
        &mut self,
        comm: u32,
        data: Buffer,
        origin: RankAndTag,
        status: Address,
    ) -> Option<Blocking> {
        self.post_unposted();
        let rank = &*self.rank;
        let receive = self.plain_receive(comm, data, origin)?;
        let place = rank.known_place(status, Status::SIZE as u32)?;
        if receive.into.size() > EAGER_LIMIT || !rank.awaits_only_packets() {
            return None;
        }
        let transport = &mut *rank.transport.borrow_mut();
        if let Some(status) = receive.take(rank, transport, true) {
            let mut bytes = [0; Status::SIZE];
            status.status().encode(&mut bytes);
            rank.host.write_own_array(place.offset, bytes);
            return Some(Ok(()));
        }
        if !rank.ready.is_empty()
            || transport.has_packet(rank)
            || transport.has_backlog()
            || transport.has_unexpected(receive.pattern)
            || !self.may_park_in_attempt()
        {
            return None;
        }
        self.waiting.blocking_receive = Some((comm, receive.pattern));
        Some(Err(Stop::Park))
    }

    #[inline(always)]
    fn add_receive(&mut self, comm: u32, started: Started, expects: Signature) -> u32 {
        let site = self.observer.site();
        let request = |state| Request { site, expects, ..Request::new(comm, state) };
        match started {
            Started::Done(status) => {
                self.requests.insert_with(|| request(State::Succeeded(status)))
            }
            Started::Posted(id) => self.requests.insert_with(|| request(State::Transfer(id))),
        }
    }

    #[inline(always)]
    pub(in crate::api) fn try_receive(
        &mut self,
        comm: u32,
        data: Buffer,
        origin: RankAndTag,
    ) -> Option<u32> {
        let receive = self.plain_receive(comm, data, origin)?;
        self.start_plain_receive(comm, receive)
    }

    #[inline(always)]
    fn start_plain_receive(&mut self, comm: u32, receive: PlainReceive) -> Option<u32> {
        let PlainReceive { pattern, into, expects } = receive;
        // The call that is not inlined takes the parts, so that the whole stays in registers.
        self.keep_unposted(comm, receive).or_else(|| {
            self.start_now(comm, (pattern.context, pattern.source, pattern.tag), into, expects)
        })
    }

    #[inline(never)]
    fn start_now(
        &mut self,
        comm: u32,
        (context, source, tag): (u64, i32, i32),
        into: OwnBytes,
        expects: Signature,
    ) -> Option<u32> {
        let receive = PlainReceive { pattern: Envelope { context, source, tag }, into, expects };
        let started = self.take_or_post(receive, false)?;
        Some(self.add_receive(comm, started, expects))
    }

    #[inline(always)]
    pub(in crate::api) fn try_receive_soon(
        &mut self,
        comm: u32,
        data: Buffer,
        origin: RankAndTag,
    ) -> Option<Delivered> {
        let receive @ PlainReceive { expects, .. } = self.plain_receive(comm, data, origin)?;
        Some(match self.take_or_post(receive, self.rank.awaits_only_packets())? {
            Started::Done(status) => {
                Delivered { status: status.status(), request: abi::REQUEST_NULL }
            }
            started => Delivered {
                status: SimpleStatus::NOTHING.status(),
                request: self.add_receive(comm, started, expects),
            },
        })
    }

    /// A send-receive whose send leaves at once. It must not spin, since it may be `MPI_Isendrecv`.
    #[inline(always)]
    pub(in crate::api) fn try_exchange(
        &mut self,
        comm: u32,
        (outgoing, to): (Buffer, RankAndTag),
        (incoming, origin): (Buffer, RankAndTag),
    ) -> Option<u32> {
        let receive = self.plain_receive(comm, incoming, origin)?;
        if !self.rank.transport.borrow().has_room_for(self.unposted_receives.len() + 1) {
            return None;
        }
        self.try_send(comm, outgoing, to, Form::Blocking)?;
        Some(self.start_plain_receive(comm, receive).expect("there is room for the transfer"))
    }
}
