//! The deadlock detector across nodes. Every other test on several nodes shows that it finds no false
//! one.

use super::simulation::{WORLD, buffer, try_simulate};
use crate::Settings;
use crate::datatype::named::INT;
use crate::wit::{Envelope, Form, Messages, Mode};

#[test]
fn every_node_learns_of_a_deadlock() {
    for seed in 0..20 {
        let nodes = 2 + seed as u32 % 3;
        let outcome = try_simulate(5, nodes, seed, &Settings::default(), async |guest| {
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
