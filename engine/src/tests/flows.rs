//! The modelled network against a plain model, which recomputes every rate at every event.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::simulation::{Arrival, Simulation};
use crate::{Arena, Cluster, Memory, Place, Slot, sleep};

#[derive(Default)]
struct Words(RefCell<HashMap<u64, u64>>);

impl Arena for Words {
    fn load(&self, word: u64) -> u64 {
        self.0.borrow().get(&word).copied().unwrap_or(0)
    }

    fn store(&self, word: u64, value: u64) {
        self.0.borrow_mut().insert(word, value);
    }

    fn fetch_add(&self, _: u64, _: u64) -> u64 {
        unreachable!("ranks take turns")
    }

    fn compare_exchange(&self, word: u64, expected: u64, new: u64) -> u64 {
        let old = self.load(word);
        self.store(word, if old == expected { new } else { old });
        old
    }

    fn wake(&self, _: Slot, _: u64) {
        unreachable!("wakes are listed")
    }
}

impl Memory for Words {
    fn guest_size(&self) -> u64 {
        0
    }

    fn read(&self, _: Place, _: &mut [u8]) {
        unreachable!("bulk data has no payload")
    }

    fn write(&self, _: Place, _: &[u8]) {
        unreachable!("bulk data has no payload")
    }

    fn copy(&self, _: Place, _: Place, _: usize) {
        unreachable!("bulk data has no payload")
    }
}

#[derive(Clone, Copy)]
struct Flow {
    ends: [Slot; 2],
    bytes: u64,
    since: u64,
}

/// When each flow ends. They are in the order of their starts.
fn modelled(cluster: &Cluster, flows: &[Flow]) -> Vec<f64> {
    let cost = |flow: &Flow| cluster.cost_between(flow.ends[0], flow.ends[1]);
    let start = |flow: &Flow| (flow.since + cost(flow).latency) as f64;
    // Each link with its bandwidth.
    let links = |flow: &Flow| match flow.ends.map(|end| cluster.node_of(end)) {
        [from, to] if from != to => {
            vec![
                ("up", from, cost(flow).bandwidth),
                ("down", to, cost(flow).bandwidth),
                ("switch", 0, cluster.switch),
            ]
        }
        _ => vec![
            ("out", flow.ends[0], cost(flow).bandwidth),
            ("in", flow.ends[1], cost(flow).bandwidth),
        ],
    };
    let mut left: Vec<_> = flows.iter().map(|flow| flow.bytes as f64).collect();
    let (mut now, mut ends) = (0.0, vec![f64::NAN; flows.len()]);
    while ends.iter().any(|end| end.is_nan()) {
        let open = || (0..flows.len()).filter(|&it| ends[it].is_nan());
        let is_first =
            |&it: &usize| open().find(|&other| flows[other].ends == flows[it].ends) == Some(it);
        let moving: Vec<_> =
            open().filter(is_first).filter(|&it| start(&flows[it]) <= now).collect();
        let rate = |it: usize| {
            let sharers =
                |link| moving.iter().filter(|&&other| links(&flows[other]).contains(&link)).count();
            let shares = links(&flows[it])
                .into_iter()
                .map(|link| link.2 as f64 / 1e9 / sharers(link) as f64);
            shares.fold(f64::INFINITY, f64::min)
        };
        let starts = open().map(|it| start(&flows[it])).filter(|&start| start > now);
        let next = moving
            .iter()
            .map(|&it| now + left[it] / rate(it))
            .chain(starts)
            .fold(f64::MAX, f64::min);
        for &it in &moving {
            left[it] -= rate(it) * (next - now);
            ends[it] = if left[it] < 1e-3 { next } else { f64::NAN };
        }
        now = next;
    }
    ends
}

fn simulated(cluster: Cluster, ranks: u32, flows: &[Flow]) -> Vec<f64> {
    let (arena, simulation) = (Words::default(), Simulation::new(cluster, ranks));
    let (simulator, map) = (simulation.on(&arena), crate::arena::ArenaMap::new(ranks));
    simulator.begin();
    for (number, flow) in flows.iter().enumerate() {
        simulator.carry(flow.ends[1], number, flow.ends, flow.bytes, flow.since);
    }
    let mut ends = vec![f64::NAN; flows.len()];
    while let Some(slot) = simulator.next_turn() {
        while simulator.has_arrival(slot) {
            simulator.take_arrival(slot, |arrival| {
                let Arrival::Bulk(number) = arrival else { panic!("no packet was sent") };
                ends[number] = simulator.now() as f64;
            });
        }
        sleep::begin(&arena, &map, slot, || false);
    }
    ends
}

#[test]
fn flows_end_when_the_plain_model_says() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (ranks, cores, switch) = (random.u32(2..9), random.u32(1..4), random.u32(1..8));
        let text = format!(
            "latency=5us,bandwidth=1GB/s,local-bandwidth=3GB/s,cores={cores},switch={switch}GB/s"
        );
        let cluster: Cluster = text.parse().unwrap();
        assert_eq!(cluster.to_string().parse(), Ok(cluster));
        let mut since = 0;
        let flow = |_| {
            since += random.u64(0..3) * 40_000;
            let ends = [random.u32(0..ranks), random.u32(0..ranks)];
            Flow { ends, bytes: random.u64(0..4) * random.u64(1..200_000), since }
        };
        let flows: Vec<_> = (0..30).map(flow).collect();
        for (found, wanted) in
            simulated(cluster, ranks, &flows).into_iter().zip(modelled(&cluster, &flows))
        {
            // The simulation rounds each event to a nanosecond.
            assert!((found - wanted).abs() < 100.0, "seed {seed}: {found} ns, and not {wanted}");
        }
    }
}
