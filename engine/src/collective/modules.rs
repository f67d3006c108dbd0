//! Modules, their bids, and the choice of an algorithm for a call.

use std::pin::Pin;
use std::sync::Arc;

use super::custom::{self, Module};
use super::{Call, Framework, Operation, Result, State, basic, hierarchical, shared, tuned};
use crate::comm::Comm;
use crate::rank::Rank;

/// An algorithm under way.
pub type Running<'a> = Pin<Box<dyn Future<Output = Result<()>> + 'a>>;

/// One of the engine's own algorithms.
pub type Algorithm = AlgorithmOf<Call, fn(&Call) -> Running<'_>>;

/// One way to carry out some operations, whose calls are a `C` and which the function `F` runs.
///
/// All members must choose alike, so `applies` and `suits` may use only what all of them know:
/// the communicator's size, the root, the op, and the sizes that the standard makes equal.
pub struct AlgorithmOf<C, F> {
    /// What `run -v` calls it.
    pub name: &'static str,
    /// The operations that it carries out.
    pub operations: &'static [Operation],
    /// Whether it gives the right result for the call.
    pub applies: fn(&C) -> bool,
    /// Whether it should be preferred to the algorithms that follow it.
    pub suits: fn(&C) -> bool,
    /// Carries the call out.
    pub run: F,
}

impl<C, F: Copy> Copy for AlgorithmOf<C, F> {}

impl<C, F: Copy> Clone for AlgorithmOf<C, F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C, F: Copy> AlgorithmOf<C, F> {
    /// An algorithm that applies to every call of its operations, and suits it.
    pub const fn new(name: &'static str, operations: &'static [Operation], run: F) -> Self {
        Self { name, operations, applies: |_| true, suits: |_| true, run }
    }

    /// Restricts the calls for which it is correct.
    #[must_use]
    pub const fn applying(self, applies: fn(&C) -> bool) -> Self {
        Self { applies, ..self }
    }

    /// Restricts the calls for which it is chosen.
    #[must_use]
    pub const fn suiting(self, suits: fn(&C) -> bool) -> Self {
        Self { suits, ..self }
    }

    fn takes(&self, call: &C) -> bool {
        (self.applies)(call) && (self.suits)(call)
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
    /// Whether an algorithm must do all by messages: in a simulated job only they take time, and in one
    /// that survives failures only they notice those.
    pub needs_messages: bool,
}

/// One of the engine's own modules.
#[derive(Clone, Copy)]
pub(crate) struct BuiltIn {
    pub name: &'static str,
    pub priority: u32,
    pub wants: fn(&Facts) -> bool,
    pub algorithms: &'static [Algorithm],
}

/// `basic` takes every call, and the others only those on an intracommunicator of several ranks.
pub(crate) const BUILT_IN: [BuiltIn; 4] = [
    BuiltIn { name: "basic", priority: 10, wants: |_| true, algorithms: basic::ALGORITHMS },
    BuiltIn {
        name: "shared",
        priority: 60,
        wants: |facts| !facts.inter && facts.size > 1 && facts.nodes == 1 && !facts.needs_messages,
        algorithms: shared::ALGORITHMS,
    },
    BuiltIn {
        name: "tuned",
        priority: 30,
        wants: |facts| !facts.inter && facts.size > 1,
        algorithms: tuned::ALGORITHMS,
    },
    BuiltIn {
        name: "hierarchical",
        priority: 60,
        wants: |facts| !facts.inter && (2..facts.size).contains(&facts.nodes),
        algorithms: hierarchical::ALGORITHMS,
    },
];

#[derive(Clone)]
enum AnyModule {
    BuiltIn(BuiltIn),
    Custom(Arc<dyn Module>),
}

#[derive(Clone, Copy)]
enum AnyAlgorithm {
    BuiltIn(Algorithm),
    Custom(custom::Algorithm),
}

impl AnyModule {
    fn name(&self) -> &str {
        match self {
            Self::BuiltIn(module) => module.name,
            Self::Custom(module) => module.name(),
        }
    }

    fn bid(&self, facts: &Facts) -> Option<u32> {
        match self {
            Self::BuiltIn(module) => (module.wants)(facts).then_some(module.priority),
            Self::Custom(module) => module.bid(facts),
        }
    }

    fn algorithms_for(&self, operation: Operation) -> Vec<AnyAlgorithm> {
        let fits = |operations: &[Operation]| operations.contains(&operation);
        match self {
            Self::BuiltIn(module) => (module.algorithms.iter().copied())
                .filter_map(|it| fits(it.operations).then_some(AnyAlgorithm::BuiltIn(it)))
                .collect(),
            Self::Custom(module) => (module.algorithms().iter().copied())
                .filter_map(|it| fits(it.operations).then_some(AnyAlgorithm::Custom(it)))
                .collect(),
        }
    }
}

impl AnyAlgorithm {
    fn name(&self) -> &str {
        match self {
            Self::BuiltIn(algorithm) => algorithm.name,
            Self::Custom(algorithm) => algorithm.name,
        }
    }

    fn takes(&self, call: &Call) -> bool {
        match self {
            Self::BuiltIn(algorithm) => algorithm.takes(call),
            Self::Custom(algorithm) => algorithm.takes(&custom::describe(call).0),
        }
    }

    fn start(self, call: &Call) -> Running<'_> {
        match self {
            Self::BuiltIn(algorithm) => (algorithm.run)(call),
            Self::Custom(algorithm) => Box::pin(custom::run(call, algorithm.run)),
        }
    }
}

/// The modules of a job, which must be the same on all of its ranks.
#[derive(Clone)]
pub struct Modules {
    /// Each with the priority that the user gave it in place of its bids.
    list: Vec<(AnyModule, Option<u32>)>,
}

/// The places of three modules in every list.
const BASIC: usize = 0;
const SHARED: usize = 1;
const TUNED: usize = 2;

impl Default for Modules {
    fn default() -> Self {
        Self { list: BUILT_IN.map(|module| (AnyModule::BuiltIn(module), None)).into() }
    }
}

impl Modules {
    /// Adds a module. Of equal bids, the later module's wins.
    pub fn register(&mut self, module: Arc<dyn Module>) {
        self.list.push((AnyModule::Custom(module), None));
    }

    #[cfg(test)]
    pub(crate) fn register_built_in(&mut self, module: BuiltIn) {
        self.list.push((AnyModule::BuiltIn(module), None));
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
        let word = |(module, set): &(AnyModule, Option<u32>)| match set {
            Some(priority) => format!("{}={priority}", module.name()),
            None => module.name().into(),
        };
        self.list.iter().map(word).collect::<Vec<_>>().join(",")
    }

    /// The priority that a module has on a communicator in place of its bid. Between jobs, which may
    /// differ in their settings, only the communicator's own counts.
    fn priority_set(&self, module: usize, own: &OwnPriorities, one_job: bool) -> Option<u32> {
        own.get(module).copied().flatten().or(self.list[module].1.filter(|_| one_job))
    }

    /// The algorithms for one operation, in the order of their modules' bids. Between jobs, only the
    /// built-in modules bid.
    fn candidates(
        &self,
        facts: &Facts,
        own: &OwnPriorities,
        one_job: bool,
        operation: Operation,
    ) -> Vec<Candidate> {
        let bidders = if one_job { &self.list } else { &self.list[..BUILT_IN.len()] };
        let mut bids: Vec<_> = (bidders.iter().enumerate())
            .filter_map(|(at, (module, _))| {
                let bid = module.bid(facts)?;
                Some((self.priority_set(at, own, one_job).unwrap_or(bid), at))
            })
            .filter(|&(priority, at)| priority > 0 || at == BASIC)
            .collect();
        bids.sort_unstable();
        let candidates = bids.into_iter().rev().flat_map(|(_, module)| {
            let algorithms = self.list[module].0.algorithms_for(operation).into_iter();
            algorithms.map(move |algorithm| Candidate { algorithm, module, announced: false })
        });
        candidates.collect()
    }
}

struct Candidate {
    algorithm: AnyAlgorithm,
    module: usize,
    announced: bool,
}

/// The priorities that a tool has given the built-in modules on one communicator.
type OwnPriorities = [Option<u32>; BUILT_IN.len()];

/// A communicator's candidates for each operation that it has carried out.
#[derive(Default)]
pub struct Table {
    rows: Vec<(Operation, Vec<Candidate>)>,
    /// A bit for each operation whose first candidate is `shared`'s.
    shared_first: u32,
    /// A bit for each whose candidates are `shared`'s, `tuned`'s and `basic`'s, in that order.
    built_in: u32,
    priorities: OwnPriorities,
}

impl Table {
    #[inline]
    pub fn is_built_in(&self, operation: Operation) -> bool {
        self.built_in >> operation as u32 & 1 != 0
    }

    #[inline]
    pub fn prefers_shared(&self, operation: Operation) -> bool {
        self.shared_first >> operation as u32 & 1 != 0
    }
}

/// How many nodes a communicator's processes are on, and whether all are of this rank's job.
fn nodes_of(rank: &Rank, comm: &Comm) -> (u32, bool) {
    let groups = [&comm.group].into_iter().chain(&comm.remote);
    let mut nodes = groups.map(|group| rank.locations(group)).collect::<Vec<_>>().concat();
    nodes.sort_unstable();
    nodes.dedup();
    (nodes.len() as u32, nodes.iter().all(|&(node, _)| rank.node.is_of_job(node)))
}

fn place_of(module: &str) -> usize {
    BUILT_IN.iter().position(|it| it.name == module).expect("the module is built in")
}

impl Framework {
    /// The priority of a built-in module on a communicator.
    pub(crate) fn priority(&self, comm: &Comm, module: &str) -> u32 {
        let (at, own) = (place_of(module), State::of(comm).table.borrow().priorities);
        let set = self.modules.priority_set(at, &own, nodes_of(&self.rank, comm).1);
        set.unwrap_or(BUILT_IN[at].priority)
    }

    /// Sets it for the calls that follow. All members must do the same between the same two calls.
    pub(crate) fn set_priority(&self, comm: &Comm, module: &str, priority: u32) {
        let mut table = State::of(comm).table.borrow_mut();
        table.priorities[place_of(module)] = Some(priority);
        *table = Table { priorities: table.priorities, ..Table::default() };
    }
}

impl Call {
    fn choose(&self) -> AnyAlgorithm {
        let (Framework { rank, modules, verbose }, comm) =
            (&**self.channel.framework(), self.channel.comm());
        let Table { rows: table, shared_first, built_in, priorities } =
            &mut *State::of(comm).table.borrow_mut();
        let row = table
            .iter()
            .position(|(operation, _)| *operation == self.operation)
            .unwrap_or_else(|| {
                let inter = self.channel.is_inter();
                let (nodes, one_job) = nodes_of(rank, comm);
                let facts = Facts {
                    nodes,
                    size: comm.size() + if inter { self.channel.peers() } else { 0 },
                    inter,
                    needs_messages: rank.has_other_events,
                };
                let candidates = modules.candidates(&facts, priorities, one_job, self.operation);
                // The fast path chooses no algorithm, so it would leave `run -v` nothing to log.
                let is_shared_first = candidates[0].module == SHARED && !verbose;
                *shared_first |= u32::from(is_shared_first) << self.operation as u32;
                let order =
                    candidates.chunk_by(|a, b| a.module == b.module).map(|run| run[0].module);
                *built_in |= u32::from(is_shared_first && order.eq([SHARED, TUNED, BASIC]))
                    << self.operation as u32;
                table.push((self.operation, candidates));
                table.len() - 1
            });
        let chosen = (table[row].1.iter_mut())
            .find(|candidate| candidate.algorithm.takes(self))
            .expect("basic takes every call");
        if *verbose && comm.rank == 0 && !std::mem::replace(&mut chosen.announced, true) {
            let (module, algorithm) =
                (modules.list[chosen.module].0.name(), chosen.algorithm.name());
            rank.host.log(&format!(
                "{} on {} ranks: {module} {algorithm}",
                self.operation.name(),
                comm.size()
            ));
        }
        chosen.algorithm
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
        let result = call.choose().start(call).await;
        self.channel.take_error().and(result)
    }
}
