//! What happens before and after each import of an observed rank, and the methods by which an import
//! says what it does.

use super::tracer::Tracer;
use super::{CallId, LinkKind, Observer, Site, Use};
use crate::arena::control;
use crate::buffer::Buffer;
use crate::collective::Call;
use crate::pt2pt::{Receive, Send};
use crate::transport::{DebugHeader, Outcome, SendOptions};
use crate::window::{Access, Action, Window};
use crate::wit::{FUNCTIONS, Form, MemoryUse, Mode, Operation};
use crate::{Arena, Place, Slot, Stop};

impl Observer {
    /// Whether the seed decides the order of turns. In a simulated job, modelled time does.
    pub fn takes_random_turns(&self) -> bool {
        self.schedule.is_some() && self.rank.simulation.is_none()
    }

    /// With a seed, a blocking import of a rank without threads first gives the turn away.
    pub fn await_turn(&self) -> Result<(), Stop> {
        let (Some(schedule), rank) = (&self.schedule, &*self.rank) else { return Ok(()) };
        if !self.resumes.replace(true) && self.takes_random_turns() {
            schedule.pass(&*rank.host, rank.slot, 0);
        }
        schedule.wait(&*rank.host, rank.slot).map_or(Ok(()), |_| Err(Stop::Park))
    }

    /// With a seed, gives the turn away until the rank has work.
    pub fn pass_turn(&self) {
        if let Some(schedule) = &self.schedule {
            self.rank.prepare_to_sleep();
            schedule.give_up_turn(&self.rank.host, self.rank.slot, 0);
        }
    }

    #[inline(never)]
    pub fn before_import(&self, import: usize) {
        let rank = &*self.rank;
        // One MPI call may make several imports. Clearing the stored site tells the next call from
        // the same site apart from a further import of this one.
        let stored = self.read_site_word();
        let site = Site(stored & !Site::REPEATED);
        if site != Site::UNKNOWN {
            self.polling.begin_call(stored & Site::REPEATED != 0);
            rank.host.store(rank.map.control(rank.slot, control::SITE), site.0.into());
            rank.host.write(Place::guest(rank.slot, self.site_address.get().into()), &[0; 4]);
            self.site.set(site);
        }
        if self.tracks_buffers() {
            self.causality.observe(FUNCTIONS[import], site != Site::UNKNOWN || !self.stores_sites);
        }
        self.trace(|tracer| {
            tracer.thread.passed_site |= site != Site::UNKNOWN;
            tracer.before(rank, self.site(), import);
        });
    }

    /// `request` is the one that the import has made, if any.
    #[inline(never)]
    pub fn after_import(&self, parks: bool, request: Option<u32>) -> Result<(), Stop> {
        let rank = &*self.rank;
        if self.tracks_buffers() {
            self.check_buffers(request);
        }
        self.trace(|tracer| tracer.after(rank, parks, request.is_some()));
        self.stop_if_failed()?;
        self.resumes.set(parks);
        Ok(())
    }

    /// How many calls the rank has begun, if it is traced.
    pub fn calls_begun(&self) -> u64 {
        self.tracer.borrow().as_ref().map_or(0, |tracer| tracer.calls_begun)
    }

    fn trace(&self, write: impl FnOnce(&mut Tracer)) {
        if let Some(tracer) = &mut *self.tracer.borrow_mut() {
            write(tracer);
        }
    }

    #[inline]
    pub fn observe_form(&self, form: Form) {
        if self.is_active() && form != Form::Blocking {
            let persistent = form == Form::Persistent;
            let rename = if persistent { CallId::persistent } else { CallId::nonblocking };
            self.trace(|tracer| tracer.name(rename));
            self.buffers.borrow_mut().outlasts_call = true;
        }
    }

    /// The rank has started the thread with this number.
    pub fn observe_thread(&self, thread: u32) {
        self.trace(|tracer| tracer.add_thread(&self.rank, thread));
    }

    /// A poll has found nothing.
    #[inline]
    pub fn observe_miss(&self) {
        if self.is_active() {
            self.trace(|tracer| tracer.thread.missed = true);
        }
    }

    /// The request that the present import starts again.
    pub fn observe_start(&self, request: u32) {
        if self.tracks_buffers() {
            let buffers = &mut *self.buffers.borrow_mut();
            (buffers.restarted, buffers.outlasts_call) = (Some(request), true);
        }
    }

    /// Gives a send its debug header. Under `--check` it also makes the send synchronous, unless it is
    /// buffered, so that a program that relies on buffering fails.
    #[inline(never)]
    pub fn observe_send(&self, send: &Send, options: SendOptions) -> SendOptions {
        let hash = if self.checks { self.hash_of(&send.data) } else { 0 };
        let mut debug_header = DebugHeader { site: self.site(), call: 0, hash };
        self.trace(|tracer| {
            let peer = send.to.and_then(|to| self.rank.world_rank_in(to));
            tracer.moves(peer, Some(send.envelope.tag), send.data.len());
            tracer.count_traffic(&self.rank, peer, send.data.len(), false);
            debug_header.call = tracer.number();
        });
        if send.to.is_some() {
            self.examine_buffer(&send.data, MemoryUse::Load);
            self.record_buffer(&send.data, Use::Reads);
        }
        let synchronous = options.synchronous || self.checks && send.mode != Mode::Buffered;
        SendOptions { synchronous, debug_header: Some(debug_header), ..options }
    }

    #[inline(never)]
    pub fn observe_envelope(&self, peer: Option<u32>, tag: i32) {
        self.trace(|tracer| tracer.moves(peer, (tag >= 0).then_some(tag), 0));
    }

    #[inline]
    pub fn observe_receive(&self, receive: &Receive) {
        if self.is_active() && receive.envelope.source != crate::abi::PROC_NULL {
            self.observe_receive_buffer(&receive.into);
        }
    }

    #[inline(never)]
    pub fn observe_receive_buffer(&self, into: &Buffer) {
        self.examine_buffer(into, MemoryUse::Store);
        self.record_buffer(into, Use::Receives);
    }

    #[inline(never)]
    pub fn observe_completion(&self, request: u32, outcome: &Outcome) {
        self.release_buffers(request, Some(outcome));
        let Some(DebugHeader { call, .. }) = outcome.send_info.debug_header else { return };
        self.trace(|tracer| {
            let sender = self.rank.world_rank_in(outcome.send_info.from);
            tracer.moves(sender, Some(outcome.tag), outcome.bytes);
            if let Some(sender) = sender {
                tracer.link(&self.rank, LinkKind::Message, sender, call, outcome.bytes);
            }
        });
    }

    pub fn observe_operation(&self, operation: Operation) {
        self.trace(|tracer| tracer.name(|call| call.collective(operation)));
    }

    #[inline(never)]
    pub fn observe_collective(&self, call: &Call) {
        let gives_only = call.operation == Operation::Bcast && call.is_root();
        self.examine_collective(call);
        let mut bytes = 0;
        for part in call.send.parts().iter().filter(|_| !call.in_place) {
            self.record_buffer(part, Use::Reads);
            bytes += part.len();
        }
        for part in call.receive.parts() {
            self.record_buffer(part, if gives_only { Use::Reads } else { Use::Writes });
            bytes += part.len();
        }
        let root = call.root_peer().filter(|_| call.operation.has_root());
        let root = root.and_then(|root| call.channel.comm().world_rank_of(&self.rank, root));
        self.trace(|tracer| {
            tracer.moves(root, None, bytes);
            if tracer.counts_traffic() {
                for (peer, bytes) in call.contributions() {
                    let peer = call.channel.comm().world_rank_of(&self.rank, peer);
                    tracer.count_traffic(&self.rank, peer, bytes, false);
                }
            }
        });
    }

    /// The present call has marked partitions of this size ready.
    pub fn observe_partitions(&self, to: Option<Slot>, bytes: u64) {
        self.trace(|tracer| {
            let peer = to.and_then(|to| self.rank.world_rank_in(to));
            tracer.moves(peer, None, bytes);
            tracer.count_traffic(&self.rank, peer, bytes, false);
        });
    }

    #[inline(never)]
    pub fn observe_access(&self, window: &Window, member: u32, access: &Access) {
        let kind = match access.action {
            Action::Put => LinkKind::Put,
            Action::Get => LinkKind::Get,
            Action::Accumulate { .. } | Action::CompareAndSwap { .. } => LinkKind::Update,
        };
        let target = window.comm.world_rank_of(&self.rank, member);
        self.trace(|tracer| {
            tracer.moves(target, None, access.len);
            tracer.count_traffic(&self.rank, target, access.len, kind == LinkKind::Get);
            if let Some(target) = target {
                tracer.link(&self.rank, kind, target, 0, access.len);
            }
        });
    }

    /// The present call locks, unlocks or flushes a window's member.
    #[inline]
    pub fn observe_target(&self, window: &Window, member: u32) {
        if self.is_active() {
            self.observe_envelope(window.comm.world_rank_of(&self.rank, member), -1);
        }
    }
}
