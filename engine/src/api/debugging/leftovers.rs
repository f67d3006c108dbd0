//! What a program leaves behind when it finalizes: unfinished operations, and handles that it has not
//! freed.

use std::collections::BTreeSet;

use crate::Engine;
use crate::debug::{Misuse, Participant, RawFinding};
use crate::handles::without_generation;
use crate::request::State;

/// A report lists at most this many sites.
const LISTED: usize = 16;

impl Engine {
    /// Notes the handles that the import which has just run has made.
    pub(super) fn note_creation_sites(&mut self, request: Option<u32>) {
        if !self.observer.checks {
            return;
        }
        let made = [
            request,
            self.comms.take_latest(),
            self.groups.take_latest(),
            self.datatypes.take_latest(),
            self.ops.take_latest(),
            self.messages.take_latest(),
            self.windows.take_latest(),
        ];
        let site = self.observer.site();
        self.creation_sites
            .extend(made.into_iter().flatten().map(|it| (without_generation(it), site)));
    }

    /// One participant for each site and kind of handle.
    fn list<'a>(
        &self,
        verb: &str,
        handles: impl Iterator<Item = (&'a str, u32)>,
    ) -> Vec<Participant> {
        let site = |handle| {
            self.creation_sites.get(&without_generation(handle)).copied().unwrap_or_default()
        };
        let kinds = BTreeSet::from_iter(handles.map(|(noun, handle)| (site(handle), noun)));
        kinds
            .into_iter()
            .map(|(site, noun)| self.observer.participant(format!("{verb} {noun}"), site))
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
            participants.push(self.observer.participant("ended MPI", self.observer.site()));
            let message = "an operation was started and never completed".into();
            return self.observer.fail_with(RawFinding {
                kind: Misuse::Leftover,
                message,
                participants,
            });
        }
        let leaked = (requests(false).map(|(handle, _)| ("a persistent request", handle)))
            .chain(self.comms.iter().map(|(handle, _)| ("a communicator", handle)))
            .chain(self.groups.iter().map(|(handle, _)| ("a group", handle)))
            .chain(self.datatypes.freeable().map(|handle| ("a datatype", handle)))
            .chain(self.ops.iter().map(|(handle, _)| ("an op", handle)))
            .chain(self.windows.iter().map(|(handle, _)| ("a window", handle)));
        let mut participants = self.list("made", leaked);
        // Only C's calls count. Rust's handles free themselves, or belong to the SDK for the whole run.
        participants.retain(|participant| participant.site.is_whole());
        participants.truncate(LISTED);
        if !participants.is_empty() {
            let message = "some handles were never freed".into();
            self.rank.host.warn(RawFinding { kind: Misuse::Leak, message, participants });
        }
    }
}
