//! The origin's side: cuts an access into packets, and takes in the answers.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Answer, CHUNK, Question, Target, Wish, encode};
use crate::buffer::Buffer;
use crate::error::Result;
use crate::rank::Rank;
use crate::tasks::Signal;
use crate::window::{Access, Window};
use crate::{Class, Error};

/// A rank has at most about this many bytes on their way over its link, both ways together.
const CREDIT: u64 = 1 << 20;

/// What an access costs the engine until it is complete.
const ACCESS_BYTES: u64 = 1 << 10;

/// The unanswered questions of one operation.
#[derive(Default)]
struct Tally {
    open: Cell<usize>,
    failure: Cell<Option<Error>>,
}

struct Expected {
    into: Buffer,
    cost: u64,
    tally: Rc<Tally>,
}

/// A rank's unanswered questions.
#[derive(Default)]
pub struct Origin {
    expected: RefCell<FxHashMap<u64, Expected>>,
    asked: Cell<u64>,
    in_flight: Cell<u64>,
    answered: Signal,
}

impl Origin {
    pub fn take_answers(&self, rank: &Rank) {
        while let Some(packet) = rank.seams.link().and_then(|link| link.receive()) {
            // What cannot be tied to a question concerns no operation.
            let Ok(Answer { number, result }) = postcard::from_bytes(&packet) else { continue };
            let Some(Expected { into, cost, tally }) = self.expected.borrow_mut().remove(&number)
            else {
                continue;
            };
            let failure = match result {
                Ok(data) if data.len() as u64 == into.len() => {
                    into.write(&*rank.seams, 0, data);
                    None
                }
                Ok(data) => Some(error!(
                    Intern,
                    "the target's node answered with {} bytes, not {}",
                    data.len(),
                    into.len()
                )),
                Err((class, cause)) => {
                    let class = Class::from_number(class).filter(|&class| class != Class::Success);
                    Some(Error::new(class.unwrap_or(Class::Unknown), cause))
                }
            };
            tally.failure.set(tally.failure.take().or(failure));
            tally.open.set(tally.open.get() - 1);
            self.in_flight.set(self.in_flight.get() - cost);
            self.answered.raise(&rank.ready);
        }
    }
}

impl Window {
    async fn ask(&self, member: u32, wish: Wish<'_>, into: Buffer, tally: &Rc<Tally>) {
        let (origin, (owner, index)) = (&self.rank.remote, self.address_of(member));
        // A lock may be long in coming, so it takes no credit that its holder's accesses need.
        let takes_credit = matches!(wish, Wish::Access { .. });
        origin
            .answered
            .until(&self.rank.ready, || {
                (!takes_credit || origin.in_flight.get() < CREDIT).then_some(())
            })
            .await;
        let number = origin.asked.replace(origin.asked.get() + 1);
        let packet =
            encode(&Question { number, target: Target { owner, index, key: self.key() }, wish });
        let cost = if takes_credit { packet.len() as u64 + into.len() } else { 0 };
        origin.in_flight.set(origin.in_flight.get() + cost);
        origin.expected.borrow_mut().insert(number, Expected { into, cost, tally: tally.clone() });
        tally.open.set(tally.open.get() + 1);
        self.rank.link_to(owner).expect("the member is out of reach").send(owner, packet);
    }

    async fn answers(&self, tally: &Tally) -> Result<()> {
        self.rank
            .remote
            .answered
            .until(&self.rank.ready, || (tally.open.get() == 0).then_some(()))
            .await;
        tally.failure.take().map_or(Ok(()), Err)
    }

    async fn ask_once(&self, member: u32, wish: Wish<'_>) -> Result<()> {
        let tally = Rc::default();
        self.ask(member, wish, Buffer::EMPTY, &tally).await;
        self.answers(&tally).await
    }

    pub(in crate::window) async fn ask_lock(&self, member: u32, exclusive: bool) -> Result<()> {
        self.ask_once(member, Wish::Lock { exclusive }).await
    }

    pub(in crate::window) async fn ask_unlock(&self, member: u32) -> Result<()> {
        self.ask_once(member, Wish::Unlock).await
    }

    /// The task that carries an access out. Unless it is `tracked` by a request, its failure is
    /// reported by the next synchronisation.
    pub fn access_remotely(
        self: Rc<Self>,
        member: u32,
        access: Access,
        tracked: bool,
    ) -> Result<impl Future<Output = Result<()>> + use<>> {
        let charge = self.rank.budget.charge(ACCESS_BYTES)?;
        let Access { action, operand, result, len, displacement, map, count } = access;
        let items = map.contiguous(count)?;
        self.unfinished.set(self.unfinished.get() + 1);
        Ok(async move {
            let _charge = charge;
            let turn = self.order.enter(&self.rank.ready).await;
            let tally = Rc::default();
            let send_all = async |action: Option<_>| {
                for at in (0..len).step_by(CHUNK as usize) {
                    let piece = (len - at).min(CHUNK);
                    let part = |data: &Buffer| {
                        if data.is_empty() || action.is_none() {
                            Buffer::EMPTY
                        } else {
                            data.slice(at, piece)
                        }
                    };
                    let mut runs = Vec::new();
                    items.layout().walk(at, piece, |found| runs.push(found));
                    let (operand, into) = (part(&operand).to_vec(&*self.rank.seams), part(&result));
                    let wish = Wish::Access {
                        displacement,
                        runs,
                        action,
                        operand: &operand,
                        fetch: !into.is_empty(),
                    };
                    self.ask(member, wish, into, &tally).await;
                }
            };
            // An access that leaves the window must touch nothing, even if its first packets fit.
            let mut outcome = Ok(());
            if len > CHUNK {
                send_all(None).await;
                outcome = self.answers(&tally).await;
            }
            if outcome.is_ok() {
                send_all(Some(action)).await;
            }
            drop(turn);
            let outcome = outcome.and(self.answers(&tally).await);
            if !tracked {
                self.failure.set(self.failure.take().or(outcome.clone().err()));
            }
            self.unfinished.set(self.unfinished.get() - 1);
            self.finished.raise(&self.rank.ready);
            outcome
        })
    }
}
