//! Ranks are killed and nodes cut off at random points. The survivors must not hang, must see no wrong
//! data, and must agree.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use fastrand::Rng;

use super::network::Network;
use super::simulation::{Guest, SUM, WORLD, buffer, place_nodes, span};
use crate::arena::ArenaMap;
use crate::datatype::named::INT;
use crate::error::Result;
use crate::guest::{Address, List};
use crate::wit::{
    self, Collectives, Communicators, Envelope, Environment, Failures, Flavor, Form, Groups,
    Messages, Mode, Operation, Status, Target, Windows,
};
use crate::{Class, Settings, abi, sleep};

const RUNS: u64 = 10_000;
const ROUNDS: usize = 3;
/// So many integers need a rendezvous.
const LONG: usize = 4200;

/// What the survivors of a round must have alike: the flag, whether it came with an error, and who goes on.
type Round = (i32, bool, Vec<i32>);

/// A rank with the communicator that it works on.
struct Member<'a> {
    guest: &'a mut Guest,
    comm: u32,
    /// The members' ranks in the world, which are also their data.
    team: Vec<i32>,
}

impl Member<'_> {
    fn rank(&self) -> usize {
        self.team.iter().position(|&it| it == self.guest.rank).unwrap()
    }

    fn next(&self, steps: usize) -> usize {
        (self.rank() + steps) % self.team.len()
    }

    /// `None` after a failure or a revocation. No other error may happen.
    async fn outcome(&mut self, started: Result<u32>) -> Option<Status> {
        let status = match started {
            Ok(request) => Ok(self.guest.wait(request).await),
            Err(error) => Err(error.class() as i32),
        };
        let class = status.map_or_else(|class| class, |it| it.error);
        let is_loss = [Class::ProcFailed, Class::ProcFailedPending, Class::Revoked]
            .map(|it| it as i32)
            .contains(&class);
        assert!(class == 0 || is_loss, "class {class}: {:?}", self.guest.engine.last_error);
        status.ok().filter(|_| class == 0)
    }

    async fn call(
        &mut self,
        call: impl FnOnce(&mut crate::Engine) -> Result<u32>,
    ) -> Option<Status> {
        let started = call(&mut self.guest.engine);
        self.outcome(started).await
    }

    async fn collective(&mut self, operation: Operation, count: usize) -> Option<()> {
        let (comm, size, own) = (self.comm, self.team.len(), self.guest.rank);
        let addresses = [(); 2].map(|()| self.guest.put(&vec![own; count * size]));
        let side = |address| wit::Side {
            data: buffer(address, count, INT),
            blocks: List::new(Address::NULL, 0),
        };
        let [send, receive] = addresses.map(side);
        self.call(|it| {
            Collectives::start(it, operation, comm, send, receive, 0, SUM, Form::Blocking)
        })
        .await?;
        let expected = match operation {
            Operation::Allreduce => vec![self.team.iter().sum(); count],
            Operation::Scan => vec![self.team[..=self.rank()].iter().sum(); count],
            Operation::Allgather | Operation::Alltoall => {
                self.team.iter().flat_map(|&it| vec![it; count]).collect()
            }
            _ => Vec::new(),
        };
        assert!(self.guest.get::<i32>(addresses[1], expected.len()) == expected, "{operation:?}");
        Some(())
    }

    async fn ring(&mut self, count: usize) -> Option<()> {
        let (comm, before) = (self.comm, self.next(self.team.len() - 1));
        let [to, origin] =
            [self.next(1), before].map(|rank| Envelope { rank: rank as i32, tag: 0 });
        let addresses = [(); 2].map(|()| self.guest.put(&vec![self.guest.rank; count]));
        let [outgoing, incoming] = addresses.map(|address| buffer(address, count, INT));
        self.call(|it| it.exchange(comm, outgoing, to, incoming, origin, false)).await?;
        assert!(self.guest.get::<i32>(addresses[1], count) == vec![self.team[before]; count]);
        Some(())
    }

    async fn gather_from_any(&mut self, count: usize, tag: i32) -> Option<()> {
        let address = self.guest.put(&vec![self.guest.rank; count]);
        let (comm, data) = (self.comm, buffer(address, count, INT));
        if self.rank() > 0 {
            let to = Envelope { rank: 0, tag };
            let send =
                |it: &mut _| Messages::send(it, comm, data, to, Mode::Synchronous, Form::Blocking);
            return self.call(send).await.map(drop);
        }
        for _ in 1..self.team.len() {
            let origin = Envelope { rank: abi::ANY_SOURCE, tag };
            let status =
                self.call(|it| Messages::receive(it, comm, data, origin, Form::Blocking)).await?;
            assert!(
                self.guest.get::<i32>(address, count)
                    == vec![self.team[status.source as usize]; count]
            );
        }
        Some(())
    }

    async fn window(&mut self, count: usize, locks: bool) -> Option<()> {
        let [exposed, own] = [-1, self.guest.rank].map(|value| self.guest.put(&vec![value; count]));
        let memory = span(exposed, 4 * count);
        let made = Windows::create(
            &mut self.guest.engine,
            self.comm,
            Flavor::Fixed,
            memory,
            4,
            span(0, 0),
        );
        let window = made.as_ref().map_or(0, |it| it.window);
        self.outcome(made.map(|it| it.request)).await?;
        let next = self.next(1) as i32;
        let target = Target { rank: next, displacement: 0, count: count as i64, datatype: INT };
        let put = |it: &mut crate::Engine| it.put(window, buffer(own, count, INT), target, false);
        if locks {
            self.call(|it| it.lock(window, next, true, 0)).await?;
            self.call(put).await?;
            self.call(|it| it.unlock(window, next)).await?;
            self.collective(Operation::Barrier, 0).await?;
        } else {
            self.call(|it| it.fence(window, 0)).await?;
            self.call(put).await?;
            self.call(|it| it.fence(window, 0)).await?;
        }
        let before = self.team[self.next(self.team.len() - 1)];
        assert!(self.guest.get::<i32>(exposed, count) == vec![before; count]);
        self.call(|it| Windows::free(it, window)).await.map(drop)
    }

    async fn work(&mut self, random: &mut Rng, round: usize) -> Option<()> {
        use Operation::*;
        let count = if random.u32(..4) == 0 { LONG } else { 1 };
        let comm = self.comm;
        match random.usize(..10) {
            kind @ 0..5 => {
                self.collective([Barrier, Allreduce, Scan, Allgather, Alltoall][kind], count).await
            }
            5 => self.ring(count).await,
            6 => self.gather_from_any(count, 1 + round as i32).await,
            7 => self.call(|it| Communicators::split(it, comm, 0, 0)).await.map(drop),
            kind => self.window(count, kind == 8).await,
        }
    }

    async fn shrink(&mut self) {
        let started = self.guest.engine.shrink(self.comm).unwrap();
        self.comm = self.guest.finish(started).await.made;
        let [group, world] =
            [self.comm, WORLD].map(|comm| self.guest.engine.of_comm(comm, false).unwrap());
        let ranks =
            Vec::from_iter(0..Groups::describe(&mut self.guest.engine, group).unwrap().size);
        let (list, into) = (self.guest.list(&ranks), self.guest.allocate(4 * ranks.len()));
        self.guest.engine.translate(group, list, world, into.into()).unwrap();
        self.team = self.guest.get(into, ranks.len());
    }

    async fn round(&mut self, random: &mut Rng, round: usize) -> Round {
        let has_worked = self.work(random, round).await.is_some();
        if !has_worked {
            self.guest.engine.revoke(self.comm).unwrap();
        }
        // Each clears a bit of its own, so the result shows whose flags have counted.
        let flag = self.guest.put(&[!(2 << self.guest.rank) & !i32::from(!has_worked)]);
        let comm = self.comm;
        let has_agreed = self.call(|it| it.agree(comm, flag.into())).await.is_some();
        let flag = self.guest.get::<i32>(flag, 1)[0];
        assert_eq!(flag & 2 << self.guest.rank, 0);
        if !has_agreed || flag & 1 == 0 {
            self.shrink().await;
        }
        (flag, has_agreed, self.team.clone())
    }
}

async fn program(guest: &mut Guest, seed: u64) -> Vec<Round> {
    guest.engine.open(0).unwrap();
    let mut member = Member { comm: WORLD, team: (0..guest.size).collect(), guest };
    let mut rounds = Vec::new();
    for round in 0..ROUNDS {
        rounds.push(member.round(&mut Rng::with_seed(seed << 8 | round as u64), round).await);
    }
    let closing = guest.engine.close(0).unwrap();
    guest.finish(closing).await;
    rounds
}

/// Runs a rank until it has finished, which gives its rounds, or is killed.
async fn live(mut guest: Guest, seed: u64, is_killed: &Cell<bool>) -> Option<Vec<Round>> {
    let rounds = {
        let mut work = pin!(program(&mut guest, seed));
        let poll = |context: &mut Context| match is_killed.get() {
            true => Poll::Ready(None),
            false => work.as_mut().poll(context).map(Some),
        };
        poll_fn(poll).await
    };
    _ = if rounds.is_some() { guest.engine.leave() } else { guest.engine.fail() };
    rounds
}

/// Gives how many ranks have not finished.
fn run(seed: u64) -> usize {
    let mut random = Rng::with_seed(seed);
    let ranks = random.u32(2..=6);
    let mut network = Network::default();
    let settings = vec![Settings { survives: true, ..Settings::default() }; ranks as usize];
    let places = place_nodes(&mut network, random.u32(1..=ranks.min(4)), seed, &settings);
    let (is_killed, results) = (vec![Cell::new(false); ranks as usize], RefCell::new(Vec::new()));
    let mut running = Vec::<(u32, Pin<Box<dyn Future<Output = ()>>>)>::new();
    for (node, platform) in &places {
        for slot in 0..node.ranks {
            let (guest, results) = (Guest::new(platform, node, slot, &settings[0]), &results);
            let (rank, is_killed) = (guest.rank, &is_killed[guest.rank as usize]);
            let life = async move {
                let rounds = live(guest, seed, is_killed).await;
                results.borrow_mut().extend(rounds.map(|rounds| (rank, rounds)));
            };
            running.push((node.id().index(), Box::pin(life)));
        }
    }

    let (mut nodes, period) = (Vec::from_iter(0..places.len() as u32), 4 << random.u32(1..7));
    let (mut context, mut losses_left) = (Context::from_waker(Waker::noop()), random.u32(1..=3));
    for step in 0.. {
        let Some(chosen) = random.choice(0..running.len()) else { break };
        if (0..1 << random.u32(0..4))
            .any(|_| running[chosen].1.as_mut().poll(&mut context).is_ready())
        {
            drop(running.swap_remove(chosen));
        }
        let ticks = random.u32(..64) == 0;
        network.step(&mut random, ticks);
        if losses_left > 0 && random.u32(..period) == 0 {
            losses_left -= 1;
            if nodes.len() > 1 && random.bool() {
                let lost = nodes.swap_remove(random.usize(..nodes.len()));
                network.lose(lost, &mut random);
                running.retain(|&(node, _)| node != lost);
            } else {
                is_killed[random.usize(..is_killed.len())].set(true);
            }
        }
        let is_still = |&index: &u32| {
            let (node, platform) = &places[index as usize];
            sleep::snapshot(platform, &ArenaMap::new(node.ranks)).is_some()
        };
        assert!(step < 100_000, "seed {seed} hangs; all asleep: {}", nodes.iter().all(is_still));
    }
    drop(running);
    assert_eq!(network.deadlocks, 0, "a false deadlock with seed {seed}");
    let results = results.into_inner();
    for (rank, rounds) in &results {
        assert_eq!(*rounds, results[0].1, "seed {seed}");
        assert!(rounds.iter().all(|(_, _, team)| team.contains(rank)));
    }
    ranks as usize - results.len()
}

#[test]
fn survivors_agree_and_never_hang() {
    let run =
        |seed| std::panic::catch_unwind(|| run(seed)).unwrap_or_else(|_| panic!("seed {seed}"));
    let with_losses = (0..RUNS).filter(|&seed| run(seed) > 0).count();
    assert!(with_losses as u64 > RUNS / 2, "only {with_losses} runs have lost a rank");
}
