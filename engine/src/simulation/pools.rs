//! Pools of equal items, for flows and their payloads.
//!
//! Each rank may hold a fixed number of each pool's items. All ranks share the pool itself, so that
//! the item that one has just freed is used next, while it is still in the processor's cache.

use super::messages::cargo;
use super::{Fields, Simulator, rank, sections, whole};
use crate::Slot;

#[derive(Clone, Copy)]
pub struct Pool {
    /// Also the field among a rank's `MESSAGES` that counts the items that it holds.
    number: u64,
    /// The fields of the pools before it, for each rank of the job.
    start: u64,
    /// How many items a rank may hold, and their size.
    items: u64,
    fields: u64,
}

pub const PACKETS: Pool = Pool { number: 0, start: 0, items: 1024, fields: cargo::FIELDS };
pub const BULK: Pool = PACKETS.next(PACKETS.items, cargo::FIELDS);
const SHORT: Pool = BULK.next_for_payloads(1 << 10);
const MEDIUM: Pool = SHORT.next_for_payloads(4 << 10);
const LONG: Pool = MEDIUM.next_for_payloads(PAYLOAD_LIMIT);
const PAYLOADS: [Pool; 3] = [SHORT, MEDIUM, LONG];

pub const COUNT: u64 = LONG.number + 1;
pub const MOST_FLOWS: u64 = PACKETS.items + BULK.items;
pub const FIELDS_PER_RANK: u64 = LONG.next(0, 0).start;

pub const PAYLOAD_LIMIT: u64 = 16 << 10;
/// A rank's share of each pool of payloads.
const SHARE_BYTES: u64 = 1 << 20;
/// A cache line more for each payload keeps their starts from competing for the same part of the cache.
const PADDING_FIELDS: u64 = 8;

/// The fields of a pool itself.
const FIRST_FREE: u64 = 0;
const EVER_USED: u64 = 1;
const POOL_FIELDS: u64 = 2;
/// The field by which a free item points to the next.
const FREE_LINK: u64 = 1;

impl Pool {
    const fn next(self, items: u64, fields: u64) -> Self {
        Self {
            number: self.number + 1,
            start: self.start + self.items * self.fields,
            items,
            fields,
        }
    }

    const fn next_for_payloads(self, bytes: u64) -> Self {
        self.next(SHARE_BYTES / bytes, bytes / 8 + PADDING_FIELDS)
    }

    pub fn for_payload(bytes: u64) -> Self {
        let fits = |pool: &Pool| bytes <= 8 * (pool.fields - PADDING_FIELDS);
        PAYLOADS.into_iter().find(fits).expect("a payload is within the limit")
    }
}

impl<'a> Simulator<'a> {
    fn held(self, slot: Slot, pool: Pool) -> u64 {
        self.rank(slot).get(rank::MESSAGES + pool.number)
    }

    pub(super) fn has_room(self, slot: Slot, pool: Pool) -> bool {
        self.held(slot, pool) < pool.items
    }

    pub(super) fn has_half_of_its_room_for_packets(self, slot: Slot) -> bool {
        [PACKETS].into_iter().chain(PAYLOADS).all(|pool| self.held(slot, pool) <= pool.items / 2)
    }

    fn state(self, pool: Pool) -> Fields<'a> {
        self.whole.part(whole::POOLS + pool.number * POOL_FIELDS)
    }

    pub(super) fn allocate(self, slot: Slot, pool: Pool) -> Fields<'a> {
        self.rank(slot).add(rank::MESSAGES + pool.number, 1);
        let state = self.state(pool);
        if let Some(item) = state.follow(FIRST_FREE) {
            state.set(FIRST_FREE, item.get(FREE_LINK));
            return item;
        }
        let start = sections(self.map)[2] + u64::from(self.map.ranks) * pool.start;
        self.whole.part(start + (state.add(EVER_USED, 1) - 1) * pool.fields)
    }

    pub(super) fn free(self, slot: Slot, pool: Pool, item: Fields) {
        self.rank(slot).add(rank::MESSAGES + pool.number, -1);
        let state = self.state(pool);
        item.set(FREE_LINK, state.get(FIRST_FREE));
        state.set(FIRST_FREE, item.address);
    }
}
