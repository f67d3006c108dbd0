//! A shorter way through the usual sends and receives: of a named type with no gaps, in a job that
//! nothing observes. Each does nothing and gives `None` unless the call is such and legal, which leaves
//! the work and the wording of errors to the general way.

use crate::buffer;
use crate::comm::{Lane, TAG_LIMIT};
use crate::datatype::Signature;
use crate::guest::Wire;
use crate::rank::Rank;
use crate::request::{Moved, Request, State};
use crate::transport::{EAGER_LIMIT, Label, Receipt, Ticket, TransferId, Transport};
use crate::wit::{Buffer, Delivered, Envelope, Form, Status};
use crate::{Engine, Stop, abi};

/// How a receive has started.
#[derive(Clone, Copy)]
enum Started {
    Moved(Moved),
    Posted(TransferId),
}

/// A checked receive.
pub(super) struct Wanted {
    pub pattern: Label,
    pub into: buffer::Buffer,
    pub expects: Signature,
}

impl Wanted {
    /// `spins` is for a receive that blocks.
    #[inline(always)]
    fn take(&self, rank: &Rank, transport: &mut Transport, spins: bool) -> Option<Moved> {
        let Self { pattern, into, expects } = self;
        // That may wake a task, which must then not wait for a spin.
        let spins = !transport.serve_posted(rank) && spins;
        let fits = |len, signature: Signature| len <= into.len() && signature.suits(*expects);
        let (label, bytes) = transport.receive_at_once(rank, *pattern, into, fits, spins)?;
        Some(Moved::of(label, bytes))
    }
}

impl Engine {
    /// A standard send that leaves at once.
    #[inline(always)]
    pub(in crate::api) fn try_send(
        &mut self,
        handle: u32,
        data: Buffer,
        to: Envelope,
        form: Form,
    ) -> Option<u32> {
        let rank = &*self.rank;
        let comm =
            self.comm(handle).ok().filter(|_| !rank.is_observed() && form != Form::Persistent)?;
        let (data, datatype) =
            self.plain_buffer(data).filter(|(data, _)| data.len() <= EAGER_LIMIT)?;
        if to.rank as u32 >= comm.peers().size() || to.tag as u32 > TAG_LIMIT as u32 {
            return None;
        }
        let (label, to) = (
            comm.label(Lane::Messages, comm.rank as i32, to.tag),
            comm.slot_of(rank, to.rank as u32),
        );
        if to >= rank.agent() || form != Form::Blocking && !self.requests.has_room() {
            return None;
        }
        let mut transport = rank.transport.borrow_mut();
        let ticket =
            if form == Form::Blocking { Ticket::NONE } else { transport.draw_ticket(rank) };
        if !transport.send_at_once(
            rank,
            to,
            label,
            &data,
            (ticket, if data.is_empty() { Signature::ANY } else { datatype.kind }),
        ) {
            return None;
        }
        if form == Form::Blocking {
            return Some(abi::REQUEST_NULL);
        }
        let (receipt, site) = (Receipt { ticket, transfer: None, to }, rank.site());
        Some(self.requests.insert_with(|| Request {
            receipt,
            site,
            ..Request::new(handle, State::Moved(Moved::NOTHING))
        }))
    }

    #[inline(always)]
    fn wanted(&self, handle: u32, data: Buffer, origin: Envelope) -> Option<Wanted> {
        let comm = self.comm(handle).ok().filter(|comm| {
            !self.rank.is_observed() && !self.rank.reaches_other_jobs(comm.peers())
        })?;
        let (into, datatype) = self.plain_buffer(data)?;
        let is_legal = ((origin.rank as u32) < comm.peers().size()
            || origin.rank == abi::ANY_SOURCE)
            && (origin.tag as u32 <= TAG_LIMIT as u32 || origin.tag == abi::ANY_TAG);
        (is_legal && self.requests.has_room()).then(|| Wanted {
            pattern: comm.label(Lane::Messages, origin.rank, origin.tag),
            into,
            expects: datatype.kind,
        })
    }

    /// Receives at once if it can, and else posts the receive. `spins` is for one that blocks.
    #[inline(always)]
    fn take_or_post(&mut self, wanted: Wanted, spins: bool) -> Option<Started> {
        self.post_deferred();
        let (rank, transport) = (&*self.rank, &mut *self.rank.transport.borrow_mut());
        if let Some(moved) = wanted.take(rank, transport, spins) {
            return Some(Started::Moved(moved));
        }
        transport.receive(rank, wanted.pattern, None, wanted.into).ok().map(Started::Posted)
    }

    /// A blocking receive of a short message, which is not posted while the mailbox is empty. False
    /// once anything else needs the rank's attention.
    #[inline(always)]
    pub(in crate::api) fn await_message(
        &mut self,
        comm: u32,
        data: Buffer,
        origin: Envelope,
        status: u32,
    ) -> Result<bool, Stop> {
        self.post_deferred();
        let rank = &*self.rank;
        let (Some(wanted), Some(place)) =
            (self.wanted(comm, data, origin), rank.known_place(status, Status::SIZE as u32))
        else {
            return Ok(false);
        };
        if wanted.into.len() > EAGER_LIMIT || !rank.awaits_only_mail() {
            return Ok(false);
        }
        let transport = &mut *rank.transport.borrow_mut();
        if let Some(moved) = wanted.take(rank, transport, true) {
            let mut bytes = [0; Status::SIZE];
            moved.status().encode(&mut bytes);
            rank.seams.write_own_array(place.offset, bytes);
            return Ok(true);
        }
        if !rank.ready.is_empty()
            || transport.has_packet(rank)
            || transport.has_backlog()
            || transport.holds_match(wanted.pattern)
        {
            return Ok(false);
        }
        self.waiting.unposted = Some((comm, wanted.pattern));
        Err(Stop::Park)
    }

    #[inline(always)]
    fn add_receive(&mut self, comm: u32, started: Started, expects: Signature) -> u32 {
        let site = self.rank.site();
        let request = |state| Request { site, expects, ..Request::new(comm, state) };
        match started {
            Started::Moved(moved) => self.requests.insert_with(|| request(State::Moved(moved))),
            Started::Posted(id) => self.requests.insert_with(|| request(State::Transfer(id))),
        }
    }

    #[inline(always)]
    pub(in crate::api) fn try_receive(
        &mut self,
        comm: u32,
        data: Buffer,
        origin: Envelope,
    ) -> Option<u32> {
        let wanted = self.wanted(comm, data, origin)?;
        self.start_wanted(comm, wanted)
    }

    #[inline(always)]
    fn start_wanted(&mut self, comm: u32, wanted: Wanted) -> Option<u32> {
        // The clone lets the rest stay in registers.
        let later = self.defer(comm, &wanted);
        later.or_else(|| self.start_now(comm, Wanted { into: wanted.into.clone(), ..wanted }))
    }

    #[inline(never)]
    fn start_now(&mut self, comm: u32, wanted: Wanted) -> Option<u32> {
        let expects = wanted.expects;
        let started = self.take_or_post(wanted, false)?;
        Some(self.add_receive(comm, started, expects))
    }

    #[inline(always)]
    pub(in crate::api) fn try_receive_soon(
        &mut self,
        comm: u32,
        data: Buffer,
        origin: Envelope,
    ) -> Option<Delivered> {
        let wanted @ Wanted { expects, .. } = self.wanted(comm, data, origin)?;
        Some(match self.take_or_post(wanted, self.rank.awaits_only_mail())? {
            Started::Moved(moved) => {
                Delivered { status: moved.status(), request: abi::REQUEST_NULL }
            }
            started => Delivered {
                status: Moved::NOTHING.status(),
                request: self.add_receive(comm, started, expects),
            },
        })
    }

    /// A send-receive whose send leaves at once. It must not spin, since it may be `MPI_Isendrecv`.
    #[inline(always)]
    pub(in crate::api) fn try_exchange(
        &mut self,
        comm: u32,
        (outgoing, to): (Buffer, Envelope),
        (incoming, origin): (Buffer, Envelope),
    ) -> Option<u32> {
        let wanted = self.wanted(comm, incoming, origin)?;
        if !self.rank.transport.borrow().has_room_for(self.deferred.len() + 1) {
            return None;
        }
        self.try_send(comm, outgoing, to, Form::Blocking)?;
        Some(self.start_wanted(comm, wanted).expect("there is room for the transfer"))
    }
}
