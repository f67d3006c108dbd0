//! Checks that each byte which a call's count and datatype name belongs to an object.

use std::ops::{ControlFlow, Range};

use super::objects::bytes;
use super::shadow::Shadow;
use crate::buffer::{Buffer, Runs};
use crate::collective::Call;
use crate::debug::check::MOST_SPANS;
use crate::debug::{Misuse, Observer, RawFinding};
use crate::wit::{MemoryUse, Operation};

/// Blocks that are closer than this are first checked as one range, with the gaps between them.
const CLOSE: u64 = 4096;

fn span_of(runs: Runs) -> Range<u64> {
    runs.span().0 as u64..runs.span().1 as u64
}

fn first_invalid(shadow: &Shadow, buffer: &Buffer) -> Option<u64> {
    let found = buffer.try_runs(|runs| {
        if runs.count > 1
            && runs.stride.unsigned_abs() < CLOSE
            && shadow.first_invalid(&span_of(runs)).is_none()
        {
            return ControlFlow::Continue(());
        }
        let block = |index| Runs::one(runs.offset + runs.stride * index as i64, runs.block);
        let invalid =
            (0..runs.count).find_map(|index| shadow.first_invalid(&span_of(block(index))));
        invalid.map_or(ControlFlow::Continue(()), ControlFlow::Break)
    });
    found.break_value()
}

/// From the lowest byte of some buffers to their highest.
fn reach(parts: &[Buffer]) -> Range<u64> {
    let (mut start, mut end) = (u64::MAX, 0);
    for part in parts {
        let _: ControlFlow<()> = part.try_runs(|runs| {
            (start, end) = (start.min(span_of(runs).start), end.max(span_of(runs).end));
            ControlFlow::Continue(())
        });
    }
    start..end
}

impl Observer {
    /// The present call reads or writes a buffer.
    pub fn examine_buffer(&self, buffer: &Buffer, what: MemoryUse) {
        self.examine_parts(std::slice::from_ref(buffer), what, "the buffer", None);
    }

    /// The present call reads one buffer and writes another, with no message.
    pub fn examine_copy(&self, from: &Buffer, to: &Buffer) {
        self.examine_parts(std::slice::from_ref(from), MemoryUse::Load, "the input buffer", None);
        self.examine_parts(std::slice::from_ref(to), MemoryUse::Store, "the output buffer", None);
    }

    pub(in crate::debug) fn examine_collective(&self, call: &Call) {
        use Operation::*;
        if !self.has_sanitizer() {
            return;
        }
        let ranks = |verb| {
            Some(call.channel.peers()).filter(|&it| it > 1).map(|it| format!("{it} ranks {verb}"))
        };
        let (send, receive) = (call.send.parts(), call.receive.parts());
        let (name, needs) = match call.operation {
            Scatter | Scatterv => ("the root's buffer", ranks("get")),
            Alltoall | Alltoallv | Alltoallw => ("the send buffer", ranks("get")),
            _ => ("the send buffer", None),
        };
        // In place, the receive buffer's report says more.
        if !call.in_place || matches!(call.operation, Scatter | Scatterv) {
            self.examine_parts(send, MemoryUse::Load, name, needs);
        }
        let (name, needs) = match call.operation {
            Gather | Gatherv => ("the root's buffer", ranks("send")),
            Allgather | Allgatherv | Alltoall | Alltoallv | Alltoallw => {
                ("the receive buffer", ranks("send"))
            }
            Bcast => ("the buffer", None),
            _ => ("the receive buffer", None),
        };
        let only_gives = call.is_root()
            && matches!(call.operation, Bcast | Scatter | Scatterv)
            && (call.in_place || call.operation == Bcast);
        self.examine_parts(
            receive,
            if only_gives { MemoryUse::Load } else { MemoryUse::Store },
            name,
            needs,
        );
    }

    /// `needs` says who wants so many bytes, unless it is just the count and the datatype.
    pub(super) fn examine_parts(
        &self,
        parts: &[Buffer],
        what: MemoryUse,
        name: &str,
        needs: Option<String>,
    ) {
        self.sanitize(|it| {
            let Some(invalid) = parts.iter().find_map(|part| first_invalid(&it.shadow, part)) else {
                let spans = parts.iter().flat_map(|part| part.spans(MOST_SPANS));
                return it.pending.examine_call(self, spans, what);
            };
            let (object, reach) = (it.objects.around(invalid), reach(parts));
            let needed = reach.end - reach.start;
            let message = if object.is_overrun_from(reach.start) {
                let (held, needs) = (bytes(object.bytes.end - reach.start), needs.unwrap_or("the call names".into()));
                let relation = if reach.start == object.bytes.start { "is" } else { "is the end of" };
                format!("{name} holds {held}, and {needs} {needed}; it {relation} {}, so check the count and the datatype", object.name())
            } else {
                format!("{name} of {} {}", bytes(needed), object.fault(reach.start, invalid))
            };
            let participants = [vec![self.participant("gave the buffer", self.site())], object.history(self)].concat();
            self.fail_with(RawFinding { kind: Misuse::InvalidAccess, message, participants });
        });
    }
}
