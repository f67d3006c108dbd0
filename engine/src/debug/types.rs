//! Compares the type that a message was sent as with the one that it is received as.

use super::{Misuse, Participant, RawFinding, Site};
use crate::datatype::Signature;
use crate::rank::Rank;
use crate::request::{Outcome, Request};

impl Rank {
    /// For a message whose signature is not plainly that of its receive.
    #[inline(never)]
    pub(crate) fn compare_types(&self, request: &Request, outcome: &Outcome) {
        let sent = outcome.stamp.signature;
        let expected = match &request.datatype {
            Some(datatype) => datatype.signature(outcome.bytes),
            None => request.expects,
        };
        let Some(sender) = self.world_rank_in(outcome.stamp.from) else { return };
        // Of a message that was cut short, only the whole's signature is known.
        if sent.suits(expected) || outcome.error.is_some() {
            return;
        }
        if !self.is_new_warning(request.site, [sent, expected]) {
            return;
        }
        let site = outcome.stamp.preface.map_or(Site::UNKNOWN, |preface| preface.site);
        let sending = Participant { rank: sender, did: "sent it".into(), site };
        let finding =
            mismatch(sent, expected, [sending, self.participant("received it", request.site)]);
        if self.is_strict() { self.accuse(finding) } else { self.seams.warn(finding) }
    }
}

pub(super) fn mismatch(
    sent: Signature,
    received: Signature,
    participants: [Participant; 2],
) -> RawFinding {
    let message = match (sent.name(), received.name()) {
        (None, None) => "data was sent as one mix of types and received as another".into(),
        (sent, received) => {
            let [sent, received] = [sent, received].map(|name| name.unwrap_or("a mix of types"));
            format!("data was sent as {sent} and received as {received}")
        }
    };
    RawFinding { kind: Misuse::TypeMismatch, message, participants: participants.into() }
}
