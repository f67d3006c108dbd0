//! The lock-free parts under Shuttle, which switches ranks between any two accesses to shared memory.
//! A lost wake-up shows as a run that does not end. Shuttle takes all accesses as sequentially
//! consistent, so it says nothing about weaker orderings.

use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Waker};
use std::time::Duration;

use rmpi_wire::{JobId, NodeIdentity};
use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::{Config, MaxSteps, Runner, future, thread};

use super::platform::Simulated;
use super::simulation::{Guest, SUM, WORLD, buffer, pause, span};
use crate::arena::control;
use crate::context::ContextKind;
use crate::datatype::named::INT;
use crate::wit::{
    Envelope, Environment, Flavor, Form, Messages, Mode, Operation, Requests, Target, Windows,
};
use crate::{Arena, Node, Settings, abi};

const RUNS: usize = 150;
/// A rank that spins must let the others run, or a scheduler of priorities would never end.
const STEPS_A_YIELD: u64 = 64;

pub fn interrupt() {
    shuttle::thread_local!(static STEPS: std::cell::Cell<u64> = std::cell::Cell::new(0));
    if STEPS.with(|steps| steps.replace(steps.get() + 1)) % STEPS_A_YIELD == STEPS_A_YIELD - 1 {
        thread::yield_now();
    } else {
        thread::sleep(Duration::ZERO);
    }
}

/// Runs `program` on every rank between init and finalize, in many orders: with the calls into the host
/// that a tab makes, and with the direct accesses of the native host.
fn interleave(
    ranks: u32,
    cores: u32,
    program: impl AsyncFn(&mut Guest) + Copy + Send + Sync + 'static,
) {
    let job = move |lends| {
        let node = Node {
            cores,
            ..Node::new(NodeIdentity { node: JobId::new(1).node(0), secret: 1 }, 1, ranks)
        };
        let platform = Simulated::new(&node, lends, interrupt);
        let start = |slot| {
            let mut guest = Guest::new(&platform, &node, slot, &Settings::default());
            future::spawn_local(async move {
                let mut life = pin!(async {
                    guest.engine.open(0).unwrap();
                    program(&mut guest).await;
                    let closing = guest.engine.close(0).unwrap();
                    guest.finish(closing).await;
                });
                while life.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
                    thread::yield_now();
                }
            })
        };
        let running: Vec<_> = (0..ranks).map(start).collect();
        running.into_iter().for_each(|rank| future::block_on(rank).unwrap());
    };
    explore(job);
}

/// Runs a job in many orders, with a platform that lends its words and with one that does not.
pub fn explore(job: impl Fn(bool) + Copy + Send + Sync + 'static) {
    let mut config = Config::new();
    (config.stack_size, config.max_steps) = (1 << 20, MaxSteps::FailAfter(1_000_000));
    for lends in [false, true] {
        let job = move || job(lends);
        Runner::new(RandomScheduler::new_from_seed(1, RUNS), config.clone()).run(job);
        Runner::new(PctScheduler::new_from_seed(1, 4, RUNS), config.clone()).run(job);
    }
}

impl Guest {
    fn start_send(&mut self, values: &[i32], rank: i32, tag: i32) -> u32 {
        let data = buffer(self.put(values), values.len(), INT);
        self.engine
            .send(WORLD, data, Envelope { rank, tag }, Mode::Standard, Form::Nonblocking)
            .unwrap()
    }

    /// The sender, the tag and the data.
    async fn take_any(&mut self, room: usize) -> (i32, i32, Vec<i32>) {
        let (into, anyone) =
            (self.allocate(4 * room), Envelope { rank: abi::ANY_SOURCE, tag: abi::ANY_TAG });
        let status = self.receive(buffer(into, room, INT), anyone).await;
        (status.source, status.tag, self.get(into, status.bytes as usize / 4))
    }
}

#[test]
fn a_full_mailbox_keeps_each_writers_order() {
    const LENGTHS: [usize; 9] = [4096, 1, 4096, 4096, 6, 4000, 4096, 7, 4096];
    interleave(4, 1, async |guest| {
        let message = |from: i32, number: usize| vec![from << 8 | number as i32; LENGTHS[number]];
        if guest.rank == 0 {
            let mut counts = [0; 4];
            for _ in 0..3 * LENGTHS.len() {
                let (from, _, values) = guest.take_any(4096).await;
                assert!(values == message(from, counts[from as usize]));
                counts[from as usize] += 1;
            }
            return;
        }
        for number in 0..LENGTHS.len() {
            let request = guest.start_send(&message(guest.rank, number), 0, 0);
            guest.finish(request).await;
        }
    });
}

#[test]
fn a_long_message_is_whole_whoever_copies_its_pieces() {
    const LENGTH: i32 = 21_000;
    static SENDER_PIECES: AtomicU64 = AtomicU64::new(0);
    interleave(3, 3, async |guest| {
        let message = |from: i32, tag: i32| {
            (0..LENGTH).map(|at| at << 8 | from << 4 | tag).collect::<Vec<_>>()
        };
        if guest.rank == 1 {
            for _ in 0..4 {
                let (from, tag, values) = guest.take_any(LENGTH as usize).await;
                let rank = &guest.engine.rank;
                SENDER_PIECES.fetch_add(
                    rank.host.load(rank.map.control(1, control::SENDER_PIECES)),
                    Relaxed,
                );
                assert!(values == message(from, tag));
            }
            return;
        }
        let requests = [0, 1].map(|tag| guest.start_send(&message(guest.rank, tag), 1, tag));
        // A sender that sleeps is not asked to help with the copy.
        let rank = guest.engine.rank.clone();
        while rank.transport.borrow().all_unfinished(ContextKind::Messages).next().is_some() {
            guest.engine.progress();
            pause().await;
        }
        for request in requests {
            guest.finish(request).await;
        }
    });
    assert!(SENDER_PIECES.load(Relaxed) > 0, "no sender ever helped");
}

#[test]
fn a_send_is_either_cancelled_or_received() {
    interleave(2, 2, async |guest| {
        let mut kept = Vec::new();
        if guest.rank == 1 {
            loop {
                match guest.take_any(8).await {
                    (_, 0, values) => kept.extend(values),
                    (.., uncancelled) => return assert_eq!(kept, uncancelled),
                }
            }
        }
        for number in 0..8 {
            let request = guest.start_send(&[number], 1, 0);
            guest.engine.cancel(request).unwrap();
            kept.extend((!guest.finish(request).await.cancelled).then_some(number));
        }
        let request = guest.start_send(&kept, 1, 1);
        guest.finish(request).await;
    });
}

#[test]
fn every_round_at_the_control_block_gives_its_own_total() {
    interleave(5, 2, async |guest| {
        // Sizes that travel in the descriptors, that the last to arrive reduces, and that all members
        // share out.
        for (round, count) in [1, 1, 4, 1, 100, 2000, 1].into_iter().enumerate() {
            let operand = vec![round as i32 + guest.rank; count];
            let data = [(); 2].map(|()| buffer(guest.put(&operand), count, INT));
            let request = guest.start_sum(Operation::Allreduce, data, Form::Blocking).unwrap();
            guest.finish(request).await;
            assert!(guest.get::<i32>(data[1].address, count) == vec![5 * round as i32 + 10; count]);
        }
    });
}

#[test]
fn locks_atomics_and_fences_lose_no_update() {
    // Fences count on one word if each rank has a core, and else use the control block.
    for cores in [1, 3] {
        interleave(3, cores, async |guest| {
            let address = guest.allocate(8);
            let (window, 0) = guest.create_window(Flavor::Fixed, span(address, 8)).await else {
                panic!()
            };
            let [one, held] = [1, 0].map(|value| buffer(guest.put(&[value]), 1, INT));
            let target = |displacement| Target { rank: 0, displacement, count: 1, datatype: INT };
            for round in 1..=3 {
                guest.complete(|it| it.lock(window, 0, true, 0)).await;
                Windows::get(&mut guest.engine, window, held, target(0), false).unwrap();
                guest.store(held.address, &[guest.get::<i32>(held.address, 1)[0] + 1]);
                Windows::put(&mut guest.engine, window, held, target(0), false).unwrap();
                guest.complete(|it| it.unlock(window, 0)).await;

                guest.complete(|it| it.lock(window, 0, false, 0)).await;
                guest.engine.accumulate(window, one, held, true, target(1), SUM, false).unwrap();
                guest.complete(|it| it.unlock(window, 0)).await;

                guest.complete(|it| it.fence(window, 0)).await;
                assert!(guest.rank != 0 || guest.get::<i32>(address, 2) == [3 * round; 2]);
                guest.complete(|it| it.fence(window, 0)).await;
            }
        });
    }
}
