//! An embedder's algorithms, whose values may go to any thread and outlive their call.

use std::sync::{Arc, Mutex};
use std::thread;

use super::simulation::{Guest, buffer, simulate};
use crate::custom_collectives::{Algorithm, Call, Facts, Module, Modules, Operation, Result};
use crate::datatype::named::INT;
use crate::wit::Form;
use crate::{Class, Settings};

struct Only(Algorithm);

impl Module for Only {
    fn name(&self) -> &str {
        "only"
    }

    fn bid(&self, _: &Facts) -> Option<u32> {
        Some(100)
    }

    fn algorithms(&self) -> &[Algorithm] {
        std::slice::from_ref(&self.0)
    }
}

fn settings(algorithm: Algorithm) -> Settings {
    let mut modules = Modules::default();
    modules.register(Arc::new(Only(algorithm)));
    Settings { modules, ..Settings::default() }
}

/// Passes every contribution round a ring, and adds each up. Another thread starts the first copy.
async fn ring(call: &Call) -> Result<()> {
    let (channel, result) = (&call.channel, call.receive.whole());
    let (rank, size) = (channel.rank(), channel.size());
    thread::scope(|scope| _ = scope.spawn(|| channel.copy(result, call.send.whole())));
    let mut passing = channel.copy_of(result)?;
    for _ in 1..size {
        let next = channel.scratch(result.len())?;
        channel.exchange((rank + 1) % size, &passing, (rank + size - 1) % size, &next).await;
        channel.combine(call.reduction(), &next, result).await;
        passing = next;
    }
    Ok(())
}

/// Gives the call's error, and its sums.
async fn allreduce(guest: &mut Guest, count: usize) -> (i32, Vec<u32>) {
    let addresses = [guest.put(&vec![guest.rank + 1; count]), guest.put(&vec![0; count])];
    let data = addresses.map(|address| buffer(address, count, INT));
    let started = guest.start_sum(Operation::Allreduce, data, Form::Blocking);
    (guest.error_of(started).await, guest.get(addresses[1], count))
}

#[test]
fn an_algorithm_sends_copies_and_reduces() {
    let algorithm = Algorithm::new("ring", &[Operation::Allreduce], |call| Box::pin(ring(call)));
    for (seed, (ranks, count)) in (0..).zip([(2, 1), (3, 2), (5, 9000), (4, 7)]) {
        let want = (0, vec![ranks * (ranks + 1) / 2; count]);
        simulate(ranks, 1, seed, &settings(algorithm), async |guest| {
            assert_eq!(allreduce(guest, count).await, want)
        });
    }
}

#[test]
fn a_clone_that_outlives_its_call_touches_nothing() {
    static KEPT: Mutex<[Option<Call>; 2]> = Mutex::new([None, None]);
    async fn keep(call: &Call) -> Result<()> {
        let earlier = KEPT.lock().unwrap()[call.channel.rank() as usize].replace(call.clone());
        if let Some(earlier) = earlier {
            // Through the earlier call's channel this is ignored, and through this one's refused.
            earlier.channel.copy(call.receive.whole(), call.send.whole());
            call.channel.copy(call.receive.whole(), earlier.send.whole());
        }
        Ok(())
    }
    let algorithm = Algorithm::new("keep", &[Operation::Allreduce], |call| Box::pin(keep(call)));
    simulate(2, 1, 1, &settings(algorithm), async |guest| {
        assert_eq!(allreduce(guest, 1).await, (0, vec![0]));
        assert_eq!(allreduce(guest, 1).await, (Class::Intern as i32, vec![0]));
    });
    thread::spawn(|| *KEPT.lock().unwrap() = [None, None]).join().unwrap();
}
