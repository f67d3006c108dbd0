//! What a program leaves behind when it ends MPI.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::Engine;
use crate::comm::Lane;
use crate::debug::{Misuse, Participant, RawFinding, Site};
use crate::handles::without_generation;
use crate::rank::Rank;
use crate::request::State;

/// A report lists at most so many places.
const LISTED: usize = 16;

/// Where the rank's handles were made. A handle's number is used again, so this stays bounded.
#[derive(Default)]
pub struct Origins(FxHashMap<u32, Site>);

impl Engine {
    /// Notes the handles that the import which has just run has made.
    pub(in crate::debug) fn note_origins(&mut self, request: Option<u32>) {
        let made = [
            request,
            self.comms.take_latest(),
            self.groups.take_latest(),
            self.datatypes.take_latest(),
            self.ops.take_latest(),
            self.messages.take_latest(),
            self.windows.take_latest(),
        ];
        let origins = &mut self.rank.observer.origins.borrow_mut().0;
        origins.extend(
            made.into_iter().flatten().map(|it| (without_generation(it), self.rank.site())),
        );
    }

    /// One charge for each site and kind of thing.
    fn list<'a>(
        &self,
        verb: &str,
        handles: impl Iterator<Item = (&'a str, u32)>,
    ) -> Vec<Participant> {
        let origins = &self.rank.observer.origins.borrow().0;
        let site = |handle| origins.get(&without_generation(handle)).copied().unwrap_or_default();
        let kinds = BTreeSet::from_iter(handles.map(|(noun, handle)| (site(handle), noun)));
        kinds
            .into_iter()
            .map(|(site, noun)| self.rank.participant(format!("{verb} {noun}"), site))
            .collect()
    }

    /// For the call that ends MPI: unfinished operations are an error, and other handles are listed.
    pub(crate) fn check_leftovers(&self) {
        let requests = |active| {
            let all = self.requests.iter().filter(|(_, request)| !request.is_backlog());
            all.filter(move |(_, request)| matches!(request.state, State::Inactive) != active)
        };
        let unfinished = (requests(true).map(|(handle, _)| ("a request", handle)))
            .chain(self.messages.iter().map(|(handle, _)| ("a matched message", handle)));
        let mut participants = self.list("left", unfinished);
        participants.truncate(LISTED);
        if !participants.is_empty() {
            participants.push(self.rank.participant("ended MPI", self.rank.site()));
            let message = "an operation was started and never completed".into();
            return self.rank.accuse(RawFinding { kind: Misuse::Leftover, message, participants });
        }
        let leaked = (requests(false).map(|(handle, _)| ("a persistent request", handle)))
            .chain(self.comms.iter().map(|(handle, _)| ("a communicator", handle)))
            .chain(self.groups.iter().map(|(handle, _)| ("a group", handle)))
            .chain(self.datatypes.freeable().map(|handle| ("a datatype", handle)))
            .chain(self.ops.iter().map(|(handle, _)| ("an op", handle)))
            .chain(self.windows.iter().map(|(handle, _)| ("a window", handle)));
        let mut participants = self.list("made", leaked);
        // Rust's handles free themselves, or are the SDK's for good.
        participants.retain(|participant| participant.site.is_whole());
        participants.truncate(LISTED);
        if !participants.is_empty() {
            let message = "some handles were never freed".into();
            self.rank.seams.warn(RawFinding { kind: Misuse::Leak, message, participants });
        }
    }
}

impl Rank {
    /// Once all ranks have reached `MPI_Finalize`, no message of a collective may be left, and in a
    /// strict job none at all.
    pub(crate) async fn refuse_leftover_messages(&self, contexts: &[[u64; 2]]) {
        // The last rank to come to a barrier has not looked at its mailbox since.
        self.take_mail();
        if let Some(stray) = self.stray_calls(contexts).first() {
            // Only the sender knows its line, and a deadlock has every rank tell what it knows.
            self.observer.abandoned.set(Some((stray.sender, stray.number)));
            return std::future::pending().await;
        }
        if self.is_strict() {
            self.refuse_unreceived();
        }
    }

    fn refuse_unreceived(&self) {
        let first = self.transport.borrow_mut().unreceived(self, Lane::Messages, 1).pop();
        let Some((label, stamp)) = first else { return };
        let (Some(rank), Some(preface)) = (self.world_rank_in(stamp.from), stamp.preface) else {
            return;
        };
        self.accuse(RawFinding {
            kind: Misuse::Leftover,
            message: format!("a message with tag {} was never received", label.tag),
            participants: vec![
                Participant { rank, did: "sent it".into(), site: preface.site },
                self.participant("ended MPI without it", self.site()),
            ],
        });
    }
}
