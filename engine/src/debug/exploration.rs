//! Lets one run of an exploration match its wildcard receives in a given way.
//!
//! Such receives are held until no rank can run, so that all senders which do not depend on the match
//! have sent. The lowest rank that has a choice then makes one, and the run logs how many options there
//! were: each of those senders and, if another receive could match first, waiting for a later one.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Observer, Schedule, Site};
use crate::{Arena, Slot, sleep};

/// What a run with a seed does differently.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exploration {
    /// How it matches its wildcard receives. With `None` the seed decides.
    pub choices: Option<Choices>,
    /// Gives it other clocks and random numbers, which shows what of its output depends on them.
    pub is_skewed: bool,
}

/// The choices of a run that do not take their first option: the number of each, and its option.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choices([(u32, u32); 16]);

impl Choices {
    fn iter(&self) -> impl Iterator<Item = (u32, u32)> {
        self.0.into_iter().filter(|&(_, option)| option > 0)
    }

    /// With one more, unless there is no room for that.
    pub fn and(mut self, number: u32, option: u32) -> Option<Self> {
        *self.0.iter_mut().find(|(_, option)| *option == 0)? = (number, option);
        Some(self)
    }

    /// The number of the one that was added last.
    pub fn latest(&self) -> Option<u32> {
        self.iter().last().map(|(number, _)| number)
    }
}

/// `3:1,7:2`, or `first` if all take their first option.
impl Display for Choices {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let all = Vec::from_iter(self.iter().map(|(number, option)| format!("{number}:{option}")));
        if all.is_empty() { f.write_str("first") } else { f.write_str(&all.join(",")) }
    }
}

impl FromStr for Choices {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let add = |all: Self, item: &str| {
            let (number, option) = item.split_once(':')?;
            all.and(number.parse().ok()?, option.parse().ok()?)
        };
        let all = text.split(',').filter(|_| text != "first").try_fold(Self::default(), add);
        all.ok_or("give what --explore has printed: `first`, or up to 16 pairs as in 3:1,7:2")
    }
}

/// One choice that a run has made.
pub struct RawChoice {
    /// The receiver.
    pub rank: u32,
    /// Its receive.
    pub site: Site,
    /// How many options there were.
    pub options: u32,
    /// The source that it has matched; `None` if it went on to wait for a later one.
    pub source: Option<u32>,
}

/// The choices of a run.
pub struct RawMatches {
    /// In their order.
    pub choices: Vec<RawChoice>,
    /// Whether those are all, each with all of its options.
    pub is_complete: bool,
    /// Whether a receive has waited for a later sender in vain, so that the run repeats another.
    pub is_repetition: bool,
}

/// The log's words: the number of choices, the two flags, the turns since a choice became possible, and
/// then two words for each choice.
const COUNT: u64 = 0;
const IS_INCOMPLETE: u64 = 8;
const IS_REPETITION: u64 = 16;
const TURNS: u64 = 24;
const ENTRIES: u64 = 32;
const MOST_LOGGED: u64 = 4096;
pub(super) const LOG_BYTES: u64 = ENTRIES + 16 * MOST_LOGGED;

/// What a rank's word `offer` says: it could match a new source, or only one that it has passed over.
const PASSED_OVER: u64 = 1;
const NEW_SOURCE: u64 = 2;

/// Ranks that poll never all wait, so a choice is also made after so many turns for each rank.
const MOST_TURNS: u64 = 1000;

impl Schedule {
    /// The log of a job that was told how to match.
    pub fn matches(&self, arena: &dyn Arena) -> Option<RawMatches> {
        self.exploration.choices?;
        let (log, halves) = (self.log(), |word: u64| ((word >> 32) as u32, word as u32));
        let count = arena.load(log + COUNT);
        let choice = |index| {
            let word = |offset| halves(arena.load(log + ENTRIES + 16 * index + offset));
            let ((rank, site), (options, source)) = (word(0), word(8));
            RawChoice { rank, site: Site(site), options, source: source.checked_sub(1) }
        };
        Some(RawMatches {
            choices: (0..count.min(MOST_LOGGED)).map(choice).collect(),
            is_complete: count <= MOST_LOGGED && arena.load(log + IS_INCOMPLETE) == 0,
            is_repetition: arena.load(log + IS_REPETITION) != 0,
        })
    }

    fn offers(&self, arena: &dyn Arena) -> impl Iterator<Item = (u64, Slot)> {
        let slots =
            (0..self.map.ranks).filter(move |&slot| !sleep::has_left(arena, &self.map, slot));
        slots.map(move |slot| (arena.load(self.offer(slot)), slot)).filter(|&(offer, _)| offer > 0)
    }

    /// If a choice is due: the rank that is to make it, which is told so.
    pub(super) fn chooser(&self, arena: &dyn Arena, can_any_run: bool) -> Option<Slot> {
        self.exploration.choices?;
        let (_, slot) =
            self.offers(arena).min_by_key(|&(offer, slot)| (offer != NEW_SOURCE, slot))?;
        if can_any_run {
            if arena.fetch_add(self.log() + TURNS, 1) < MOST_TURNS * u64::from(self.map.ranks) {
                return None;
            }
            arena.store(self.log() + IS_INCOMPLETE, 1);
        }
        arena.store(self.log() + TURNS, 0);
        arena.store(self.may_choose(slot), 1);
        Some(slot)
    }
}

impl Observer {
    /// The job's schedule and choices, if the rank holds its wildcard receives. One with threads does not.
    fn exploring(&self) -> Option<(Schedule, Choices)> {
        let schedule = self.schedule.as_ref().filter(|_| !self.has_threads)?;
        schedule.exploration.choices.map(|choices| (*schedule, choices))
    }

    /// Before an import: lets held receives match, and makes a choice if the rank has been told to.
    pub fn match_wildcards(&self) {
        let (rank, arena) = (&*self.rank, &*self.rank.host);
        let Some((schedule, choices)) = self.exploring() else {
            let unexplored = self.schedule.iter().filter(|it| it.exploration.choices.is_some());
            return unexplored.for_each(|it| arena.store(it.log() + IS_INCOMPLETE, 1));
        };
        while rank.transport.borrow().has_work(rank) {
            rank.poll_mailbox();
        }
        rank.transport.borrow_mut().hold_wildcards(self.site());
        rank.transport.borrow_mut().release_held(rank);
        if arena.compare_exchange(schedule.may_choose(rank.slot), 1, 0) == 1 {
            self.choose(schedule, choices);
            rank.traffic.raise(&rank.ready);
        }
    }

    fn choose(&self, schedule: Schedule, choices: Choices) {
        let (rank, arena, log) = (&*self.rank, &*self.rank.host, schedule.log());
        let transport = &mut *rank.transport.borrow_mut();
        let mut own = transport.wildcards(rank, false).into_iter();
        let Some(wildcard) = own.next() else {
            if let Some(wildcard) = transport.wildcards(rank, true).into_iter().next() {
                arena.store(log + IS_REPETITION, 1);
                let source = wildcard.sources[0];
                transport.choose_source(rank, wildcard, Some(source));
            }
            return;
        };
        let mut others = schedule.offers(arena).filter(|&(_, slot)| slot != rank.slot);
        let may_wait = own.next().is_some() || others.any(|(offer, _)| offer == NEW_SOURCE);
        let options = wildcard.sources.len() + usize::from(may_wait);
        let mut source = Some(wildcard.sources[0]);
        if options > 1 && arena.load(log + IS_REPETITION) == 0 {
            let number = arena.fetch_add(log + COUNT, 1);
            let option = choices.iter().find(|it| u64::from(it.0) == number).map_or(0, |it| it.1);
            source = wildcard.sources.get(option as usize % options).copied();
            if number < MOST_LOGGED {
                let (entry, who) = (log + ENTRIES + 16 * number, u64::from(rank.world_rank()));
                arena.store(entry, who << 32 | u64::from(wildcard.site.0));
                arena.store(
                    entry + 8,
                    (options as u64) << 32 | source.map_or(0, |it| it as u64 + 1),
                );
            }
        }
        transport.choose_source(rank, wildcard, source);
    }

    /// After an import: tells the schedule whether the rank has a choice to make.
    pub fn offer_wildcards(&self) {
        let Some((schedule, _)) = self.exploring() else { return };
        let (rank, transport) = (&*self.rank, &mut *self.rank.transport.borrow_mut());
        let offers = [(NEW_SOURCE, false), (PASSED_OVER, true)].into_iter();
        let mut offers = offers.filter(|&(_, any)| !transport.wildcards(rank, any).is_empty());
        rank.host.store(schedule.offer(rank.slot), offers.next().map_or(0, |(offer, _)| offer));
    }
}
