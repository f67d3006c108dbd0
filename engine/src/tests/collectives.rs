//! Every algorithm against `basic`, over sizes, roots, counts, datatypes, ops and forms.

use std::sync::atomic::{AtomicU32, Ordering};

use fastrand::Rng;

use super::simulation::{Guest, SUM, WORLD, buffer, simulate};
use crate::abi::{IN_PLACE, combiner};
use crate::collective::{Algorithm, BUILT_IN, BuiltIn, Modules, Operation, Operation::*};
use crate::datatype::named::UNSIGNED;
use crate::wit::{Block, Callback, Collectives, Datatypes, Form, Requests, Side};
use crate::{Class, Settings};

/// Counts the calls that an algorithm under test was asked to take.
static FORCED: AtomicU32 = AtomicU32::new(0);

/// `basic`, and one algorithm that takes every call to which it applies.
fn basic_and(algorithm: Option<(BuiltIn, Algorithm)>) -> Settings {
    let mut modules = Modules::default();
    modules.set_priorities("shared=0,tuned=0,hierarchical=0").unwrap();
    if let Some((module, algorithm)) = algorithm {
        let forced = algorithm.suiting(|_| FORCED.fetch_add(1, Ordering::Relaxed) < u32::MAX);
        let algorithms = vec![forced].leak();
        modules.register_built_in(BuiltIn { name: "only", priority: 100, algorithms, ..module });
    }
    Settings { modules, ..Settings::default() }
}

/// Composes the maps x → ax + b that a number's halves stand for, which does not commute.
fn compose(left: u32, right: u32) -> u32 {
    let (a, b) = (
        (left >> 16 | 1).wrapping_mul(right >> 16 | 1),
        (right >> 16 | 1).wrapping_mul(left).wrapping_add(right),
    );
    a << 16 | b & 0xffff
}

fn compose_every<const STRIDE: usize>(guest: &Guest, input: u32, inout: u32, count: usize) {
    let words = (count - 1) * STRIDE + 1;
    let (left, mut right) = (guest.get::<u32>(input, words), guest.get::<u32>(inout, words));
    (0..words).step_by(STRIDE).for_each(|at| right[at] = compose(left[at], right[at]));
    guest.store(inout, &right);
}

#[derive(Clone, Copy, Debug)]
struct Case {
    seed: u64,
    operation: Operation,
    ranks: u32,
    root: i32,
    count: usize,
    /// Which ranks use a datatype with gaps, as bits.
    strided: u32,
    user_op: bool,
    in_place: bool,
    persistent: bool,
    /// No send completes before it is received.
    synchronous: bool,
    /// Which ranks give the named type itself, unless they have gaps, as bits. The lowest makes all block.
    plain: u32,
}

impl Case {
    fn new(operation: Operation, seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let ranks = random.choice([2, 3, 4, 5, 6, 7, 8, 11, 17, 66]).unwrap();
        let counts: &[usize] =
            if ranks > 8 { &[0, 1, 3, 70] } else { &[0, 1, 2, 7, 100, 2100, 9001] };
        Self {
            seed,
            operation,
            ranks,
            root: random.i32(0..ranks as i32),
            count: *random.choice(counts).unwrap(),
            strided: if random.u32(0..3) == 0 { random.u32(..) } else { 0 },
            user_op: random.u32(0..3) == 0,
            in_place: random.u32(0..3) == 0,
            persistent: random.u32(0..4) == 0,
            synchronous: random.u32(0..3) == 0,
            plain: random.u32(..) | random.u32(..),
        }
    }

    /// How many items one rank sends another.
    fn items(&self, from: i32, to: i32) -> usize {
        match self.operation {
            Allgatherv | Gatherv => self.count * (from as usize % 3),
            ReduceScatter | Scatterv => self.count * (to as usize % 3),
            Alltoallv | Alltoallw => self.count * ((from + to) as usize % 3),
            _ => self.count,
        }
    }

    /// Runs the collective, and returns the send buffer, and the receive buffer before and after.
    async fn run(self, guest: &mut Guest) -> [Vec<u32>; 3] {
        let (me, is_root) = (guest.rank, guest.rank == self.root);
        if self.synchronous {
            guest.engine.rank.transport.borrow_mut().eager_limit = None;
        }
        let stride = 1 + (self.strided >> (me % 32) & 1) as usize;
        let (numbers, parts) = (guest.list(&[0, 4 * stride as i64]), guest.list(&[UNSIGNED]));
        let datatype =
            Datatypes::create(&mut guest.engine, combiner::RESIZED, numbers, parts, false).unwrap();
        guest.engine.commit(datatype).unwrap();
        let is_plain = stride == 1 && self.plain >> (me % 32) & 1 != 0;
        let datatype = if is_plain { UNSIGNED } else { datatype };
        guest.user_function = if stride == 1 { compose_every::<1> } else { compose_every::<2> };
        let op = if self.user_op {
            guest.engine.create_op(Callback { function: 0, context: 0 }, false).unwrap()
        } else {
            SUM
        };

        let mut random = Rng::with_seed(self.seed << 8 | me as u64);
        let (slot, lengths) = (
            2 * self.count + 1,
            guest.engine.block_counts(self.operation, WORLD, self.root).unwrap(),
        );
        let words = slot * self.ranks as usize * stride;
        let mut side = |blocks: u32, items: &dyn Fn(i32) -> usize| {
            let unit = if self.operation == Alltoallw { 4 * stride } else { 1 };
            let block = |peer| Block {
                count: items(peer) as i64,
                displacement: (peer as usize * slot * unit) as i64,
                datatype,
            };
            let blocks = guest.list(&(0..blocks as i32).map(block).collect::<Vec<_>>());
            let address = guest.put(&(0..words).map(|_| random.u32(..)).collect::<Vec<_>>());
            Side { data: buffer(address, items(me), datatype), blocks }
        };
        let mut send = side(lengths.send, &|peer| self.items(me, peer));
        let mut receive = side(lengths.receive, &|peer| {
            if self.operation == ReduceScatter {
                self.items(me, peer)
            } else {
                self.items(peer, me)
            }
        });
        let addresses = [send.data.address, receive.data.address];
        let before = addresses.map(|address| guest.get::<u32>(address, words));
        match self.operation {
            _ if !self.in_place => {}
            Scatter | Scatterv if is_root => receive.data.address = IN_PLACE,
            Gather | Gatherv | Reduce if is_root => send.data.address = IN_PLACE,
            Barrier | Bcast | Scatter | Scatterv | Gather | Gatherv | Reduce => {}
            _ => send.data.address = IN_PLACE,
        }

        let form = if self.plain & 1 != 0 { Form::Blocking } else { Form::Nonblocking };
        let form = if self.persistent { Form::Persistent } else { form };
        let start = |guest: &mut Guest| {
            let (engine, Self { operation, root, .. }) = (&mut guest.engine, self);
            Collectives::start(engine, operation, WORLD, send, receive, root, op, form).unwrap()
        };
        let plan = self.persistent.then(|| start(guest));
        // The second round finds whatever the first left behind.
        for _ in 0..2 {
            guest.store(addresses[1], &before[1]);
            let request = plan.inspect(|&plan| Requests::start(&mut guest.engine, plan).unwrap());
            let request = request.unwrap_or_else(|| start(guest));
            guest.finish(request).await;
        }
        assert!(
            guest.get::<u32>(addresses[0], words) == before[0],
            "the send buffer changed in {self:?}"
        );
        let [sent, before] = before;
        [sent, before, guest.get(addresses[1], words)]
    }

    fn results(self, settings: &Settings) -> Vec<[Vec<u32>; 3]> {
        self.results_on(1, settings)
    }

    fn results_on(self, nodes: u32, settings: &Settings) -> Vec<[Vec<u32>; 3]> {
        simulate(self.ranks, nodes.min(self.ranks), self.seed, settings, async |guest| {
            self.run(guest).await
        })
    }
}

#[test]
fn every_algorithm_gives_what_basic_gives() {
    for module in BUILT_IN.into_iter().filter(|module| module.name != "basic") {
        for &algorithm in module.algorithms {
            for &operation in algorithm.operations {
                let forced = FORCED.load(Ordering::Relaxed);
                for case in (0..40).map(|seed| Case::new(operation, seed + 100 * operation as u64))
                {
                    let nodes = if module.name == "shared" { 1 } else { 1 + case.seed as u32 % 4 };
                    let same = case.results_on(nodes, &basic_and(Some((module, algorithm))))
                        == case.results(&basic_and(None));
                    assert!(same, "{} {} differs in {case:?}", module.name, algorithm.name);
                }
                assert!(
                    FORCED.load(Ordering::Relaxed) > forced,
                    "{} never ran {operation:?}",
                    algorithm.name
                );
            }
        }
    }
}

#[test]
fn the_default_choice_gives_what_basic_gives() {
    for operation in (0..=Exscan as u32).map(|index| Operation::from_index(index).unwrap()) {
        for case in (0..15).map(|seed| Case::new(operation, seed + 7777 * operation as u64)) {
            let expected = case.results(&basic_and(None));
            for nodes in [1, 2 + case.seed as u32 % 3] {
                assert!(
                    case.results_on(nodes, &Settings::default()) == expected,
                    "{case:?} on {nodes} nodes"
                );
            }
        }
    }
}

#[test]
fn the_fast_paths_messages_match_those_of_the_general_path() {
    for operation in [Barrier, Bcast, Allreduce, Allgather, Alltoall] {
        for seed in 0..120 {
            let ranks = if operation == Bcast { 2 + seed as u32 % 7 } else { 2 };
            // Around the longest operand, and the longest eager message of one block and of two.
            let count = [0, 1, 6, 7, 32, 33, 2048, 2049, 4096, 4097][seed as usize / 7 % 10];
            let case = Case::new(operation, seed);
            let root = case.root % ranks as i32;
            let case = Case { ranks, root, count, user_op: false, persistent: false, ..case };
            assert!(
                case.results(&Settings::default()) == case.results(&basic_and(None)),
                "{case:?}"
            );
        }
    }
}

#[test]
fn basic_reduces_in_rank_order() {
    for operation in [Reduce, Allreduce, Scan, Exscan] {
        for seed in 0..20 {
            let case = Case { strided: 0, in_place: false, ..Case::new(operation, seed) };
            let results = case.results(&basic_and(None));
            for (rank, [_, before, after]) in results.iter().enumerate() {
                let operands = match operation {
                    Scan => rank + 1,
                    Exscan => rank,
                    Reduce if rank as i32 != case.root => 0,
                    _ => results.len(),
                };
                let op = if case.user_op { compose } else { u32::wrapping_add };
                let mut expected = before.clone();
                for (at, item) in expected.iter_mut().enumerate().take(case.count) {
                    *item = results[..operands]
                        .iter()
                        .map(|[sent, ..]| sent[at])
                        .reduce(op)
                        .unwrap_or(*item);
                }
                assert!(*after == expected, "rank {rank} in {case:?}");
            }
        }
    }
}

#[test]
fn members_that_disagree_at_the_control_block_all_get_an_error() {
    let errors = simulate(4, 1, 0, &Settings::default(), async |guest| {
        let count = if guest.rank == 2 { 1 } else { 100 };
        let data = [(); 2].map(|()| buffer(guest.allocate(400), count, UNSIGNED));
        let request = guest.start_sum(Allreduce, data, Form::Nonblocking).unwrap();
        guest.wait(request).await.error
    });
    assert_eq!(errors, [Class::Truncate as i32; 4]);
}

#[test]
fn blocking_calls_that_disagree_all_fail_and_leave_the_next_one_sound() {
    for seed in 0..40 {
        simulate(2 + seed as u32 % 4, 1, seed, &Settings::default(), async |guest| {
            for round in 0..6 {
                let disagree = round % 2 == 1;
                let count = if disagree && guest.rank == 1 { 2 } else { 1 };
                let data = [(); 2].map(|()| buffer(guest.put(&[7u32; 2]), count, UNSIGNED));
                let started = guest.start_sum(Allreduce, data, Form::Blocking);
                let error = guest.error_of(started).await;
                assert_eq!(error != 0, disagree, "seed {seed}, round {round}");
                assert!(
                    disagree || guest.get::<u32>(data[1].address, 1) == [7 * guest.size as u32]
                );
            }
        });
    }
}

#[test]
fn the_fast_path_joins_the_rounds_of_the_general_path() {
    for seed in 0..30 {
        simulate(3 + seed as u32 % 6, 1, seed, &Settings::default(), async |guest| {
            let (numbers, parts) = (guest.list(&[]), guest.list(&[UNSIGNED]));
            let derived =
                Datatypes::create(&mut guest.engine, combiner::DUP, numbers, parts, false).unwrap();
            let (mut random, size) =
                (Rng::with_seed(seed << 8 | guest.rank as u64), guest.size as u32);
            let (mut started, mut forms) = (Vec::new(), Rng::with_seed(seed));
            for round in 0..20 {
                let (count, datatype) =
                    (round as usize % 6, if random.bool() { derived } else { UNSIGNED });
                let operand = vec![round + guest.rank as u32; count];
                let mut data = [(); 2].map(|()| buffer(guest.put(&operand), count, datatype));
                if random.bool() {
                    data[0].address = IN_PLACE;
                }
                let operation = if count == 0 { Barrier } else { Allreduce };
                // Only a hostile guest starts another call before it has waited for one that blocks.
                let form = if forms.bool() { Form::Blocking } else { Form::Nonblocking };
                let total = vec![size * round + size * (size - 1) / 2; count];
                started.push((
                    guest.start_sum(operation, data, form).unwrap(),
                    data[1].address,
                    total,
                ));
                for (request, address, total) in
                    started.drain(..random.usize(..=started.len())).collect::<Vec<_>>()
                {
                    guest.finish(request).await;
                    assert_eq!(guest.get::<u32>(address, total.len()), total, "seed {seed}");
                }
            }
            for (request, ..) in started {
                guest.finish(request).await;
            }
        });
    }
}
