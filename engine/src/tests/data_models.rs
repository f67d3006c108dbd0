//! `MPI_LONG` and its kin have the size that the module's data model gives `long`.

use super::simulation::{SUM, WORLD, buffer, simulate, span};
use crate::datatype::named::{AINT, INT, LONG, LONG_INT, UNSIGNED_LONG};
use crate::wit::{
    Collectives, Datatypes, Envelope, Flavor, Form, Messages, Mode, Operation, Packed, Side,
    Target, Windows,
};
use crate::{Class, DataModel, Settings};

const MAXLOC: u32 = 0x39;

fn lp64() -> Settings {
    Settings { data_model: DataModel::Lp64, ..Settings::default() }
}

#[test]
fn sizes_and_extents_are_those_of_the_c_types() {
    let ilp32 = [(4, 4), (4, 4), (4, 4), (4, 4), (8, 8)];
    let lp64 = (lp64(), [(4, 4), (8, 8), (8, 8), (8, 8), (12, 16)]);
    for (settings, expected) in [(Settings::default(), ilp32), lp64] {
        simulate(1, 1, 0, &settings, async |guest| {
            let types = [INT, LONG, UNSIGNED_LONG, AINT, LONG_INT];
            let outlines = types.map(|it| Datatypes::describe(&mut guest.engine, it).unwrap());
            assert_eq!(outlines.map(|it| (it.size, it.extent)), expected);
        });
    }
}

#[test]
fn a_long_of_64_bits_is_reduced_and_accumulated_whole() {
    const LARGE: i64 = u32::MAX as i64;
    for nodes in [1, 3] {
        simulate(3, nodes, 0, &lp64(), async |guest| {
            let mine = [LARGE + i64::from(guest.rank), guest.rank.into()];
            for (datatype, op, expected) in
                [(LONG, SUM, [3 * LARGE + 3, 0]), (LONG_INT, MAXLOC, [LARGE + 2, 2])]
            {
                let addresses = [guest.put(&mine), guest.put(&[0i64; 2])];
                let blocks = guest.list(&[]);
                let [send, receive] =
                    addresses.map(|it| Side { data: buffer(it, 1, datatype), blocks });
                let (engine, form) = (&mut guest.engine, Form::Blocking);
                let request = Collectives::start(
                    engine,
                    Operation::Allreduce,
                    WORLD,
                    send,
                    receive,
                    0,
                    op,
                    form,
                );
                guest.finish(request.unwrap()).await;
                assert_eq!(guest.get::<i64>(addresses[1], 2), expected);
            }

            let (total, data) = (guest.put(&[0i64]), buffer(guest.put(&[LARGE]), 1, LONG));
            let (engine, memory) = (&mut guest.engine, span(total, 8));
            let made =
                Windows::create(engine, WORLD, Flavor::Fixed, memory, 8, span(0, 0)).unwrap();
            guest.finish(made.request).await;
            guest.complete(|it| it.fence(made.window, 0)).await;
            let target = Target { rank: 0, displacement: 0, count: 1, datatype: LONG };
            guest
                .complete(|it| it.accumulate(made.window, data, data, false, target, SUM, false))
                .await;
            guest.complete(|it| it.fence(made.window, 0)).await;
            assert_eq!(guest.get::<i64>(total, 1), [if guest.rank == 0 { 3 * LARGE } else { 0 }]);
        });
    }
}

#[test]
fn a_long_has_32_bits_in_external32_and_keeps_its_sign() {
    simulate(1, 1, 0, &lp64(), async |guest| {
        let [from, into] = [-2i64, 0].map(|value| buffer(guest.put(&[value]), 1, LONG));
        let packed =
            Packed { address: guest.allocate(8).into(), size: 8, position: 0, external: true };
        assert_eq!(guest.engine.pack(from, packed).unwrap(), 4);
        assert_eq!(guest.get::<u8>(packed.address, 4), (-2i32).to_be_bytes());
        guest.engine.unpack(into, packed).unwrap();
        assert_eq!(guest.get::<i64>(into.address, 1), [-2]);
    });
}

#[test]
fn a_buffer_in_the_null_region_is_refused() {
    for (settings, first) in [(Settings::default(), 16), (lp64(), 1 << 16)] {
        simulate(1, 1, 0, &settings, async |guest| {
            let own = Envelope { rank: 0, tag: 0 };
            let mut send = |address: u32| {
                guest.engine.send(
                    WORLD,
                    buffer(address, 1, INT),
                    own,
                    Mode::Standard,
                    Form::Blocking,
                )
            };
            // The first call lets the later ones try the fast path.
            send(first).unwrap();
            for address in [0, first - 4] {
                let error = send(address).unwrap_err();
                assert_eq!(error.class(), Class::Buffer);
                assert!(error.to_string().contains("null pointer"), "{error}");
            }
        });
    }
}
