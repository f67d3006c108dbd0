//! A job on one thread, whose ranks take turns in an order that a seed chooses.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use fastrand::Rng;
use rmpi_wire::{JobId, NodeIdentity};

use super::network::Network;
use super::platform::{GUEST_BYTES, Simulated};
use crate::arena::ArenaMap;
use crate::error::Result;
use crate::guest::{Address, GuestValue, List};
use crate::wit::{
    self, Buffer, Collectives, Completion, Environment, Flavor, Form, Goal, Operation, Requests,
    Span, Status, Verdict, Windows,
};
use crate::{Arena, Engine, Node, Reach, Settings, Sleep, Slot, Stop, Waited, abi, sleep};

pub const WORLD: u32 = abi::COMM_WORLD;
pub const SUM: u32 = 0x21;

/// The tests count in plain numbers.
impl From<u32> for Address {
    fn from(bits: u32) -> Self {
        Self::from_bits(bits)
    }
}

/// A test's stand-in for a guest and its library.
pub struct Guest {
    pub engine: Engine,
    pub rank: i32,
    pub size: i32,
    platform: Simulated,
    free_from: u32,
    /// The user's function of every user op, on the operands' addresses and their count.
    pub user_function: fn(&Guest, u32, u32, usize),
}

pub fn buffer(address: impl Into<Address>, count: usize, datatype: u32) -> Buffer {
    Buffer { address: address.into(), count: count as i64, datatype }
}

pub fn span(address: u32, size: usize) -> Span {
    Span { address: address.into(), size: size as i64 }
}

/// Lets other ranks run.
pub async fn pause() {
    let mut paused = false;
    poll_fn(|_| if std::mem::replace(&mut paused, true) { Poll::Ready(()) } else { Poll::Pending })
        .await;
}

impl Guest {
    pub fn new(platform: &Simulated, node: &Node, slot: Slot, settings: &Settings) -> Self {
        Self {
            engine: Engine::new(
                Box::new(platform.of_rank(slot)),
                node.clone(),
                slot,
                settings.clone(),
            ),
            rank: (node.first_rank + slot) as i32,
            size: node.world_size as i32,
            platform: platform.clone(),
            free_from: 1 << 16,
            user_function: |_, _, _, _| unreachable!(),
        }
    }

    pub fn allocate(&mut self, bytes: usize) -> u32 {
        let address = self.free_from;
        self.free_from += bytes.next_multiple_of(16) as u32 + 16;
        assert!((self.free_from as usize) < GUEST_BYTES);
        address
    }

    pub fn store<T: GuestValue>(&self, address: impl Into<Address>, values: &[T]) {
        self.engine.rank.write_list(address.into(), values).unwrap();
    }

    pub fn put<T: GuestValue>(&mut self, values: &[T]) -> u32 {
        let address = self.allocate(values.len() * T::SIZE);
        self.store(address, values);
        address
    }

    pub fn list<T: GuestValue>(&mut self, values: &[T]) -> List<T> {
        List::new(self.put(values).into(), values.len() as u32)
    }

    pub fn get<T: GuestValue>(&self, address: impl Into<Address>, count: usize) -> Vec<T> {
        self.engine.rank.read_list(List::new(address.into(), count as u32)).unwrap()
    }

    pub async fn wait(&mut self, request: u32) -> Status {
        if request == abi::REQUEST_NULL {
            return Status { bytes: 0, source: 0, tag: 0, error: 0, made: 0, cancelled: false };
        }
        let (requests, completion) =
            (self.list(&[request]), Address::from(self.allocate(Completion::SIZE)));
        pause().await;
        // Half of the waits try the shortcut first.
        if completion.bits() % 128 < 64
            && self.block(|it| wit::Shortcuts::finish(it, request, completion)).await
        {
            return self.get::<Completion>(completion, 1)[0].status;
        }
        loop {
            match self.engine.wait(requests, Goal::All, true, false, completion).unwrap() {
                Waited::Return(wit::Outcome { verdict: Verdict::Apply, count }) => {
                    self.apply(count)
                }
                Waited::Return(_) | Waited::Yield(_) => {
                    return self.get::<Completion>(completion, 1)[0].status;
                }
                Waited::Park => self.sleep().await,
            }
        }
    }

    /// Only a peer's wake-up ends the sleep, so a lost one shows as a deadlock.
    async fn sleep(&self) {
        if let Some(Sleep { word, value }) = self.engine.prepare_to_sleep() {
            while self.platform.load(word) == value {
                pause().await;
            }
        }
    }

    /// Calls a shortcut that blocks, as a host would.
    pub async fn block(
        &mut self,
        call: impl Fn(&mut Engine) -> std::result::Result<bool, Stop>,
    ) -> bool {
        loop {
            match call(&mut self.engine) {
                Err(Stop::Park) => self.sleep().await,
                answer => return answer.unwrap(),
            }
        }
    }

    /// `MPI_Recv`, as the guests' libraries do it.
    pub async fn receive(&mut self, data: Buffer, origin: wit::Envelope) -> Status {
        let (Buffer { address, count, datatype }, place) = (data, self.allocate(Status::SIZE));
        let [rank, tag, status] = [origin.rank.into(), origin.tag.into(), i64::from(place)];
        let shortcut = |it: &mut _| {
            wit::Shortcuts::receive(it, address, count as i32, datatype, WORLD, rank, tag, status)
        };
        if self.block(shortcut).await {
            return self.get(place, 1)[0];
        }
        let delivered = wit::Messages::receive_soon(&mut self.engine, WORLD, data, origin).unwrap();
        match delivered.request {
            abi::REQUEST_NULL => delivered.status,
            request => self.finish(request).await,
        }
    }

    pub async fn finish(&mut self, request: u32) -> Status {
        let status = self.wait(request).await;
        assert_eq!(status.error, 0, "{:?}", self.engine.last_error);
        status
    }

    /// Starts a collective on the world, with root 0 and `MPI_SUM`.
    pub fn start_sum(
        &mut self,
        operation: Operation,
        data: [Buffer; 2],
        form: Form,
    ) -> Result<u32> {
        let blocks = List::new(Address::NULL, 0);
        let [send, receive] = data.map(|data| wit::Side { data, blocks });
        Collectives::start(&mut self.engine, operation, WORLD, send, receive, 0, SUM, form)
    }

    /// The error class of a call, whether it fails at once or in its request; 0 if it succeeds.
    pub async fn error_of(&mut self, started: Result<u32>) -> i32 {
        match started {
            Ok(request) => self.wait(request).await.error,
            Err(error) => error.class() as i32,
        }
    }

    /// A window of the world whose displacement unit is 4, and the error class of its creation.
    pub async fn create_window(&mut self, flavor: Flavor, memory: Span) -> (u32, i32) {
        let made = Windows::create(&mut self.engine, WORLD, flavor, memory, 4, span(0, 0)).unwrap();
        (made.window, self.wait(made.request).await.error)
    }

    /// Makes a call that must succeed, and waits for its request.
    pub async fn complete(&mut self, call: impl FnOnce(&mut Engine) -> Result<u32>) {
        let request = call(&mut self.engine).unwrap();
        self.finish(request).await;
    }

    fn apply(&mut self, bytes: u32) {
        let scratch = self.allocate(bytes as usize);
        let call = self.engine.stage(scratch.into()).unwrap();
        (self.user_function)(self, call.input.bits(), call.inout.bits(), call.count as usize);
        self.engine.applied().unwrap();
        self.free_from = scratch;
    }
}

/// Runs `program` on every rank between init and finalize, and returns what each gave.
pub fn simulate<T>(
    ranks: u32,
    nodes: u32,
    seed: u64,
    settings: &Settings,
    program: impl AsyncFn(&mut Guest) -> T,
) -> Vec<T> {
    simulate_over(Network::default(), ranks, nodes, seed, settings, program)
        .unwrap_or_else(|| panic!("deadlock with seed {seed} on {nodes} nodes"))
}

/// `None` if the job ends in a deadlock, once every node knows that.
pub fn simulate_over<T>(
    network: Network,
    ranks: u32,
    nodes: u32,
    seed: u64,
    settings: &Settings,
    program: impl AsyncFn(&mut Guest) -> T,
) -> Option<Vec<T>> {
    simulate_each(network, nodes, seed, &vec![settings.clone(); ranks as usize], program)
}

/// Makes a job's nodes, with one rank for each of the `settings`.
pub fn place_nodes(
    network: &mut Network,
    nodes: u32,
    seed: u64,
    settings: &[Settings],
) -> Vec<(Node, Simulated)> {
    let ranks = settings.len() as u32;
    let build = |index| {
        let node = Node {
            cores: 1 << ((seed + u64::from(index)) % 8),
            reach: if nodes > 1 { Reach::Private } else { Reach::Alone },
            survives: settings[0].survives,
            models: settings.iter().map(|it| it.data_model.into()).collect(),
            ..Node::new(
                NodeIdentity { node: JobId::new(seed << 32).node(index), secret: seed },
                nodes,
                ranks,
            )
        };
        let platform = Simulated::new(&node, seed % 2 == 1, || ());
        if node.has_agent() {
            network.add(&platform, &node);
        }
        (node, platform)
    };
    (0..nodes).map(build).collect()
}

/// As [`simulate_over`], with one rank for each of the `settings`.
pub fn simulate_each<T>(
    mut network: Network,
    nodes: u32,
    seed: u64,
    settings: &[Settings],
    program: impl AsyncFn(&mut Guest) -> T,
) -> Option<Vec<T>> {
    let (ranks, is_sound) = (settings.len() as u32, !network.damages);
    let places = place_nodes(&mut network, nodes, seed, settings);
    let results = RefCell::new((0..ranks).map(|_| None).collect::<Vec<_>>());
    let start =
        |(node, platform): &(Node, Simulated), slot: u32| -> Pin<Box<dyn Future<Output = ()>>> {
            let rank = (node.first_rank + slot) as usize;
            let mut guest = Guest::new(platform, node, slot, &settings[rank]);
            let (program, results) = (&program, &results);
            Box::pin(async move {
                guest.engine.open(0).unwrap();
                let result = program(&mut guest).await;
                results.borrow_mut()[rank] = Some(result);
                let closing = guest.engine.close(0).unwrap();
                assert!(guest.wait(closing).await.error == 0 || !is_sound);
                guest.engine.leave();
            })
        };
    let mut running: Vec<_> =
        places.iter().flat_map(|place| (0..place.0.ranks).map(|slot| start(place, slot))).collect();
    let mut random = Rng::with_seed(seed);
    while !running.is_empty() {
        // Bursts let one rank get far ahead of the others.
        let chosen = random.usize(0..running.len());
        let mut context = Context::from_waker(Waker::noop());
        if (0..1 << random.u32(0..6))
            .any(|_| running[chosen].as_mut().poll(&mut context).is_ready())
        {
            drop(running.swap_remove(chosen));
        }
        let ticks = random.u32(..64) == 0;
        network.step(&mut random, ticks);
        let is_still = |(node, platform): &(Node, Simulated)| {
            sleep::snapshot(platform, &ArenaMap::new(node.ranks)).is_some()
        };
        if !running.is_empty() && network.is_quiet() && places.iter().all(is_still) {
            if !is_sound {
                return None;
            }
            (0..1000).for_each(|_| network.step(&mut random, true));
            assert!(
                nodes == 1 || network.deadlocks == nodes as usize,
                "a lost wake-up with seed {seed}"
            );
            return None;
        }
    }
    assert!(network.deadlocks == 0 || !is_sound, "a false deadlock with seed {seed}");
    drop(running);
    results.take().into_iter().collect()
}
