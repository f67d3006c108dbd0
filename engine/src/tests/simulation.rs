//! A node on one thread, whose ranks take turns in an order that a seed chooses.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use fastrand::Rng;

use super::network::{Cable, Network};
use crate::guest::{List, Wire};
use crate::wit::{self, Collectives, Completion, Environment, Goal, Requests, Status, Verdict};
use crate::{
    Arena, Engine, Link, Memory, Node, Place, Seams, Settings, Sleep, Slot, Space, Waited, abi,
};

pub const WORLD: u32 = abi::COMM_WORLD;
const GUEST_BYTES: usize = 32 << 20;

/// The arena, then each guest's memory.
type Spaces = Rc<Vec<RefCell<Vec<u8>>>>;

#[derive(Clone)]
struct Simulated(Spaces, Option<Rc<Cable>>);

impl Simulated {
    fn space(&self, place: Place) -> &RefCell<Vec<u8>> {
        match place.space {
            Space::Arena => &self.0[0],
            Space::Guest(slot) => &self.0[slot as usize + 1],
        }
    }
}

impl Memory for Simulated {
    fn guest_size(&self) -> u64 {
        GUEST_BYTES as u64
    }

    fn read(&self, from: Place, into: &mut [u8]) {
        into.copy_from_slice(&self.space(from).borrow()[from.offset as usize..][..into.len()]);
    }

    fn write(&self, to: Place, from: &[u8]) {
        self.space(to).borrow_mut()[to.offset as usize..][..from.len()].copy_from_slice(from);
    }

    fn copy(&self, to: Place, from: Place, len: usize) {
        let mut bytes = vec![0; len];
        self.read(from, &mut bytes);
        self.write(to, &bytes);
    }
}

impl Arena for Simulated {
    fn load(&self, word: u64) -> u64 {
        let mut bytes = [0; 8];
        self.read(Place::arena(word), &mut bytes);
        u64::from_le_bytes(bytes)
    }

    fn store(&self, word: u64, value: u64) {
        assert_eq!(word % 8, 0);
        self.write(Place::arena(word), &value.to_le_bytes());
    }

    fn fetch_add(&self, word: u64, amount: u64) -> u64 {
        let old = self.load(word);
        self.store(word, old.wrapping_add(amount));
        old
    }

    fn compare_exchange(&self, word: u64, expected: u64, new: u64) -> u64 {
        let old = self.load(word);
        if old == expected {
            self.store(word, new);
        }
        old
    }

    fn wake(&self, _: Slot, _: u64) {}
}

impl Seams for Simulated {
    fn now(&self) -> f64 {
        0.0
    }

    fn tick(&self) -> f64 {
        1.0
    }

    fn spin_for(&self, word: u64, value: u64) -> bool {
        self.load(word) == value
    }

    fn link(&self) -> Option<&dyn Link> {
        self.1.as_deref().map(|cable| cable as &dyn Link)
    }

    fn remark(&self, _: &str) {}
}

/// A test's stand-in for a guest and its library.
pub struct Guest {
    pub engine: Engine,
    pub rank: i32,
    pub size: i32,
    seams: Simulated,
    free_from: u32,
    /// The user's function of every user op, on the operands' addresses and their count.
    pub user_function: fn(&Guest, u32, u32, usize),
}

pub fn buffer(address: u32, count: usize, datatype: u32) -> wit::Buffer {
    wit::Buffer { address, count: count as i64, datatype }
}

/// Lets other ranks run.
pub async fn pause() {
    let mut paused = false;
    poll_fn(|_| if std::mem::replace(&mut paused, true) { Poll::Ready(()) } else { Poll::Pending })
        .await;
}

impl Guest {
    pub fn allocate(&mut self, bytes: usize) -> u32 {
        let address = self.free_from;
        self.free_from += bytes.next_multiple_of(16) as u32 + 16;
        assert!((self.free_from as usize) < GUEST_BYTES);
        address
    }

    pub fn store<T: Wire>(&self, address: u32, values: &[T]) {
        self.engine.rank.write_list(address, values).unwrap();
    }

    pub fn put<T: Wire>(&mut self, values: &[T]) -> u32 {
        let address = self.allocate(values.len() * T::SIZE);
        self.store(address, values);
        address
    }

    pub fn list<T: Wire>(&mut self, values: &[T]) -> List<T> {
        List::new(self.put(values), values.len() as u32)
    }

    pub fn get<T: Wire>(&self, address: u32, count: usize) -> Vec<T> {
        self.engine.rank.read_list(List::new(address, count as u32)).unwrap()
    }

    pub async fn wait(&mut self, request: u32) -> Status {
        if request == abi::REQUEST_NULL {
            return Status { bytes: 0, source: 0, tag: 0, error: 0, made: 0, cancelled: false };
        }
        let (requests, completion) = (self.list(&[request]), self.allocate(Completion::SIZE));
        pause().await;
        loop {
            match self.engine.wait(requests, Goal::All, true, false, completion).unwrap() {
                Waited::Return(wit::Outcome { verdict: Verdict::Apply, count }) => {
                    self.apply(count)
                }
                Waited::Return(_) | Waited::Yield(_) => {
                    return self.get::<Completion>(completion, 1)[0].status;
                }
                // Only a peer's wake-up ends the sleep, so a lost one shows as a deadlock.
                Waited::Park => {
                    if let Some(Sleep { word, value }) = self.engine.prepare_to_sleep() {
                        while self.seams.load(word) == value {
                            pause().await;
                        }
                    }
                }
            }
        }
    }

    pub async fn finish(&mut self, request: u32) -> Status {
        let status = self.wait(request).await;
        assert_eq!(status.error, 0, "{:?}", self.engine.last_error);
        status
    }

    fn apply(&mut self, bytes: u32) {
        let scratch = self.allocate(bytes as usize);
        let call = self.engine.stage(scratch).unwrap();
        (self.user_function)(self, call.input, call.inout, call.count as usize);
        self.engine.applied().unwrap();
        self.free_from = scratch;
    }
}

/// Runs `program` on every rank between init and finalize, and returns what each gave.
pub fn simulate<T>(
    ranks: u32,
    seed: u64,
    settings: &Settings,
    program: impl AsyncFn(&mut Guest) -> T,
) -> Vec<T> {
    simulate_islands(ranks, 1, seed, settings, program)
}

/// As `simulate`, but one-sided operations reach only ranks that are equal modulo `islands`
/// directly. The others go over cables that take their time.
pub fn simulate_islands<T>(
    ranks: u32,
    islands: u32,
    seed: u64,
    settings: &Settings,
    program: impl AsyncFn(&mut Guest) -> T,
) -> Vec<T> {
    let node =
        Node { job: seed, ranks, cores: 1 << (seed % 8), shares_pages: false, name: String::new() };
    let sizes = std::iter::once(node.arena_bytes() as usize).chain((0..ranks).map(|_| GUEST_BYTES));
    let seams = Simulated(Rc::new(sizes.map(|bytes| RefCell::new(vec![0; bytes])).collect()), None);
    let mut network =
        Network::new(Box::new(seams.clone()), &node, if islands > 1 { ranks } else { 0 }, islands);
    let results = RefCell::new((0..ranks).map(|_| None).collect::<Vec<_>>());
    let start = |slot: u32| -> Pin<Box<dyn Future<Output = ()>>> {
        let seams = Simulated(seams.0.clone(), network.cable(slot));
        let engine = Engine::new(Box::new(seams.clone()), node.clone(), slot, settings.clone());
        let (rank, size) = (slot as i32, ranks as i32);
        let mut guest = Guest {
            engine,
            rank,
            size,
            seams,
            free_from: 1 << 16,
            user_function: |_, _, _, _| unreachable!(),
        };
        let (program, results) = (&program, &results);
        Box::pin(async move {
            guest.engine.open(0).unwrap();
            let result = program(&mut guest).await;
            results.borrow_mut()[slot as usize] = Some(result);
            let closing = guest.engine.close(0).unwrap();
            guest.finish(closing).await;
            guest.engine.leave();
        })
    };
    let mut running: Vec<_> = (0..ranks).map(start).collect();
    let (mut random, mut watch) = (Rng::with_seed(seed), crate::StallWatch::new(&node));
    while !running.is_empty() {
        // Bursts let one rank get far ahead of the others.
        let chosen = random.usize(0..running.len());
        let mut context = Context::from_waker(Waker::noop());
        if (0..1 << random.u32(0..6))
            .any(|_| running[chosen].as_mut().poll(&mut context).is_ready())
        {
            drop(running.swap_remove(chosen));
        }
        let busy = network.step(&seams, &node, &mut random);
        assert!(!watch.look(&seams) || busy, "deadlock with seed {seed}");
    }
    drop(running);
    results.take().into_iter().map(Option::unwrap).collect()
}
