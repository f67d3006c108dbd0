//! Receives that are kept from matching, so that an exploration can choose the sender of each
//! `MPI_ANY_SOURCE`. A later receive that could take the same message is held behind such a one,
//! since it must not overtake it.

use std::collections::BTreeSet;

use super::{Envelope, TransferId, Transport};
use crate::abi::{ANY_SOURCE, ANY_TAG, PROC_NULL};
use crate::context::ContextKind;
use crate::endpoint::Endpoint;
use crate::finding::Site;

struct Held {
    pattern: Envelope,
    /// `None` for a blocking probe.
    transfer: Option<TransferId>,
    site: Site,
    /// The sources that it is not to match, since other runs try those.
    passed_over: Vec<i32>,
}

#[derive(Default)]
pub struct HeldReceives {
    /// In the order in which they were started.
    list: Vec<Held>,
    /// Of the present call.
    site: Site,
}

impl HeldReceives {
    pub(super) fn len(&self) -> usize {
        self.list.len()
    }
}

/// A held receive, and the sources that it could match now.
pub struct Wildcard {
    index: usize,
    pub site: Site,
    pub sources: Vec<i32>,
}

fn could_share_a_message(one: Envelope, other: Envelope) -> bool {
    let meet = |one, other, any| one == other || one == any || other == any;
    one.context == other.context
        && meet(one.source, other.source, ANY_SOURCE)
        && meet(one.tag, other.tag, ANY_TAG)
}

impl Transport {
    /// Holds the wildcard receives of the call at this site, and of all later ones.
    pub fn hold_wildcards(&mut self, site: Site) {
        self.held.get_or_insert_default().site = site;
    }

    fn held_list(&mut self) -> &mut Vec<Held> {
        &mut self.held.get_or_insert_default().list
    }

    fn add_held(&mut self, pattern: Envelope, transfer: Option<TransferId>) {
        let held = self.held.get_or_insert_default();
        held.list.push(Held { pattern, transfer, site: held.site, passed_over: Vec::new() });
    }

    /// Takes over a receive that has just begun, if it is the program's.
    #[cold]
    pub(super) fn hold(&mut self, local: &Endpoint, id: TransferId) -> bool {
        let pattern = self.transfers[id].envelope;
        let is_programs = ContextKind::Messages.includes(pattern.context);
        if is_programs {
            self.add_held(pattern, Some(id));
            self.release_held(local);
        }
        is_programs
    }

    pub(super) fn forget_held(&mut self, id: TransferId) {
        self.held_list().retain(|it| it.transfer != Some(id));
    }

    /// Whether a message for this pattern has come that none of the first held receives could take.
    fn has_free_message(&mut self, local: &Endpoint, pattern: Envelope, first: usize) -> bool {
        self.peek(local, pattern).is_some_and(|(message, _)| {
            !self.held_list()[..first].iter().any(|it| it.pattern.accepts(message))
        })
    }

    /// Lets the receives go on that have a source, and that no earlier one is in the way of.
    pub fn release_held(&mut self, local: &Endpoint) {
        let mut index = 0;
        while let Some(&Held { pattern, transfer, .. }) = self.held_list().get(index) {
            let earlier = &self.held_list()[..index];
            if let Some(id) = transfer.filter(|_| pattern.source != ANY_SOURCE)
                && (!earlier.iter().any(|it| could_share_a_message(it.pattern, pattern))
                    || self.has_free_message(local, pattern, index))
            {
                self.held_list().remove(index);
                self.post_receive(local, id, pattern, None);
            } else {
                index += 1;
            }
        }
    }

    /// The first two wildcard receives that could match. Unless `any_source`, those sources that they
    /// have passed over do not count.
    pub fn wildcards(&mut self, local: &Endpoint, any_source: bool) -> Vec<Wildcard> {
        let (mut found, mut patterns) = (Vec::new(), Vec::new());
        for index in 0..self.held_list().len() {
            let Held { pattern, site, .. } = self.held_list()[index];
            if pattern.source != ANY_SOURCE || patterns.contains(&pattern) || found.len() == 2 {
                continue;
            }
            patterns.push(pattern);
            let messages = self.unexpected.ids().map(|id| self.unexpected.get(id).0);
            let senders = messages.filter(|&it| pattern.accepts(it)).map(|it| it.source);
            let mut sources = Vec::from_iter(BTreeSet::from_iter(senders));
            sources.retain(|&source| {
                (any_source || !self.held_list()[index].passed_over.contains(&source))
                    && self.has_free_message(local, Envelope { source, ..pattern }, index)
            });
            found.extend((!sources.is_empty()).then_some(Wildcard { index, site, sources }));
        }
        found
    }

    /// Gives a wildcard receive its source, or with `None` leaves it to a sender that is yet to come.
    pub fn choose_source(&mut self, local: &Endpoint, wildcard: Wildcard, source: Option<i32>) {
        let held = &mut self.held_list()[wildcard.index];
        match source {
            Some(source) => held.pattern.source = source,
            None => held.passed_over.extend(wildcard.sources),
        }
        self.release_held(local);
    }

    /// What a probe is to look for now, if anything. One that `blocks` has its source chosen too.
    #[inline]
    pub fn pattern_to_probe(
        &mut self,
        local: &Endpoint,
        mut pattern: Envelope,
        blocks: bool,
    ) -> Option<Envelope> {
        if self.held.is_none() || pattern.source == PROC_NULL {
            return Some(pattern);
        }
        if blocks && pattern.source == ANY_SOURCE {
            let Some(index) = self.held_list().iter().position(|it| it.transfer.is_none()) else {
                self.add_held(pattern, None);
                return None;
            };
            pattern = Some(self.held_list()[index].pattern).filter(|it| it.source != ANY_SOURCE)?;
            self.held_list().remove(index);
        }
        let all = self.held_list().len();
        self.has_free_message(local, pattern, all).then_some(pattern)
    }
}
