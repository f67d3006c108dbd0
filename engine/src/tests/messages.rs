//! Random traffic: order, flow control and cancellation.

use std::cell::Cell;

use fastrand::Rng;

use super::simulation::{Guest, WORLD, buffer, pause, simulate};
use crate::datatype::named::INT;
use crate::transport::{Mailbox, Packet};
use crate::wit::{Attachment, Envelope, Form, Messages, Mode, Requests};
use crate::{Settings, abi};

const ANYONE: Envelope = Envelope { rank: abi::ANY_SOURCE, tag: abi::ANY_TAG };

fn send(guest: &mut Guest, values: &[i32], to: i32, tag: i32, mode: Mode) -> u32 {
    let data = buffer(guest.put(values), values.len(), INT);
    guest.engine.send(WORLD, data, Envelope { rank: to, tag }, mode, Form::Nonblocking).unwrap()
}

async fn receive(guest: &mut Guest, room: usize, origin: Envelope) -> (Envelope, Vec<i32>) {
    let into = guest.allocate(4 * room);
    let status = guest.receive(buffer(into, room, INT), origin).await;
    (Envelope { rank: status.source, tag: status.tag }, guest.get(into, status.bytes as usize / 4))
}

#[test]
fn messages_arrive_whole_and_never_overtake() {
    const LONGEST: usize = 12_000;
    for seed in 0..60 {
        // Little credit, so that senders switch between eager and rendezvous messages.
        let settings = Settings {
            memory_limit: Some(if seed % 2 == 0 { 4 << 20 } else { 1 << 30 }),
            ..Settings::default()
        };
        let script = |from: i32, to: i32| {
            let mut random = Rng::with_seed(seed << 16 | (from << 8 | to) as u64);
            let message = move |number: i32| {
                let len = random.choice([0, 1, 8, 9, 500, 4096, 4097, LONGEST]).unwrap() as i32;
                (random.i32(0..3), (0..len).map(|at| at ^ number << 16).collect::<Vec<_>>())
            };
            (0..if seed % 4 == 0 { 150 } else { 20 }).map(message).collect::<Vec<_>>()
        };
        simulate(3, 1 + seed as u32 % 3, seed, &settings, async |guest| {
            let mut random = Rng::with_seed(seed + guest.rank as u64);
            guest.engine.attach(0, Attachment { address: abi::BUFFER_AUTOMATIC, size: 0 }).unwrap();
            let mut sends = Vec::new();
            for to in 0..guest.size {
                for (tag, values) in script(guest.rank, to) {
                    let mode = random
                        .choice([Mode::Standard, Mode::Standard, Mode::Synchronous, Mode::Buffered])
                        .unwrap();
                    sends.push(send(guest, &values, to, tag, mode));
                    pause().await;
                }
            }
            let mut due: Vec<_> = (0..guest.size).map(|from| script(from, guest.rank)).collect();
            while let Some(from) =
                random.choice((0..3).filter(|&from| !due[from].is_empty()).collect::<Vec<_>>())
            {
                let tag = random.choice(&due[from]).unwrap().0;
                let pattern = Envelope {
                    rank: if random.bool() { from as i32 } else { ANYONE.rank },
                    tag: if random.bool() { tag } else { ANYONE.tag },
                };
                let (origin, values) = receive(guest, LONGEST, pattern).await;
                let queue = &mut due[origin.rank as usize];
                let oldest = queue
                    .iter()
                    .position(|(tag, _)| pattern.tag == *tag || pattern.tag == ANYONE.tag)
                    .unwrap();
                assert!(queue.remove(oldest) == (origin.tag, values), "seed {seed}");
            }
            for request in sends {
                guest.finish(request).await;
            }
        });
    }
}

#[test]
fn receives_match_in_the_order_of_their_calls_however_soon_the_messages_come() {
    for seed in 0..200 {
        let settings = Settings { never_cancels: true, ..Settings::default() };
        simulate(2, 1, seed, &settings, async |guest| {
            let (mut random, mut tags) =
                (Rng::with_seed(seed + guest.rank as u64), Rng::with_seed(seed));
            let mut started = Vec::new();
            for number in 0..100 {
                let (tag, len) = (tags.i32(0..2), tags.choice([1, 6, 7, 300]).unwrap());
                if guest.rank == 0 {
                    started.push((send(guest, &vec![number; len], 1, tag, Mode::Standard), 0, 0));
                } else {
                    let (into, tag) =
                        (guest.allocate(1200), if random.bool() { tag } else { ANYONE.tag });
                    let origin = Envelope { tag, ..ANYONE };
                    let request = guest.engine.receive(
                        WORLD,
                        buffer(into, 300, INT),
                        origin,
                        Form::Nonblocking,
                    );
                    started.push((request.unwrap(), into, len));
                }
                if random.u32(..9) == 0 {
                    guest.engine.progress();
                }
                pause().await;
            }
            for (number, (request, into, len)) in started.into_iter().enumerate() {
                assert_eq!(guest.finish(request).await.bytes, 4 * len as i64, "seed {seed}");
                assert_eq!(guest.get::<i32>(into, len), vec![number as i32; len], "seed {seed}");
            }
        });
    }
}

#[test]
fn each_kind_of_receive_gets_the_oldest_message_that_earlier_ones_have_left() {
    const ROOMS: [usize; 3] = [300, 300, 5000];
    for seed in 0..300 {
        let settings = Settings { never_cancels: seed % 8 != 0, ..Settings::default() };
        simulate(2, 1, seed, &settings, async |guest| {
            let mut random = Rng::with_seed(seed);
            let message = |number| (random.i32(0..3), vec![number; random.usize(1..9)]);
            let mut left: Vec<_> = (0..60).map(message).collect();
            let mut started = Vec::new();
            if guest.rank == 0 {
                for (tag, values) in left {
                    let mode =
                        if random.u32(..30) == 0 { Mode::Synchronous } else { Mode::Standard };
                    started.push((send(guest, &values, 1, tag, mode), 0, Vec::new()));
                    for _ in 0..random.u32(..3) {
                        pause().await;
                    }
                }
                left = Vec::new();
            }
            while !left.is_empty() {
                let tag = left[random.usize(..left.len().min(1 + seed as usize % 12))].0;
                let tag = if random.bool() { tag } else { ANYONE.tag };
                let oldest = left.iter().position(|it| tag == it.0 || tag == ANYONE.tag).unwrap();
                let (origin, (_, values)) = (Envelope { tag, ..ANYONE }, left.remove(oldest));
                let room = if seed % 2 == 0 { ROOMS[0] } else { random.choice(ROOMS).unwrap() };
                let data = buffer(guest.allocate(4 * room), room, INT);
                let engine = &mut guest.engine;
                let request = match random.u32(..24) {
                    0 => {
                        guest.receive(data, origin).await;
                        abi::REQUEST_NULL
                    }
                    1 => {
                        let request =
                            engine.receive(WORLD, data, origin, Form::Persistent).unwrap();
                        Requests::start(engine, request).map(|()| request).unwrap()
                    }
                    2 => {
                        let nobody = Envelope { rank: abi::PROC_NULL, tag: 0 };
                        engine
                            .exchange(WORLD, buffer(0, 0, INT), nobody, data, origin, false)
                            .unwrap()
                    }
                    3 => {
                        let probe = engine.probe(WORLD, origin, true).unwrap();
                        let message = guest.finish(probe).await.made;
                        guest.engine.receive_claimed(message, data).unwrap()
                    }
                    _ => engine.receive(WORLD, data, origin, Form::Nonblocking).unwrap(),
                };
                started.push((request, data.address.bits(), values));
                if random.u32(..5) == 0 {
                    guest.engine.progress();
                }
                pause().await;
            }
            random.shuffle(&mut started);
            for (request, into, values) in started {
                guest.finish(request).await;
                assert_eq!(guest.get::<i32>(into, values.len()), values, "seed {seed}");
            }
        });
    }
}

#[test]
fn a_receiver_holds_a_bounded_amount_of_unexpected_data() {
    assert!((32..LIMIT / 2 / 4000).contains(&sends_finished_unreceived(1, 1000)));
    // The frames on their way when the sender learns of it count too.
    assert!((32..12 * LIMIT / 4000).contains(&sends_finished_unreceived(2, 3500)));
}

/// The interleavings cannot show this, since they let no load overtake the store that publishes a packet.
#[test]
fn a_rank_does_not_fall_asleep_while_a_packet_is_being_written() {
    simulate(1, 1, 0, &Settings::default(), async |guest| {
        let (rank, could_sleep) = (&*guest.engine.rank, Cell::new(None));
        let fill = |_: &_, _| could_sleep.set(Some(rank.prepare_to_sleep().is_some()));
        let packet = Packet::Control { last: false };
        assert!(Mailbox::own(rank).post_for_remote(rank.process(), rank.agent(), &packet, 0, fill));
        assert_eq!(could_sleep.get(), Some(false));
        rank.poll_mailbox();
        assert!(rank.prepare_to_sleep().is_some());
        rank.wake(rank.slot);
    });
}

const LIMIT: usize = 1 << 20;

fn sends_finished_unreceived(nodes: u32, messages: i32) -> usize {
    let settings = Settings { memory_limit: Some(LIMIT as u64), ..Settings::default() };
    let finished_early = simulate(2, nodes, 0, &settings, async |guest| {
        if guest.rank == 1 {
            receive(guest, 0, Envelope { rank: 0, tag: 1 }).await;
            for number in 0..messages {
                assert_eq!(receive(guest, 1000, ANYONE).await.1, [number; 1000]);
            }
            return 0;
        }
        let sends: Vec<_> = (0..messages)
            .map(|number| send(guest, &[number; 1000], 1, 0, Mode::Standard))
            .collect();
        for _ in 0..2 * messages {
            guest.engine.progress();
            pause().await;
        }
        let done = |request: &&u32| match guest.engine.requests.get(**request).unwrap().state {
            crate::request::State::Transfer(transfer) => {
                guest.engine.rank.transport.borrow().is_done(transfer)
            }
            _ => true,
        };
        let finished = sends.iter().filter(done).count();
        let go = send(guest, &[], 1, 1, Mode::Standard);
        for request in sends.into_iter().chain([go]) {
            guest.finish(request).await;
        }
        finished
    });
    finished_early[0]
}

#[test]
fn a_send_is_either_cancelled_or_received() {
    let mut seen = [false; 2];
    for seed in 0..120 {
        let kept = simulate(2, 1 + seed as u32 % 2, seed, &Settings::default(), async |guest| {
            let mut kept = Vec::new();
            if guest.rank == 1 {
                while let (Envelope { tag: 0, .. }, values) = receive(guest, 5000, ANYONE).await {
                    kept.push(values[0]);
                }
                return kept;
            }
            guest.engine.attach(0, Attachment { address: abi::BUFFER_AUTOMATIC, size: 0 }).unwrap();
            for number in 0..50 {
                let mode = [Mode::Synchronous, Mode::Standard, Mode::Buffered][number as usize % 3];
                let request =
                    send(guest, &vec![number; [1, 4000, 5000][seed as usize % 3]], 1, 0, mode);
                pause().await;
                guest.engine.cancel(request).unwrap();
                let cancelled = guest.finish(request).await.cancelled;
                kept.extend((!cancelled).then_some(number));
            }
            let end = send(guest, &[], 1, 1, Mode::Standard);
            guest.finish(end).await;
            kept
        });
        assert_eq!(kept[0], kept[1], "seed {seed}");
        seen = [seen[0] || kept[0].len() < 50, seen[1] || !kept[0].is_empty()];
    }
    assert_eq!(seen, [true; 2], "both ends of the race are run");
}
