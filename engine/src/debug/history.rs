//! A rank's latest collective calls. Members that disagree never match each other's messages, so
//! they wait for ever or leave messages behind; the history then says what each of them called.

use super::{CollectiveCall, Site};
use crate::collective::{Channel, MatchKey, Operation};
use crate::comm::{Comm, TAG_LIMIT};
use crate::context::ContextKind;
use crate::datatype::named;
use crate::debug::Observer;
use crate::op::Predefined;

const REMEMBERED: usize = 16;

/// The call of a rank that has this key; `None` if no call has it.
pub(super) fn describe_call(
    key: MatchKey,
    rank: u32,
    context: u64,
    number: u32,
) -> Option<CollectiveCall> {
    let [operation, op, element, ..] =
        (key.0 & !MatchKey::NONBLOCKING).to_le_bytes().map(u32::from);
    let mut name = Operation::from_index(operation.checked_sub(1)?).ok()?.name();
    if key.0 & MatchKey::NONBLOCKING != 0 {
        name = format!("MPI_I{}", name["MPI_".len()..].to_lowercase());
    }
    let op = match u64::from(op) {
        0 => None,
        MatchKey::USER_OP => Some("an op of the program's".into()),
        _ => {
            let element = named::find_fixed(named::FIRST + element)?.name;
            Some(format!("{} on {element}", Predefined::find(op)?.name()))
        }
    };
    Some(CollectiveCall {
        rank,
        context,
        number,
        site: Site::UNKNOWN,
        name,
        root: u32::try_from(key.0 >> 24).ok().filter(|root| root >> 23 == 0)?.checked_sub(1),
        op,
        bytes: None,
    })
}

/// A message of a collective that nothing has received.
pub struct UnmatchedCall {
    pub sender: u32,
    /// The number of the sender's call, and the call if its communicator is known.
    pub number: u32,
    pub call: Option<CollectiveCall>,
}

#[derive(Clone, Copy)]
enum Called {
    Collective(MatchKey, Option<u64>),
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

impl Observer {
    #[inline]
    fn remember(&self, comm: &Comm, called: Called) {
        let (number, history) = (comm.calls() as u32, &mut *self.history.borrow_mut());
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
    pub fn remember_collective(&self, comm: &Comm, key: MatchKey, bytes: Option<u64>) {
        self.remember(comm, Called::Collective(key, bytes));
    }

    /// Notes that the communicator's next call makes something.
    pub fn remember_constructor(&self, comm: &Comm, name: &'static str) {
        self.remember(comm, Called::Other(name));
    }

    pub fn own_calls(&self) -> Vec<CollectiveCall> {
        let (rank, history) = (self.rank.world_rank(), self.history.borrow());
        let describe = |&Entry { identity: context, number, site, called, .. }| match called {
            Called::Collective(key, bytes) => {
                Some(CollectiveCall { site, bytes, ..describe_call(key, rank, context, number)? })
            }
            Called::Other(name) => {
                let (name, root, op, bytes) = (name.into(), None, None, None);
                Some(CollectiveCall { rank, context, number, site, name, root, op, bytes })
            }
        };
        history.entries.iter().flatten().filter_map(describe).collect()
    }

    /// The first few calls whose messages nothing has received. `contexts` are those of the rank's
    /// communicators, each with its identity.
    pub fn unmatched_calls(&self, contexts: &[[u64; 2]]) -> Vec<UnmatchedCall> {
        let unmatched_calls = self.rank.transport.borrow_mut().unreceived(
            &self.rank,
            ContextKind::Collectives,
            REMEMBERED,
        );
        let own = self.history.borrow().entries;
        let contexts = || {
            own.iter().flatten().map(|it| [it.context, it.identity]).chain(contexts.iter().copied())
        };
        let calls = unmatched_calls.into_iter().filter_map(|(envelope, send_info)| {
            let sender = self.rank.world_rank_in(send_info.from)?;
            let call = contexts().find_map(|[context, identity]| {
                describe_call(
                    Channel::key_of(envelope.context, context),
                    sender,
                    identity,
                    envelope.tag as u32,
                )
            });
            Some(UnmatchedCall { sender, number: envelope.tag as u32, call })
        });
        calls.collect()
    }
}
