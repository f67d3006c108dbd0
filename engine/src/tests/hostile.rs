//! A node whose frames are damaged can fail its job, but not crash another node or write outside a buffer.

use super::network::Network;
use super::simulation::{Guest, WORLD, buffer, simulate_over, span};
use crate::Settings;
use crate::datatype::named::INT;
use crate::wit::{Envelope, Flavor, Form, Messages, Mode, Requests, Target, Windows};

const GUARD: i32 = -77;

/// Ints between two guards.
fn guarded(guest: &mut Guest, count: usize) -> (u32, impl Fn(&Guest) + use<>) {
    let start = guest.put(&vec![GUARD; count + 2]);
    let guards = [start, start + 4 * (count as u32 + 1)];
    (start + 4, move |guest: &Guest| {
        guards.iter().for_each(|&at| assert_eq!(guest.get::<i32>(at, 1), [GUARD]))
    })
}

async fn program(guest: &mut Guest) {
    let other = Envelope { rank: 1 - guest.rank, tag: 0 };
    for count in [1, 100, 5000, 70_000] {
        let (out, (into, check)) =
            (buffer(guest.allocate(4 * count), count, INT), guarded(guest, count));
        let sending = guest.engine.send(WORLD, out, other, Mode::Standard, Form::Nonblocking);
        let receiving =
            guest.engine.receive(WORLD, buffer(into, count, INT), other, Form::Nonblocking);
        guest.error_of(receiving).await;
        sending.iter().for_each(|&sending| _ = guest.engine.cancel(sending));
        guest.error_of(sending).await;
        check(guest);
    }
    let (address, check) = guarded(guest, 50);
    let (window, _) = guest.create_window(Flavor::Fixed, span(address, 200)).await;
    for displacement in 0..20 {
        let data = buffer(guest.allocate(120), 30, INT);
        let target = Target { rank: other.rank, displacement, count: 30, datatype: INT };
        let locking = guest.engine.lock(window, other.rank, true, 0);
        guest.error_of(locking).await;
        // The first travels alone, and the others in a batch.
        for _ in 0..3 {
            guest.engine.accumulate(window, data, data, true, target, 0x21, false).ok();
        }
        let unlocking = guest.engine.unlock(window, other.rank);
        guest.error_of(unlocking).await;
        check(guest);
    }
}

#[test]
fn damaged_frames_crash_nothing() {
    let ends = (0..600)
        .map(|seed| simulate_over(Network::damaging(), 2, 2, seed, &Settings::default(), program));
    let survivors = ends.flatten().count();
    assert!((10..590).contains(&survivors), "{survivors} jobs ran to their end");
}
