//! What happens around each import of an observed rank, and where the imports say what they do.

use super::tracer::Tracer;
use super::{CallId, LinkKind, Site, Use};
use crate::collective::Call;
use crate::rank::Rank;
use crate::request::{Outcome, Receive, Send};
use crate::transport::{Delivery, Preface};
use crate::window::{Access, Action, Window};
use crate::wit::{Form, Mode, Operation};
use crate::{Engine, Stop};

impl Engine {
    #[inline(never)]
    pub(crate) fn before_import(&mut self, import: usize, blocking: bool) -> Result<(), Stop> {
        let (rank, observer) = (&*self.rank, &self.rank.observer);
        if let Some(schedule) = observer.schedule.filter(|_| blocking) {
            if !observer.resumes.replace(true) {
                schedule.pass(&*rank.seams, rank.slot, 0);
            }
            if schedule.wait(&*rank.seams, rank.slot).is_some() {
                return Err(Stop::Park);
            }
        }
        // Clearing the mark tells the next call at the same site from more of this one.
        let site = rank.read_mark();
        if site != Site::UNKNOWN {
            rank.seams.write(rank.mark(), &[0; 4]);
            observer.site.set(site);
        }
        rank.trace(|tracer| {
            tracer.passed_site |= site != Site::UNKNOWN;
            tracer.before(rank, import);
        });
        Ok(())
    }

    #[inline(never)]
    pub(crate) fn after_import(&mut self, parks: bool) -> Result<(), Stop> {
        let request = self.requests.take_latest();
        if self.rank.is_strict() {
            self.rank.settle_loans(request);
            self.note_origins(request);
        }
        let (rank, observer) = (&*self.rank, &self.rank.observer);
        rank.trace(|tracer| tracer.after(rank, parks, request.is_some()));
        if let Some(finding) = observer.verdict.take() {
            return Err(Stop::Misuse(finding));
        }
        observer.resumes.set(parks);
        if let Some(schedule) = observer.schedule.filter(|_| parks) {
            rank.fall_asleep();
            schedule.pass(&*rank.seams, rank.slot, 0);
        }
        Ok(())
    }
}

impl Rank {
    fn trace(&self, write: impl FnOnce(&mut Tracer)) {
        if let Some(tracer) = &mut *self.observer.tracer.borrow_mut() {
            write(tracer);
        }
    }

    #[inline]
    pub(crate) fn observe_form(&self, form: Form) {
        if self.is_observed() && form != Form::Blocking {
            let persistent = form == Form::Persistent;
            let rename = if persistent { CallId::persistent } else { CallId::nonblocking };
            self.trace(|tracer| tracer.name(rename));
            self.observer.loans.borrow_mut().outlasts_call = true;
        }
    }

    /// A poll has found nothing.
    #[inline]
    pub(crate) fn observe_miss(&self) {
        if self.is_observed() {
            self.trace(|tracer| tracer.missed = true);
        }
    }

    /// The request that the present import starts again.
    pub(crate) fn observe_start(&self, request: u32) {
        if self.is_strict() {
            let loans = &mut *self.observer.loans.borrow_mut();
            (loans.restarted, loans.outlasts_call) = (Some(request), true);
        }
    }

    /// Gives a send its preface, and in a strict job takes its buffering away.
    #[inline(never)]
    pub(crate) fn observe_send(&self, send: &Send, delivery: Delivery) -> Delivery {
        let hash = if self.is_strict() { self.hash_of(&send.data) } else { 0 };
        let mut preface = Preface { site: self.site(), call: 0, hash };
        self.trace(|tracer| {
            let peer = send.to.and_then(|to| self.world_rank_in(to));
            tracer.moves(peer, Some(send.label.tag), send.data.len());
            preface.call = tracer.number();
        });
        self.lend(&send.data, Use::Reads);
        let synchronous = delivery.synchronous || self.is_strict() && send.mode != Mode::Buffered;
        Delivery { synchronous, preface: Some(preface), ..delivery }
    }

    #[inline(never)]
    pub(crate) fn observe_envelope(&self, peer: Option<u32>, tag: i32) {
        self.trace(|tracer| tracer.moves(peer, (tag >= 0).then_some(tag), 0));
    }

    #[inline]
    pub(crate) fn observe_receive(&self, receive: &Receive) {
        if self.is_observed() && receive.label.source != crate::abi::PROC_NULL {
            self.lend(&receive.into, Use::Receives);
        }
    }

    #[inline(never)]
    pub(crate) fn observe_completion(&self, request: u32, outcome: &Outcome) {
        self.end_loans(request, Some(outcome));
        let Some(Preface { call, .. }) = outcome.stamp.preface else { return };
        self.trace(|tracer| {
            let sender = self.world_rank_in(outcome.stamp.from);
            tracer.moves(sender, Some(outcome.tag), outcome.bytes);
            if let Some(sender) = sender {
                tracer.link(self, LinkKind::Message, sender, call, outcome.bytes);
            }
        });
    }

    pub(crate) fn observe_operation(&self, operation: Operation) {
        self.trace(|tracer| tracer.name(|call| call.collective(operation)));
    }

    #[inline(never)]
    pub(crate) fn observe_collective(&self, call: &Call) {
        let gives_only = call.operation == Operation::Bcast && call.is_root();
        let mut bytes = 0;
        for part in call.send.parts().iter().filter(|_| !call.in_place) {
            self.lend(part, Use::Reads);
            bytes += part.len();
        }
        for part in call.receive.parts() {
            self.lend(part, if gives_only { Use::Reads } else { Use::Writes });
            bytes += part.len();
        }
        let root = call.root_peer().filter(|_| call.operation.has_root());
        let root = root.and_then(|root| call.channel.comm().world_rank_of(self, root));
        self.trace(|tracer| tracer.moves(root, None, bytes));
    }

    #[inline]
    pub(crate) fn observe_access(
        &self,
        window: &Window,
        member: u32,
        access: &Access,
        tracked: bool,
    ) {
        if self.is_observed() {
            window.audit_access(member, access, tracked);
            self.trace_access(window, member, access);
        }
    }

    #[inline(never)]
    fn trace_access(&self, window: &Window, member: u32, access: &Access) {
        let kind = match access.action {
            Action::Put => LinkKind::Put,
            Action::Get => LinkKind::Get,
            Action::Update { .. } | Action::Swap { .. } => LinkKind::Update,
        };
        let target = window.comm.world_rank_of(self, member);
        self.trace(|tracer| {
            tracer.moves(target, None, access.len);
            if let Some(target) = target {
                tracer.link(self, kind, target, 0, access.len);
            }
        });
    }

    /// The present call locks, unlocks or flushes a window's member.
    #[inline]
    pub(crate) fn observe_target(&self, window: &Window, member: u32) {
        if self.is_observed() {
            self.observe_envelope(window.comm.world_rank_of(self, member), -1);
        }
    }
}
