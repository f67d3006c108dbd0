//! Messages that are received as another type than they were sent, or never received at all.

use crate::context::ContextKind;
use crate::datatype::Signature;
use crate::debug::{Misuse, Observer, Participant, RawFinding, Site};
use crate::transport::Outcome;

impl Observer {
    /// Compares a message's signature with the `expected` one of its receive, which started at `site`.
    #[inline(never)]
    pub fn compare_types(&self, expected: Signature, site: Site, outcome: &Outcome) {
        let sent = outcome.send_info.signature;
        let Some(sender) = self.rank.world_rank_in(outcome.send_info.from) else { return };
        // A truncated message has an error already, and its signature is that of the whole.
        if sent.suits(expected) || outcome.error.is_some() {
            return;
        }
        if !self.is_new_warning(site, [sent, expected]) {
            return;
        }
        let sending =
            Participant { rank: sender, did: "sent it".into(), site: outcome.send_info.site() };
        let finding = mismatch(sent, expected, [sending, self.participant("received it", site)]);
        if self.checks { self.fail_with(finding) } else { self.rank.host.warn(finding) }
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

impl Observer {
    /// Once all ranks have reached `MPI_Finalize`, no message of a collective may be left, and under
    /// `--check` none at all.
    pub async fn refuse_leftover_messages(&self, contexts: &[[u64; 2]]) {
        // The last rank to come to a barrier has not looked at its mailbox since.
        self.rank.poll_mailbox();
        if let Some(unmatched) = self.unmatched_calls(contexts).first() {
            // Only the sender knows the line of its call. Waiting for ever makes this a deadlock, whose
            // report gathers what every rank knows.
            self.abandoned.set(Some((unmatched.sender, unmatched.number)));
            return std::future::pending().await;
        }
        if self.checks {
            self.refuse_unreceived();
        }
    }

    /// The present call frees the request of a receive that has started at `site`.
    pub fn warn_of_freed_receive(&self, site: Site) {
        self.warn_once(RawFinding {
            kind: Misuse::Leftover,
            message: "the request of a receive is freed, so nothing tells when its data has come; use MPI_Wait".into(),
            participants: vec![self.participant("started the receive", site), self.participant("freed its request", self.site())],
        });
    }

    fn refuse_unreceived(&self) {
        let first =
            self.rank.transport.borrow_mut().unreceived(&self.rank, ContextKind::Messages, 1).pop();
        let Some((envelope, send_info)) = first else { return };
        let (Some(rank), Some(debug_header)) =
            (self.rank.world_rank_in(send_info.from), send_info.debug_header)
        else {
            return;
        };
        self.fail_with(RawFinding {
            kind: Misuse::Leftover,
            message: format!("a message with tag {} was never received", envelope.tag),
            participants: vec![
                Participant { rank, did: "sent it".into(), site: debug_header.site },
                self.participant("ended MPI without it", self.site()),
            ],
        });
    }
}
