//! One-sided operations give the same results within a node and between nodes.

use fastrand::Rng;

use super::simulation::{Guest, SUM, WORLD, buffer, pause, simulate, span};
use crate::abi::{ANY_SOURCE, combiner};
use crate::datatype::named::INT;
use crate::error::Result;
use crate::wit::{Datatypes, Envelope, Flavor, Form, Groups, Messages, Mode, Target, Windows};
use crate::{Class, Settings};

const REPLACE: u32 = 0x3c;

/// Runs a program on one node, on two, and with each rank on a node of its own.
fn on_each_path<T: PartialEq + std::fmt::Debug>(
    ranks: u32,
    seeds: u64,
    program: impl AsyncFn(&mut Guest, u64) -> T,
) -> Vec<T> {
    let run = |seed, nodes| {
        simulate(ranks, nodes, seed, &Settings::default(), async |guest| program(guest, seed).await)
    };
    let mut last = Vec::new();
    for seed in 0..seeds {
        last = run(seed, 1);
        assert_eq!(last, run(seed, 2), "seed {seed}");
        assert_eq!(last, run(seed, ranks), "seed {seed}");
    }
    last
}

struct Exposed {
    window: u32,
    address: u32,
}

impl Guest {
    async fn done(&mut self, call: impl FnOnce(&mut crate::Engine) -> Result<u32>) {
        self.complete(call).await;
        pause().await;
    }

    async fn expose(&mut self, flavor: Flavor, ints: usize) -> Exposed {
        let address = self.allocate(4 * ints);
        let memory = if flavor == Flavor::Dynamic { span(0, 0) } else { span(address, 4 * ints) };
        let (window, error) = self.create_window(flavor, memory).await;
        assert_eq!(error, 0);
        Exposed { window, address }
    }

    fn vector(&mut self, count: usize, stride: i64) -> u32 {
        let (numbers, parts) = (self.list(&[count as i64, 1, stride]), self.list(&[INT]));
        let datatype =
            Datatypes::create(&mut self.engine, combiner::VECTOR, numbers, parts, false).unwrap();
        self.engine.commit(datatype).unwrap();
        datatype
    }
}

fn ints(rank: i32, displacement: usize, count: usize) -> Target {
    Target { rank, displacement: displacement as i64, count: count as i64, datatype: INT }
}

#[test]
fn accesses_do_what_a_model_of_the_window_does() {
    const INTS: usize = 60_000;
    on_each_path(3, 6, async |guest, seed| {
        let Exposed { window, .. } = guest.expose(Flavor::Fixed, INTS).await;
        let (next, mut model) = ((guest.rank + 1) % guest.size, vec![0i32; INTS]);
        let mut random = Rng::with_seed(seed << 8 | guest.rank as u64);
        guest.done(|it| it.fence(window, 0)).await;
        for _ in 0..25 {
            let (count, stride) =
                (random.choice([1, 5, 7681, 19_000]).unwrap(), random.choice([1, 3, -2]).unwrap());
            let reach = (count - 1) * i64::unsigned_abs(stride) as usize;
            let first = random.usize(..INTS - reach) + if stride < 0 { reach } else { 0 };
            let target = Target { datatype: guest.vector(count, stride), ..ints(next, first, 1) };
            let places: Vec<_> =
                (0..count as i64).map(|item| (first as i64 + item * stride) as usize).collect();
            let values: Vec<_> = places.iter().map(|_| random.i32(..)).collect();
            let (given, old) = (
                buffer(guest.put(&values), count, INT),
                buffer(guest.allocate(4 * count), count, INT),
            );
            let before: Vec<_> = places.iter().map(|&place| model[place]).collect();
            let (kind, tracked) = (random.u32(0..4), random.bool());
            guest
                .done(|engine| match kind {
                    0 => Windows::get(engine, window, old, target, tracked),
                    1 => engine.accumulate(window, given, old, true, target, SUM, tracked),
                    2 => engine.accumulate(window, given, old, false, target, REPLACE, tracked),
                    _ => Windows::put(engine, window, given, target, tracked),
                })
                .await;
            guest.done(|it| it.fence(window, 0)).await;
            assert!(kind > 1 || guest.get::<i32>(old.address, count) == before, "seed {seed}");
            for (&place, value) in places.iter().zip(values).filter(|_| kind > 0) {
                model[place] = if kind == 1 { model[place].wrapping_add(value) } else { value };
            }
        }
        let all = buffer(guest.allocate(4 * INTS), INTS, INT);
        guest.done(|it| Windows::get(it, window, all, ints(next, 0, INTS), false)).await;
        guest.done(|it| it.fence(window, 0)).await;
        assert!(guest.get::<i32>(all.address, INTS) == model, "seed {seed}");
        guest.done(|it| Windows::free(it, window)).await;
    });
}

#[test]
fn the_updates_of_one_epoch_keep_their_order_however_they_are_batched() {
    const INTS: usize = 300;
    on_each_path(3, 4, async |guest, seed| {
        let Exposed { window, address } = guest.expose(Flavor::Fixed, 3 * INTS).await;
        // Each origin has a part of its own in every window.
        let (part, mut models) = (guest.rank as usize * INTS, [[0i32; INTS]; 3]);
        let (mut random, mut fetches) = (Rng::with_seed(seed << 8 | guest.rank as u64), Vec::new());
        guest.done(|it| it.fence(window, 0)).await;
        for _ in 0..6000 {
            let (rank, count) = (random.usize(..3), if random.u32(..20) == 0 { 200 } else { 2 });
            let first = random.usize(..INTS - count);
            let values: Vec<_> = (0..count).map(|_| random.i32(..)).collect();
            let given = buffer(guest.put(&values), count, INT);
            let old = buffer(guest.allocate(4 * count), count, INT);
            let (op, fetch) = (random.choice([SUM, REPLACE]).unwrap(), random.bool());
            let (target, tracked) =
                (ints(rank as i32, part + first, count), random.u32(..2000) == 0);
            let request = guest.engine.accumulate(window, given, old, fetch, target, op, tracked);
            guest.finish(request.unwrap()).await;

            let model = &mut models[rank][first..first + count];
            fetches.extend(fetch.then(|| (old.address, model.to_vec())));
            for (held, value) in model.iter_mut().zip(values) {
                *held = if op == SUM { held.wrapping_add(value) } else { value };
            }
        }
        guest.done(|it| it.fence(window, 0)).await;
        guest.done(|it| Windows::free(it, window)).await;
        for (place, expected) in fetches {
            assert_eq!(guest.get::<i32>(place, expected.len()), expected, "seed {seed}");
        }
        guest.get::<i32>(address, 3 * INTS)
    });
}

#[test]
fn a_fence_completes_short_puts_at_their_targets() {
    const RANKS: i32 = 4;
    on_each_path(RANKS as u32, 12, async |guest, seed| {
        let Exposed { window, address } = guest.expose(Flavor::Fixed, 2 * RANKS as usize).await;
        let (mut random, ballast) = (Rng::with_seed(seed), guest.put(&[0; 4000]));
        guest.done(|it| it.fence(window, 0)).await;
        for round in 1..30 {
            // Eager messages fill the agent's mailbox, so that a put may have to wait behind them.
            let (sender, count) = (random.i32(0..RANKS), random.choice([0, 0, 40]).unwrap());
            let (receiver, ballast) = ((sender + 2) % RANKS, buffer(ballast, 4000, INT));
            let [to, from] = [receiver, sender].map(|rank| Envelope { rank, tag: 0 });
            let is_sender = guest.rank == sender;
            let sends = (0..count).filter(|_| is_sender).map(|_| {
                guest.engine.send(WORLD, ballast, to, Mode::Standard, Form::Nonblocking).unwrap()
            });
            let sends = Vec::from_iter(sends);

            // The halves alternate, since the next round's puts may come while this one's are read.
            let (half, given) = (round % 2 * RANKS, buffer(guest.put(&[round]), 1, INT));
            for rank in 0..RANKS {
                let target = ints(rank, (half + guest.rank) as usize, 1);
                guest.engine.put(window, given, target, false).unwrap();
            }
            guest.done(|it| it.fence(window, 0)).await;
            let found = guest.get::<i32>(address + 4 * half as u32, RANKS as usize);
            assert_eq!(found, [round; RANKS as usize], "seed {seed}");

            for _ in 0..if guest.rank == receiver { count } else { 0 } {
                guest.receive(ballast, from).await;
            }
            for request in sends {
                guest.finish(request).await;
            }
        }
        guest.done(|it| Windows::free(it, window)).await;
    });
}

#[test]
fn locks_exclude_and_atomics_lose_no_update() {
    const ROUNDS: i32 = 20;
    let totals = on_each_path(5, 8, async |guest, _| {
        let Exposed { window, address } = guest.expose(Flavor::Fixed, 3).await;
        let [one, value, compare, old] =
            [1, 0, 0, 0].map(|value: i32| buffer(guest.put(&[value]), 1, INT));
        for _ in 0..ROUNDS {
            // Reading and writing back is safe only if the lock excludes.
            guest.done(|it| it.lock(window, 0, true, 0)).await;
            guest.done(|it| Windows::get(it, window, value, ints(0, 0, 1), true)).await;
            guest.store(value.address, &[guest.get::<i32>(value.address, 1)[0] + 1]);
            guest.done(|it| Windows::put(it, window, value, ints(0, 0, 1), false)).await;
            guest.done(|it| it.unlock(window, 0)).await;

            guest.done(|it| it.lock_all(window, 0)).await;
            guest
                .done(|it| it.accumulate(window, one, old, false, ints(0, 1, 1), SUM, false))
                .await;
            loop {
                let expected = guest.get::<i32>(old.address, 1)[0];
                guest.store(compare.address, &[expected]);
                guest.store(value.address, &[expected + 1]);
                let [given, compare, into] = [value, compare, old].map(|it| it.address);
                let target = ints(0, 2, 1);
                guest.done(|it| it.compare_and_swap(window, given, compare, into, target)).await;
                guest.done(|it| Windows::flush(it, window, ANY_SOURCE)).await;
                if guest.get::<i32>(old.address, 1)[0] == expected {
                    break;
                }
            }
            guest.done(|it| it.unlock_all(window)).await;
        }
        guest.done(|it| Windows::free(it, window)).await;
        guest.get::<i32>(address, 3)
    });
    assert_eq!(totals[0], [5 * ROUNDS; 3]);
}

#[test]
fn an_access_outside_the_window_fails_and_touches_nothing() {
    const INTS: usize = 20_000;
    for flavor in [Flavor::Fixed, Flavor::Dynamic] {
        let results = on_each_path(2, 3, async |guest, _| {
            let Exposed { window, address } = guest.expose(flavor, INTS).await;
            let (unit, base) =
                if flavor == Flavor::Dynamic { (4, i64::from(address)) } else { (1, 0) };
            for half in (0..2).filter(|_| flavor == Flavor::Dynamic) {
                let memory = span(address + half * 2 * INTS as u32, 2 * INTS);
                Windows::attach(&mut guest.engine, window, memory).unwrap();
            }
            let (other, ones) = (1 - guest.rank, guest.put(&[1; INTS]));
            let mut classes = Vec::new();
            guest.done(|it| it.fence(window, 0)).await;
            for (first, count) in [(1, INTS), (-1, 2), (INTS as i64, 1), (INTS as i64 / 2 - 1, 2)] {
                let target = Target { displacement: base + first * unit, ..ints(other, 0, count) };
                let data = buffer(ones, count, INT);
                let early = Windows::put(&mut guest.engine, window, data, target, false);
                let fence = guest.engine.fence(window, 0);
                let late = guest.error_of(fence).await;
                classes.push(early.map_or_else(|error| error.class() as i32, |_| late));
            }
            guest.done(|it| Windows::free(it, window)).await;
            (classes, guest.get::<i32>(address - 4, INTS + 2).iter().sum::<i32>())
        });
        let range = Class::RmaRange as i32;
        assert_eq!(results[0], (vec![range, range, range, 0], 2));
    }
}

#[test]
fn a_target_sees_the_data_when_its_origins_complete_or_it_is_woken() {
    let seen = on_each_path(4, 8, async |guest, _| {
        let Exposed { window, address } = guest.expose(Flavor::Watched, 5).await;
        let (everyone, me) = (guest.engine.of_comm(WORLD, false).unwrap(), guest.rank);
        let mine = buffer(guest.put(&[me + 1]), 1, INT);
        guest.engine.post(window, everyone, 0).unwrap();
        guest.done(|it| Windows::start(it, window, everyone, 0)).await;
        for rank in 0..guest.size {
            guest
                .done(|it| Windows::put(it, window, mine, ints(rank, me as usize, 1), false))
                .await;
        }
        guest.done(|it| Windows::complete(it, window)).await;
        guest.done(|it| it.end_exposure(window)).await;
        let exposed = guest.get::<i32>(address, 4);

        guest.done(|it| it.lock_all(window, 0)).await;
        guest.done(|it| Windows::put(it, window, mine, ints((me + 1) % 4, 4, 1), false)).await;
        while let (Ok(seen), [0]) = (guest.engine.changes(), &guest.get::<i32>(address + 16, 1)[..])
        {
            guest.done(|it| it.await_change(seen)).await;
        }
        guest.done(|it| it.unlock_all(window)).await;
        guest.done(|it| Windows::free(it, window)).await;
        (exposed, guest.get::<i32>(address + 16, 1)[0])
    });
    assert_eq!(seen, [4, 1, 2, 3].map(|previous| (vec![1, 2, 3, 4], previous)));
}
