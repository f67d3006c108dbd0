//! Ranks of both data models in one communicator: data of a fixed size passes, and a `long` fails.

use super::network::Network;
use super::simulation::{Guest, SUM, WORLD, buffer, simulate_each, span};
use crate::abi::combiner::STRUCT;
use crate::datatype::named::{AINT, BYTE, DOUBLE, INT64_T, LONG, LONG_INT, UNSIGNED_LONG};
use crate::error::Result;
use crate::wit::{
    Collectives, Communicators, Datatypes, Envelope, Flavor, Form, Messages, Mode, Operation,
    Partitions, Requests, Side, Target, Windows,
};
use crate::{Class, DataModel, Settings, abi};

/// Ranks 0 and 2 are LP64, and rank 1 is not. They run on one node and on three.
fn simulate_mixed(program: impl AsyncFn(&mut Guest)) {
    let models = [DataModel::Lp64, DataModel::Ilp32, DataModel::Lp64];
    let settings = models.map(|data_model| Settings { data_model, ..Settings::default() });
    for (nodes, seed) in [(1, 0), (1, 1), (1, 2), (3, 3)] {
        simulate_each(Network::default(), nodes, seed, &settings, &program).expect("no deadlock");
    }
}

async fn assert_refused(guest: &mut Guest, started: Result<u32>) {
    let error = match started {
        Ok(request) => {
            assert_ne!(guest.wait(request).await.error, 0);
            guest.engine.last_error.clone().unwrap()
        }
        Err(error) => error,
    };
    assert_eq!(error.class(), Class::Type, "{error}");
    assert!(error.to_string().contains("between a 32-bit and a 64-bit module"), "{error}");
}

/// A struct of one item of each type, 8 bytes apart.
fn pair_of(guest: &mut Guest, types: [u32; 2]) -> u32 {
    let (numbers, parts) = (guest.list(&[2i64, 1, 1, 0, 8]), guest.list(&types));
    let datatype = Datatypes::create(&mut guest.engine, STRUCT, numbers, parts, false).unwrap();
    guest.engine.commit(datatype).unwrap();
    datatype
}

#[test]
fn a_message_with_a_long_fails_its_receive() {
    simulate_mixed(async |guest| {
        let structs = [[DOUBLE, LONG], [BYTE, AINT]].map(|types| pair_of(guest, types));
        let data = guest.allocate(16 * 6000);
        for datatype in [LONG, UNSIGNED_LONG, AINT, LONG_INT].into_iter().chain(structs) {
            // Eager and rendezvous, into room that is too small, just enough, and ample.
            for (sent, room) in [(1, 1), (2, 1), (1, 2), (3000, 6000)] {
                for (from, to) in [(0, 1), (1, 0), (0, 2)] {
                    let peer = |rank| Envelope { rank, tag: 0 };
                    if guest.rank == from {
                        let (data, to) = (buffer(data, sent, datatype), peer(to));
                        let send = |it: &mut _| {
                            Messages::send(it, WORLD, data, to, Mode::Standard, Form::Blocking)
                        };
                        guest.complete(send).await;
                    } else if guest.rank == to {
                        let is_alike = from + to == 2;
                        let data = buffer(data, if is_alike { sent } else { room }, datatype);
                        let (engine, form) = (&mut guest.engine, Form::Nonblocking);
                        let started = Messages::receive(engine, WORLD, data, peer(from), form);
                        match is_alike {
                            true => _ = guest.finish(started.unwrap()).await,
                            false => assert_refused(guest, started).await,
                        }
                    }
                }
            }
        }
    });
}

#[test]
fn a_partitioned_message_with_a_long_fails_its_receive() {
    simulate_mixed(async |guest| {
        let data = buffer(guest.allocate(16), 1, LONG);
        let (engine, peer) = (&mut guest.engine, Envelope { rank: 1 - guest.rank, tag: 0 });
        let request = match guest.rank {
            0 => Partitions::receive(engine, WORLD, data, 2, peer).unwrap(),
            1 => Partitions::send(engine, WORLD, data, 2, peer).unwrap(),
            _ => return,
        };
        Requests::start(engine, request).unwrap();
        if guest.rank == 0 {
            return assert_refused(guest, Ok(request)).await;
        }
        guest.engine.ready(request, 0, 1).unwrap();
        guest.finish(request).await;
    });
}

#[test]
fn a_collective_with_a_long_fails_on_every_member() {
    use Operation::*;
    simulate_mixed(async |guest| {
        let addresses = [guest.put(&vec![5i64; 3 * 4000]), guest.allocate(8 * 3 * 4000)];
        for operation in [Bcast, Gather, Scatter, Allgather, Alltoall, Reduce, Scan, Allreduce] {
            // The call that succeeds comes first, so that the other might take the fast path.
            for (count, datatype) in [(1, INT64_T), (0, LONG), (1, LONG), (4000, UNSIGNED_LONG)] {
                let data = addresses.map(|address| buffer(address, count, datatype));
                let started = guest.start_sum(operation, data, Form::Blocking);
                match datatype == INT64_T || count == 0 {
                    true => _ = guest.finish(started.unwrap()).await,
                    false => assert_refused(guest, started).await,
                }
            }
        }
        assert_eq!(guest.get::<i64>(addresses[1], 1), [15]);
    });
}

#[test]
fn members_of_one_model_may_still_reduce_longs() {
    simulate_mixed(async |guest| {
        let request = guest.engine.split(WORLD, guest.rank % 2, 0).unwrap();
        let comm = guest.finish(request).await.made;
        let blocks = guest.list(&[]);
        let addresses = [guest.put(&[7i64]), guest.put(&[0i64])];
        let [send, receive] = addresses.map(|it| Side { data: buffer(it, 1, LONG), blocks });
        let (operation, form) = (Operation::Allreduce, Form::Blocking);
        let start =
            |it: &mut _| Collectives::start(it, operation, comm, send, receive, 0, SUM, form);
        guest.complete(start).await;
        assert_eq!(guest.get::<i64>(addresses[1], 1), [if guest.rank == 1 { 7 } else { 14 }]);
    });
}

#[test]
fn a_collective_with_a_long_fails_in_both_groups_of_an_intercommunicator() {
    simulate_mixed(async |guest| {
        let (rank, blocks) = (guest.rank, guest.list(&[]));
        let request = guest.engine.split(WORLD, rank % 2, 0).unwrap();
        let local = guest.finish(request).await.made;
        let request = guest.engine.bridge(local, 0, WORLD, 1 - rank % 2, 0).unwrap();
        let both = guest.finish(request).await.made;
        let address = guest.put(&[i64::from(rank) + 40]);
        let root = [abi::ROOT, 0, abi::PROC_NULL][rank as usize];
        let broadcast = |engine: &mut _, datatype| {
            let side = Side { data: buffer(address, 1, datatype), blocks };
            Collectives::start(engine, Operation::Bcast, both, side, side, root, 0, Form::Blocking)
        };
        let started = broadcast(&mut guest.engine, LONG);
        assert_refused(guest, started).await;
        guest.complete(|it| broadcast(it, INT64_T)).await;
        assert_eq!(guest.get::<i64>(address, 1), [if rank == 2 { 42 } else { 40 }]);
    });
}

#[test]
fn a_one_sided_access_to_a_long_fails_at_its_origin() {
    simulate_mixed(async |guest| {
        let (total, one) = (guest.put(&[0i64; 2]), guest.put(&[1i64]));
        let (window, _) = guest.create_window(Flavor::Fixed, span(total, 16)).await;
        guest.complete(|it| it.fence(window, 0)).await;
        for (datatype, displacement) in [(INT64_T, 0), (LONG, 2)] {
            let data = buffer(one, 1, datatype);
            let target = Target { rank: 0, displacement, count: 1, datatype };
            if datatype == INT64_T || guest.rank != 1 {
                let add = |it: &mut _| {
                    Windows::accumulate(it, window, data, data, false, target, SUM, false)
                };
                guest.complete(add).await;
                continue;
            }
            let (engine, one) = (&mut guest.engine, data.address);
            for started in [
                engine.put(window, data, target, false),
                Windows::get(engine, window, data, target, false),
                engine.accumulate(window, data, data, false, target, SUM, false),
                engine.compare_and_swap(window, one, one, one, target),
            ] {
                assert_refused(guest, started).await;
            }
        }
        guest.complete(|it| it.fence(window, 0)).await;
        assert_eq!(guest.get::<i64>(total, 2), if guest.rank == 0 { [3, 2] } else { [0, 0] });
    });
}
