//! A rank's latest collective calls. Members that disagree never match each other's messages, so
//! they wait for ever or leave messages behind; the history then says what each of them called.

use super::{CollectiveCall, Site};
use crate::collective::{Channel, Operation, Reduction};
use crate::comm::{Comm, Lane, TAG_LIMIT};
use crate::datatype::named;
use crate::op::Predefined;
use crate::rank::Rank;

const REMEMBERED: usize = 16;

/// What the members of a collective must agree on besides sizes, in a word that is never 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Terms(pub u64);

impl Terms {
    /// Those of the exchange in which a strict job compares the others.
    pub const COMPARING: Self = Self(0xff);
    const USER_OP: u64 = 1;

    /// Only the operation, for what has neither root nor op.
    #[inline]
    pub fn plain(operation: Operation) -> Self {
        Self(operation as u64 + 1)
    }

    #[inline]
    pub fn rooted(self, root: u32) -> Self {
        Self(self.0 | (u64::from(root) + 1) << 24)
    }

    /// With the `identity` of a predefined op on a named type.
    #[inline]
    pub fn with_kernel(self, identity: u32) -> Self {
        Self(self.0 | u64::from(identity >> 16) << 8 | u64::from(identity as u8) << 16)
    }

    #[inline]
    pub fn reducing(self, reduction: &Reduction) -> Self {
        match reduction.kernel() {
            Some((_, identity)) => self.with_kernel(identity),
            None => Self(self.0 | Self::USER_OP << 8),
        }
    }

    /// A rank's call on these terms; `None` if no call has them.
    pub(super) fn joined(self, rank: u32, context: u64, number: u32) -> Option<CollectiveCall> {
        let [operation, op, element, ..] = self.0.to_le_bytes().map(u32::from);
        let op = match u64::from(op) {
            0 => None,
            Self::USER_OP => Some("an op of the program's".into()),
            _ => {
                let element = named::find(named::FIRST + element)?.name;
                Some(format!("{} on {element}", Predefined::find(op)?.name()))
            }
        };
        Some(CollectiveCall {
            rank,
            context,
            number,
            site: Site::UNKNOWN,
            name: Operation::from_index(operation.checked_sub(1)?).ok()?.name(),
            root: u32::try_from(self.0 >> 24).ok().filter(|root| root >> 23 == 0)?.checked_sub(1),
            op,
            bytes: None,
        })
    }
}

/// A message of a collective that nothing has received.
pub struct Stray {
    pub sender: u32,
    /// The number of the sender's call, and the call if its communicator is known.
    pub number: u32,
    pub call: Option<CollectiveCall>,
}

#[derive(Clone, Copy)]
enum Called {
    Collective(Terms, Option<u64>),
    Other(&'static str),
}

#[derive(Clone, Copy)]
struct Entry {
    context: u64,
    identity: u64,
    number: u32,
    site: Site,
    called: Called,
}

#[derive(Default)]
pub struct History {
    entries: [Option<Entry>; REMEMBERED],
    next: usize,
}

impl Rank {
    #[inline]
    fn remember(&self, comm: &Comm, called: Called) {
        let (number, history) = (comm.calls() as u32, &mut *self.observer.history.borrow_mut());
        history.entries[history.next % REMEMBERED] = Some(Entry {
            context: comm.context,
            identity: comm.identity(),
            number: number & TAG_LIMIT as u32,
            site: self.site(),
            called,
        });
        history.next = history.next.wrapping_add(1);
    }

    /// Notes the communicator's next call, with the size that all members must give if there is one.
    #[inline]
    pub(crate) fn remember_collective(&self, comm: &Comm, terms: Terms, bytes: Option<u64>) {
        self.remember(comm, Called::Collective(terms, bytes));
    }

    /// Notes that the communicator's next call makes something.
    pub(crate) fn remember_constructor(&self, comm: &Comm, name: &'static str) {
        self.remember(comm, Called::Other(name));
    }

    pub(super) fn own_calls(&self) -> Vec<CollectiveCall> {
        let (rank, history) = (self.world_rank(), self.observer.history.borrow());
        let joined = |&Entry { identity: context, number, site, called, .. }| match called {
            Called::Collective(terms, bytes) => {
                Some(CollectiveCall { site, bytes, ..terms.joined(rank, context, number)? })
            }
            Called::Other(name) => {
                let (name, root, op, bytes) = (name.into(), None, None, None);
                Some(CollectiveCall { rank, context, number, site, name, root, op, bytes })
            }
        };
        history.entries.iter().flatten().filter_map(joined).collect()
    }

    /// The first few. `contexts` are those of the rank's communicators, each with its identity.
    pub(super) fn stray_calls(&self, contexts: &[[u64; 2]]) -> Vec<Stray> {
        let strays = self.transport.borrow_mut().unreceived(self, Lane::Collectives, REMEMBERED);
        let own = self.observer.history.borrow().entries;
        let contexts = || {
            own.iter().flatten().map(|it| [it.context, it.identity]).chain(contexts.iter().copied())
        };
        let calls = strays.into_iter().filter_map(|(label, stamp)| {
            let sender = self.world_rank_in(stamp.from)?;
            let call = contexts().find_map(|[context, identity]| {
                Channel::terms_of(label.context, context).joined(sender, identity, label.tag as u32)
            });
            Some(Stray { sender, number: label.tag as u32, call })
        });
        calls.collect()
    }
}
