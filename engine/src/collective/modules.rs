//! Modules, their bids, and the choice of an algorithm for a call.

use std::pin::Pin;
use std::sync::Arc;

use super::{Call, Operation, Result, basic, hierarchical, shared, tuned};

/// An algorithm under way.
pub type Running<'a> = Pin<Box<dyn Future<Output = Result<()>> + 'a>>;

/// One way to carry out some operations.
///
/// All members must choose alike, so `applies` and `suits` may use only what all of them know:
/// the communicator's size, the root, the op, and the sizes that the standard makes equal. The
/// function may keep nothing of the [`Call`] once it ends.
#[derive(Clone, Copy)]
pub struct Algorithm {
    /// What `run -v` calls it.
    pub name: &'static str,
    /// The operations that it carries out.
    pub operations: &'static [Operation],
    /// Whether it gives the right result for the call.
    pub applies: fn(&Call) -> bool,
    /// Whether it should be preferred to the algorithms that follow it.
    pub suits: fn(&Call) -> bool,
    /// Carries the call out.
    pub run: fn(&Call) -> Running<'_>,
}

impl Algorithm {
    /// An algorithm that applies to every call of its operations, and suits it.
    pub const fn new(
        name: &'static str,
        operations: &'static [Operation],
        run: fn(&Call) -> Running<'_>,
    ) -> Self {
        Self { name, operations, applies: |_| true, suits: |_| true, run }
    }

    /// Restricts the calls for which it is correct.
    #[must_use]
    pub const fn applying(self, applies: fn(&Call) -> bool) -> Self {
        Self { applies, ..self }
    }

    /// Restricts the calls for which it is chosen.
    #[must_use]
    pub const fn suiting(self, suits: fn(&Call) -> bool) -> Self {
        Self { suits, ..self }
    }
}

/// What every member knows about a communicator.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Facts {
    /// The number of processes, in both groups if there are two.
    pub size: u32,
    /// Whether it is an intercommunicator.
    pub inter: bool,
    /// The number of nodes that the processes are on.
    pub nodes: u32,
}

/// A set of algorithms that bids for communicators.
pub trait Module: Send + Sync {
    /// What `run --coll` and `run -v` call it.
    fn name(&self) -> &str;

    /// Its priority for a communicator, or `None` to pass. `tuned` bids 30, and `shared` and
    /// `hierarchical` 60.
    fn bid(&self, facts: &Facts) -> Option<u32>;

    /// Its algorithms, the preferred first.
    fn algorithms(&self) -> &[Algorithm];
}

/// A built-in module for intracommunicators.
#[derive(Clone, Copy)]
pub(crate) struct BuiltIn {
    pub name: &'static str,
    priority: u32,
    wants: fn(&Facts) -> bool,
    pub algorithms: &'static [Algorithm],
}

pub(crate) const BUILT_IN: [BuiltIn; 3] = [
    BuiltIn {
        name: "shared",
        priority: 60,
        wants: |facts| facts.nodes == 1,
        algorithms: shared::ALGORITHMS,
    },
    BuiltIn { name: "tuned", priority: 30, wants: |_| true, algorithms: tuned::ALGORITHMS },
    BuiltIn {
        name: "hierarchical",
        priority: 60,
        wants: |facts| (2..facts.size).contains(&facts.nodes),
        algorithms: hierarchical::ALGORITHMS,
    },
];

impl Module for BuiltIn {
    fn name(&self) -> &str {
        self.name
    }

    fn bid(&self, facts: &Facts) -> Option<u32> {
        (!facts.inter && facts.size > 1 && (self.wants)(facts)).then_some(self.priority)
    }

    fn algorithms(&self) -> &[Algorithm] {
        self.algorithms
    }
}

/// `basic`, which takes every call.
struct Basic;

impl Module for Basic {
    fn name(&self) -> &str {
        "basic"
    }

    fn bid(&self, _: &Facts) -> Option<u32> {
        Some(10)
    }

    fn algorithms(&self) -> &[Algorithm] {
        basic::ALGORITHMS
    }
}

/// The modules of a job, which must be the same on all of its ranks.
#[derive(Clone)]
pub struct Modules {
    /// Each with the priority that the user gave it in place of its bids.
    list: Vec<(Arc<dyn Module>, Option<u32>)>,
}

/// The places of three modules in every list.
const BASIC: usize = 0;
const SHARED: usize = 1;
const TUNED: usize = 2;

impl Default for Modules {
    fn default() -> Self {
        let mut modules = Self { list: Vec::new() };
        modules.register(Arc::new(Basic));
        BUILT_IN.into_iter().for_each(|module| modules.register(Arc::new(module)));
        modules
    }
}

impl Modules {
    /// Adds a module. Of equal bids, the later module's wins.
    pub fn register(&mut self, module: Arc<dyn Module>) {
        self.list.push((module, None));
    }

    /// Sets priorities from a list such as `shared=0,tuned=90`. Priority 0 turns a module off,
    /// except that `basic` always takes what no other does.
    ///
    /// # Errors
    ///
    /// A message for the user, if the list is malformed or names an unknown module.
    pub fn set_priorities(&mut self, list: &str) -> std::result::Result<(), String> {
        for setting in list.split(',') {
            let (name, priority) = setting
                .split_once('=')
                .and_then(|(name, priority)| Some((name.trim(), priority.trim().parse().ok()?)))
                .ok_or_else(|| format!("{setting:?} is not MODULE=PRIORITY, as in shared=0"))?;
            let Some(entry) = self.list.iter_mut().find(|(module, _)| module.name() == name) else {
                let known: Vec<_> = self.list.iter().map(|(module, _)| module.name()).collect();
                return Err(format!(
                    "there is no collective module {name:?}; there are {}",
                    known.join(", ")
                ));
            };
            entry.1 = Some(priority);
        }
        Ok(())
    }

    /// Every module, with the priority that it was given, if any.
    pub(crate) fn priorities(&self) -> String {
        let word = |(module, set): &(Arc<dyn Module>, Option<u32>)| match set {
            Some(priority) => format!("{}={priority}", module.name()),
            None => module.name().into(),
        };
        self.list.iter().map(word).collect::<Vec<_>>().join(",")
    }

    /// The algorithms for one operation, in the order of their modules' bids. Between jobs, which
    /// may differ in their settings, only the built-in modules' own bids count.
    fn candidates(&self, facts: &Facts, one_job: bool, operation: Operation) -> Vec<Candidate> {
        let bidders = if one_job { &self.list } else { &self.list[..=BUILT_IN.len()] };
        let mut bids: Vec<_> = (bidders.iter().enumerate())
            .filter_map(|(at, (module, set))| {
                module.bid(facts).map(|bid| (set.filter(|_| one_job).unwrap_or(bid), at))
            })
            .filter(|&(priority, at)| priority > 0 || at == BASIC)
            .collect();
        bids.sort_unstable();
        let candidates = bids.into_iter().rev().flat_map(|(_, module)| {
            let algorithms = self.list[module].0.algorithms().iter();
            let fitting = algorithms.filter(|algorithm| algorithm.operations.contains(&operation));
            fitting.map(move |&algorithm| Candidate { algorithm, module, announced: false })
        });
        candidates.collect()
    }
}

struct Candidate {
    algorithm: Algorithm,
    module: usize,
    announced: bool,
}

/// A communicator's candidates for each operation that it has carried out.
#[derive(Default)]
pub struct Table {
    rows: Vec<(Operation, Vec<Candidate>)>,
    /// A bit for each operation whose first candidate is `shared`'s.
    meetings: u32,
    /// A bit for each whose candidates are `shared`'s, `tuned`'s and `basic`'s, in that order.
    built_in: u32,
}

impl Table {
    #[inline]
    pub fn is_built_in(&self, operation: Operation) -> bool {
        self.built_in >> operation as u32 & 1 != 0
    }

    #[inline]
    pub fn leads_to_meeting(&self, operation: Operation) -> bool {
        self.meetings >> operation as u32 & 1 != 0
    }
}

impl Call {
    fn choose(&self) -> fn(&Call) -> Running<'_> {
        let (rank, comm) = (self.channel.owner(), self.channel.comm());
        let modules = &rank.settings.modules;
        let Table { rows: table, meetings, built_in } = &mut *comm.collectives.table.borrow_mut();
        let row = table
            .iter()
            .position(|(operation, _)| *operation == self.operation)
            .unwrap_or_else(|| {
                let inter = self.channel.is_inter();
                let nodes = &comm.group.nodes() | &comm.peers().nodes();
                let one_job = nodes.iter().all(|&node| rank.node.is_of_job(node));
                let facts = Facts {
                    nodes: nodes.len() as u32,
                    size: comm.size() + if inter { self.channel.peers() } else { 0 },
                    inter,
                };
                let candidates = modules.candidates(&facts, one_job, self.operation);
                // An announcement needs the usual way.
                let meets = candidates[0].module == SHARED && !rank.settings.verbose;
                *meetings |= u32::from(meets) << self.operation as u32;
                let order =
                    candidates.chunk_by(|a, b| a.module == b.module).map(|run| run[0].module);
                *built_in |=
                    u32::from(meets && order.eq([SHARED, TUNED, BASIC])) << self.operation as u32;
                table.push((self.operation, candidates));
                table.len() - 1
            });
        let chosen = (table[row].1.iter_mut())
            .find(|candidate| {
                (candidate.algorithm.applies)(self) && (candidate.algorithm.suits)(self)
            })
            .expect("basic takes every call");
        if rank.settings.verbose
            && comm.rank == 0
            && !std::mem::replace(&mut chosen.announced, true)
        {
            let (module, algorithm) = (modules.list[chosen.module].0.name(), chosen.algorithm.name);
            rank.seams.remark(&format!(
                "{} on {} ranks: {module} {algorithm}",
                self.operation.name(),
                comm.size()
            ));
        }
        chosen.algorithm.run
    }

    /// The same all-to-all, sending from a copy of the data that it will overwrite.
    fn with_snapshot(&self) -> Result<Box<Self>> {
        let copy = self.receive.scratch_alike(&self.channel, self.channel.size())?;
        copy.copy_from(&self.channel, &self.receive, self.channel.size());
        Ok(Box::new(Self { send: copy, ..self.clone() }))
    }

    /// Carries the call out with the best algorithm.
    pub(crate) async fn run(&self) -> Result<()> {
        use Operation::{Alltoall, Alltoallv, Alltoallw};
        let overwrites =
            self.in_place && matches!(self.operation, Alltoall | Alltoallv | Alltoallw);
        let snapshot = overwrites.then(|| self.with_snapshot()).transpose()?;
        let call = snapshot.as_deref().unwrap_or(self);
        let result = call.choose()(call).await;
        self.channel.verdict().and(result)
    }
}
