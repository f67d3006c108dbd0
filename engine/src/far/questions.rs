//! A rank's unanswered questions to agents.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rmpi_wire::{NodeId, decode, encode};
use rustc_hash::FxHashMap;

use super::BOOKKEEPING;
use super::talk::{Answer, Question};
use crate::Error;
use crate::budget::Charge;
use crate::buffer::Buffer;
use crate::error::Result;
use crate::rank::Rank;
use crate::tasks::Signal;

/// A rank has at most about this many bytes of data on their way, both ways together.
const CREDIT: u64 = 512 << 10;

/// The most bytes in a question, which must fit a frame.
const QUESTION_LIMIT: usize = 768 << 10;

/// The unanswered questions of one operation.
#[derive(Default)]
pub struct Tally {
    open: Cell<usize>,
    failure: Cell<Option<Error>>,
    /// The answer to a question that named no buffer for it.
    data: Cell<Vec<u8>>,
}

struct Expected {
    from: NodeId,
    into: Option<Buffer>,
    cost: u64,
    /// For what the question takes in the agent and beyond, until it is answered.
    _charge: Charge,
    tally: Rc<Tally>,
}

#[derive(Default)]
pub struct Questions {
    expected: RefCell<FxHashMap<u64, Expected>>,
    asked: Cell<u64>,
    in_flight: Cell<u64>,
    answered: Signal,
}

impl Questions {
    pub(super) fn take_answer(&self, rank: &Rank, from: NodeId, answer: &[u8]) {
        // What cannot be tied to a question concerns no operation.
        let Ok((Answer { number, failure }, data)) = decode(answer) else { return };
        let mut all = self.expected.borrow_mut();
        if all.get(&number).is_none_or(|expected| expected.from != from) {
            return;
        }
        let expected = all.remove(&number).expect("it was just found");
        let failure = match (failure, &expected.into) {
            (Some((class, cause)), _) => Some(Error::from_parts(class.into(), cause)),
            (None, None) => {
                expected.tally.data.set(data.into());
                None
            }
            (None, Some(into)) if data.len() as u64 == into.len() => {
                into.write(&*rank.seams, 0, data);
                None
            }
            (None, Some(into)) => Some(error!(
                Intern,
                "another node answered with {} bytes, not {}",
                data.len(),
                into.len()
            )),
        };
        self.settle(rank, &expected, failure);
    }

    pub(super) fn fail_lost(&self, rank: &Rank) {
        self.expected.borrow_mut().retain(|_, expected| {
            let Some(loss) = rank.loss_of(expected.from.job()) else { return true };
            self.settle(rank, expected, Some(loss));
            false
        });
    }

    fn settle(&self, rank: &Rank, Expected { cost, tally, .. }: &Expected, failure: Option<Error>) {
        tally.fail(failure);
        tally.open.set(tally.open.get() - 1);
        self.in_flight.set(self.in_flight.get() - cost);
        self.answered.raise(&rank.ready);
    }
}

impl Tally {
    fn fail(&self, failure: Option<Error>) {
        self.failure.set(self.failure.take().or(failure));
    }
}

impl Rank {
    /// Sends a question, and gives its length and its charge.
    pub(super) fn tell(
        &self,
        to: NodeId,
        number: u64,
        question: &Question,
        data: &[u8],
    ) -> Result<(u64, Charge)> {
        ensure!(self.node.has_agent(), UnsupportedOperation, "this job cannot reach others");
        self.loss_of(to.job()).map_or(Ok(()), Err)?;
        let mut note = encode(&(number, question), Vec::new());
        note.extend_from_slice(data);
        let len = note.len();
        ensure!(
            len <= QUESTION_LIMIT,
            Arg,
            "the call has {len} bytes to say; the limit is {QUESTION_LIMIT}"
        );
        let charge = self.budget.charge(len as u64 + BOOKKEEPING)?;
        self.expect_tidings(to.job())?;
        self.transport.borrow_mut().note(self, to, self.buffer_of(&note)?)?;
        Ok((len as u64, charge))
    }

    fn ask_for(
        &self,
        from: NodeId,
        question: &Question,
        data: &[u8],
        into: Option<Buffer>,
        tally: &Rc<Tally>,
    ) {
        let questions = &self.far.questions;
        let number = questions.asked.replace(questions.asked.get() + 1);
        let (cost, charge) = match self.tell(from, number, question, data) {
            Ok((len, charge)) => (into.as_ref().map_or(0, |into| len + into.len()), charge),
            Err(error) => return tally.fail(Some(error)),
        };
        questions.in_flight.set(questions.in_flight.get() + cost);
        let expected = Expected { from, into, cost, _charge: charge, tally: tally.clone() };
        questions.expected.borrow_mut().insert(number, expected);
        tally.open.set(tally.open.get() + 1);
    }

    /// Sends one of many questions that move data, once there is credit for it.
    pub async fn ask_in_bulk(
        &self,
        node: NodeId,
        question: &Question,
        data: &[u8],
        into: Buffer,
        tally: &Rc<Tally>,
    ) {
        let questions = &self.far.questions;
        let has_credit = || (questions.in_flight.get() < CREDIT).then_some(());
        questions.answered.until(&self.ready, has_credit).await;
        self.ask_for(node, question, data, Some(into), tally);
    }

    /// Waits for all answers, and gives the first failure.
    pub async fn answers(&self, tally: &Tally) -> Result<()> {
        let settled = || (tally.open.get() == 0).then_some(());
        self.far.questions.answered.until(&self.ready, settled).await;
        tally.failure.take().map_or(Ok(()), Err)
    }

    /// Asks a node's agent one question. It takes no credit, since its answer may be long in coming.
    pub async fn ask(&self, node: NodeId, question: Question) -> Result<Vec<u8>> {
        let tally = Rc::default();
        self.ask_for(node, &question, &[], None, &tally);
        self.answers(&tally).await.map(|()| tally.data.take())
    }
}
