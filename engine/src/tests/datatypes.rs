//! Random datatypes against the standard's definition: a list of basic elements and markers.

use fastrand::Rng;

use super::simulation::{Guest, WORLD, buffer, simulate};
use crate::abi::{self, combiner::*};
use crate::datatype::named::{BYTE, DOUBLE, INT, SHORT};
use crate::wit::{Conversion, Datatypes, Envelope, Form, Messages, Mode, Packed};
use crate::{Class, Settings};

#[derive(Clone, Default, Debug)]
struct Model {
    /// Each element's offset and size.
    elements: Vec<(i64, i64)>,
    /// The bounds of the blocks that the type was made of, and whether a resize set them.
    bounds: Vec<(i64, i64, bool)>,
}

impl Model {
    fn bounds(&self) -> (i64, i64) {
        let resized = self.bounds.iter().any(|bound| bound.2);
        let counted = || self.bounds.iter().filter(|bound| bound.2 == resized);
        (
            counted().map(|bound| bound.0).min().unwrap_or(0),
            counted().map(|bound| bound.1).max().unwrap_or(0),
        )
    }

    fn extent(&self) -> i64 {
        self.bounds().1 - self.bounds().0
    }

    fn add(&mut self, part: &Self, count: i64, at: i64) {
        let extent = part.extent();
        for shift in (0..count).map(|item| at + item * extent) {
            self.elements
                .extend(part.elements.iter().map(|(offset, size)| (offset + shift, *size)));
            self.bounds.extend(
                part.bounds
                    .iter()
                    .map(|(low, high, resized)| (low + shift, high + shift, *resized)),
            );
        }
    }

    fn resize(&mut self, low: i64, extent: i64) {
        self.bounds = vec![(low, low + extent, true)];
    }

    fn bytes(&self) -> Vec<i64> {
        self.elements.iter().flat_map(|&(offset, size)| offset..offset + size).collect()
    }
}

fn create(
    guest: &mut Guest,
    combiner: i32,
    numbers: &[i64],
    parts: &[u32],
) -> crate::error::Result<u32> {
    let (numbers, parts) = (guest.list(numbers), guest.list(parts));
    Datatypes::create(&mut guest.engine, combiner, numbers, parts, false)
}

fn random_type(guest: &mut Guest, random: &mut Rng, depth: u32) -> (u32, Model) {
    if depth == 0 {
        let (handle, size) = random.choice([(BYTE, 1), (SHORT, 2), (INT, 4), (DOUBLE, 8)]).unwrap();
        return (handle, Model { elements: vec![(0, size)], bounds: vec![(0, size, false)] });
    }
    let (old, inner) = random_type(guest, random, depth - 1);
    let (count, length, stride) =
        (random.i64(0..=40).min(random.i64(1..4)), random.i64(1..4), random.i64(-4..7));
    let mut array = |low, high| (0..count).map(|_| random.i64(low..high)).collect::<Vec<_>>();
    let (lengths, places) = (array(0, 4), array(-12, 20));
    let (mut model, mut parts) = (Model::default(), vec![old]);
    let combiner = random.i32(DUP..=F90_REAL);
    let unit =
        if matches!(combiner, VECTOR | INDEXED | INDEXED_BLOCK) { inner.extent() } else { 1 };
    let mut blocks = |blocks: Vec<(i64, i64)>| {
        blocks.iter().for_each(|&(length, at)| model.add(&inner, length, at * unit))
    };
    let (combiner, numbers) = match combiner {
        DUP => {
            blocks(vec![(1, 0)]);
            (DUP, vec![])
        }
        CONTIGUOUS => {
            blocks(vec![(count, 0)]);
            (CONTIGUOUS, vec![count])
        }
        VECTOR | HVECTOR => {
            blocks((0..count).map(|block| (length, block * stride)).collect());
            (combiner, vec![count, length, stride])
        }
        INDEXED | HINDEXED => {
            blocks(lengths.iter().copied().zip(places.clone()).collect());
            (combiner, [vec![count], lengths, places].concat())
        }
        INDEXED_BLOCK | HINDEXED_BLOCK => {
            blocks(places.iter().map(|&at| (length, at)).collect());
            (combiner, [vec![count, length], places].concat())
        }
        STRUCT => {
            parts.clear();
            for (&length, &at) in lengths.iter().zip(&places) {
                let (part, member) = random_type(guest, random, depth - 1);
                model.add(&member, length, at);
                parts.push(part);
            }
            if let (Some(alignment), false) = (
                model.elements.iter().map(|element| element.1).max(),
                model.bounds.iter().any(|bound| bound.2),
            ) {
                let (low, high) = model.bounds();
                model.bounds = vec![(low, high + (low - high).rem_euclid(alignment), false)];
            }
            (STRUCT, [vec![count], lengths, places].concat())
        }
        SUBARRAY | DARRAY => (combiner, random_array(random, combiner, &inner, &mut model)),
        _ => {
            model = inner;
            model.resize(stride, 5 * stride + length);
            (RESIZED, vec![stride, 5 * stride + length])
        }
    };
    (create(guest, combiner, &numbers, &parts).unwrap(), model)
}

/// Part of a two-dimensional array.
fn random_array(random: &mut Rng, combiner: i32, inner: &Model, model: &mut Model) -> Vec<i64> {
    let sizes = [random.i64(1..6), random.i64(1..6)];
    let order = if random.bool() { abi::ORDER_C } else { abi::ORDER_FORTRAN };
    let (numbers, owns): (_, Box<dyn Fn(usize, i64) -> bool>) = if combiner == SUBARRAY {
        let starts = sizes.map(|size| random.i64(0..size));
        let lengths = [0, 1].map(|axis| random.i64(1..=sizes[axis] - starts[axis]));
        let owns =
            move |axis: usize, at| (starts[axis]..starts[axis] + lengths[axis]).contains(&at);
        ([&[2], &sizes[..], &lengths, &starts, &[order]].concat(), Box::new(owns))
    } else {
        let (grid, cycle) = ([random.i64(1..4), random.i64(1..4)], random.i64(1..4));
        let rank = random.i64(0..grid[0] * grid[1]);
        let owns = move |axis, at| match axis {
            0 => at / ((sizes[0] + grid[0] - 1) / grid[0]) == rank / grid[1],
            _ => at / cycle % grid[1] == rank % grid[1],
        };
        let spread =
            [abi::DISTRIBUTE_BLOCK, abi::DISTRIBUTE_CYCLIC, abi::DISTRIBUTE_DFLT_DARG, cycle];
        (
            [&[grid[0] * grid[1], rank, 2], &sizes[..], &spread, &grid, &[order]].concat(),
            Box::new(owns),
        )
    };
    for at in 0..sizes[0] * sizes[1] {
        let place = if order == abi::ORDER_C {
            [at / sizes[1], at % sizes[1]]
        } else {
            [at % sizes[0], at / sizes[0]]
        };
        if owns(0, place[0]) && owns(1, place[1]) {
            model.add(inner, 1, at * inner.extent());
        }
    }
    model.resize(0, sizes[0] * sizes[1] * inner.extent());
    numbers
}

/// Random bytes around an origin, for `count` items of a type; and the offsets of their data.
fn fill(guest: &mut Guest, random: &mut Rng, model: &Model, count: usize) -> (u32, Vec<i64>) {
    let mut items = Model::default();
    items.add(model, count as i64, 0);
    let offsets = items.bytes();
    let reach = offsets.iter().map(|offset| offset.abs() + 1).max().unwrap_or(1) as usize;
    let noise: Vec<_> = (0..2 * reach).map(|_| random.u8(..)).collect();
    (guest.put(&noise) + reach as u32, offsets)
}

fn bytes_at(guest: &Guest, origin: u32, offsets: &[i64]) -> Vec<u8> {
    offsets
        .iter()
        .map(|&offset| guest.get::<u8>(origin.wrapping_add(offset as u32), 1)[0])
        .collect()
}

#[test]
fn bounds_packing_and_counts_follow_the_type_map() {
    for seed in 0..1500 {
        simulate(1, 1, seed, &Settings::default(), async |guest| {
            let random = &mut Rng::with_seed(seed);
            let (handle, model) = random_type(guest, random, 1 + seed as u32 % 3);
            guest.engine.commit(handle).unwrap();
            let outline = Datatypes::describe(&mut guest.engine, handle).unwrap();
            let bytes = model.bytes();
            let (low, high) = (
                bytes.iter().min().map_or(0, |low| *low),
                bytes.iter().max().map_or(0, |high| high + 1),
            );
            assert_eq!(
                (
                    outline.size,
                    outline.lower_bound,
                    outline.extent,
                    outline.true_lower_bound,
                    outline.true_extent
                ),
                (bytes.len() as i64, model.bounds().0, model.extent(), low, high - low),
                "seed {seed}"
            );

            let (origin, offsets) = fill(guest, random, &model, 3);
            let expected = bytes_at(guest, origin, &offsets);
            let mut packed = Packed {
                address: guest.allocate(expected.len()).into(),
                size: expected.len() as i64,
                position: 0,
                external: false,
            };
            assert_eq!(guest.engine.pack(buffer(origin, 3, handle), packed).unwrap(), packed.size);
            assert_eq!(guest.get::<u8>(packed.address, expected.len()), expected, "seed {seed}");

            packed.external = true;
            guest.engine.pack(buffer(origin, 3, handle), packed).unwrap();
            let (mut big_endian, mut end) = (expected.clone(), 0);
            for (count, (_, size)) in
                model.elements.iter().cycle().take(3 * model.elements.len()).enumerate()
            {
                big_endian[end..end + *size as usize].reverse();
                end += *size as usize;
                assert_eq!(
                    guest.engine.convert(handle, Conversion::BytesToElements, end as i64).unwrap(),
                    count as i64 + 1
                );
                assert_eq!(
                    guest
                        .engine
                        .convert(handle, Conversion::ElementsToBytes, count as i64 + 1)
                        .unwrap(),
                    end as i64
                );
            }
            assert_eq!(guest.get::<u8>(packed.address, expected.len()), big_endian, "seed {seed}");
        });
    }
}

#[test]
fn a_message_goes_from_any_layout_to_any_other() {
    for seed in 0..300 {
        let sides = simulate(2, 1, seed, &Settings::default(), async |guest| {
            let random = &mut Rng::with_seed(2 * seed + guest.rank as u64);
            let (handle, model) = random_type(guest, random, seed as u32 % 3);
            guest.engine.commit(handle).unwrap();
            let wanted: usize = [100, 20_000, 70_000][seed as usize / 3 % 3];
            let count = wanted
                .checked_div(model.bytes().len())
                .unwrap_or(1)
                .min(2_000_000 / (model.extent().unsigned_abs() as usize + 1));
            let (origin, offsets) = fill(guest, random, &model, count);
            let (data, peer) =
                (buffer(origin, count, handle), Envelope { rank: 1 - guest.rank, tag: 0 });
            let before = bytes_at(guest, origin, &offsets);
            let request = match guest.rank {
                0 => Messages::send(
                    &mut guest.engine,
                    WORLD,
                    data,
                    peer,
                    Mode::Standard,
                    Form::Nonblocking,
                ),
                _ => Messages::receive(&mut guest.engine, WORLD, data, peer, Form::Nonblocking),
            };
            let status = guest.wait(request.unwrap()).await;
            (status, before, bytes_at(guest, origin, &offsets), offsets)
        });
        let ((_, sent, ..), (status, before, after, offsets)) = (&sides[0], &sides[1]);
        assert_eq!(status.bytes as usize, sent.len().min(offsets.len()), "seed {seed}");
        assert_eq!(
            status.error,
            if sent.len() > offsets.len() { Class::Truncate as i32 } else { 0 }
        );
        let mut memory: std::collections::HashMap<_, _> = offsets.iter().zip(before).collect();
        memory.extend(offsets.iter().zip(sent));
        assert!(
            offsets.iter().zip(after).all(|(offset, byte)| memory[offset] == byte),
            "seed {seed}"
        );
    }
}

#[test]
fn enormous_and_endless_types_are_refused() {
    simulate(1, 1, 0, &Settings::default(), async |guest| {
        let huge = create(guest, VECTOR, &[1 << 40, 1, 0], &[INT]).unwrap();
        guest.engine.commit(huge).unwrap();
        let (address, to) = (guest.allocate(4), Envelope { rank: 0, tag: 0 });
        let sent = Messages::send(
            &mut guest.engine,
            WORLD,
            buffer(address, 1, huge),
            to,
            Mode::Standard,
            Form::Blocking,
        );
        assert_eq!(sent.unwrap_err().class(), Class::Count);
        assert_eq!(
            create(guest, CONTIGUOUS, &[1 << 40], &[huge]).unwrap_err().class(),
            Class::Count
        );
        let nested = (0..10_000).try_fold(INT, |inner, _| create(guest, DUP, &[], &[inner]));
        assert_eq!(nested.unwrap_err().class(), Class::Type);
    });
}
