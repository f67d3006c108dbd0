//! The deadlock detector across nodes. Every other test on several nodes shows that it finds no false
//! one.

use super::network::Network;
use super::simulation::{WORLD, buffer, simulate_over};
use crate::Settings;
use crate::datatype::named::INT;
use crate::wit::{Envelope, Form, Messages, Mode};

#[test]
fn every_node_learns_of_a_deadlock() {
    for seed in 0..20 {
        let nodes = 2 + seed as u32 % 3;
        let (network, settings) = (Network::default(), Settings::default());
        let outcome = simulate_over(network, 5, nodes, seed, &settings, async |guest| {
            let data = buffer(guest.allocate(4), 1, INT);
            let next = Envelope { rank: (guest.rank + 1) % guest.size, tag: 0 };
            let mode =
                if guest.rank as u64 == seed % 5 { Mode::Standard } else { Mode::Synchronous };
            let request = guest.engine.send(WORLD, data, next, mode, Form::Blocking).unwrap();
            guest.finish(request).await;
        });
        assert!(outcome.is_none(), "seed {seed}");
    }
}
