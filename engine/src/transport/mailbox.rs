//! A rank's one queue of packets, in the arena: many writers, one reader, no lock. One queue for all
//! senders keeps a node's memory linear in its ranks.
//!
//! It is two rings, of 64-byte cells and of payload bytes. A writer reserves room in both with one
//! compare-and-swap, fills it, and publishes the cell by storing its sequence number in its first word.
//! The reader polls only that word, so a small message costs one cache line each way.

use rmpi_wire::NodeId;

use super::packet::{EagerHeader, HEADER_WORDS, INLINE, Inline, Packet, Words};
use crate::arena::control::{CONGESTED, HEAD, KNOWN_HEAD, TAIL};
use crate::arena::{CELLS_BYTES, PAYLOADS_BYTES, Section};
use crate::buffer::{AnyBuffer, Buffer, OwnBytes};
use crate::endpoint::Endpoint;
use crate::node::Process;
use crate::platform::Host;
use crate::{Arena, Memory, Place, Slot, sleep};

const CELL: u64 = 64;
const CELLS: u32 = (CELLS_BYTES / CELL) as u32;
const UNITS: u32 = (PAYLOADS_BYTES / CELL) as u32;

/// A writer's next reservation stalls until its last packet's cache lines have come from the reader's
/// core. So a writer prefetches the lines of its later packets, though not the very next cells, which
/// the reader may be polling.
const CELLS_AHEAD: u32 = 5;
const PAYLOAD_AHEAD: u64 = 1 << 10;

/// The most payload in one packet. The reader reports its progress each quarter of a ring, so a
/// writer never waits for room that has been read but not reported.
pub const PAYLOAD_LIMIT: u64 = PAYLOADS_BYTES / 4;
const _: () = assert!(CELL + PAYLOAD_LIMIT <= u16::MAX as u64, "a cell has 16 bits for a length");

/// A point in both rings; the counters wrap.
#[derive(Clone, Copy, Default)]
struct Position {
    cell: u32,
    unit: u32,
}

impl Position {
    fn from_word(word: u64) -> Self {
        Self { cell: word as u32, unit: (word >> 32) as u32 }
    }

    fn word(self) -> u64 {
        u64::from(self.unit) << 32 | u64::from(self.cell)
    }

    fn after(self, payload: u64) -> Self {
        let units = if payload <= INLINE as u64 { 0 } else { payload.div_ceil(CELL) as u32 };
        Self { cell: self.cell.wrapping_add(1), unit: self.unit.wrapping_add(units) }
    }

    /// Whether this is at most `1 / fraction` of both rings ahead of `earlier`.
    fn within(self, earlier: Self, fraction: u32) -> bool {
        self.cell.wrapping_sub(earlier.cell) <= CELLS / fraction
            && self.unit.wrapping_sub(earlier.unit) <= UNITS / fraction
    }

    /// What the cell's first word holds once it is published.
    fn sequence(self) -> u64 {
        u64::from(self.cell) + 1
    }
}

/// Any rank's mailbox, as a writer sees it.
#[derive(Clone, Copy)]
pub struct Mailbox<'a> {
    local: &'a Endpoint,
    owner: Slot,
}

impl<'a> Mailbox<'a> {
    #[inline]
    pub fn of(local: &'a Endpoint, owner: Slot) -> Self {
        Self { local, owner }
    }

    #[inline]
    pub fn own(local: &'a Endpoint) -> Self {
        Self::of(local, local.slot)
    }

    #[inline]
    fn control(self, word: u64) -> u64 {
        self.local.map.control(self.owner, word)
    }

    #[inline]
    fn cell(self, at: Position) -> u64 {
        self.local.map.find(Section::Cells, self.owner) + u64::from(at.cell % CELLS) * CELL
    }

    /// Where a payload's two parts lie, with their lengths. The second is empty unless it wraps around.
    #[inline(always)]
    fn payload_parts(self, at: Position, len: u64) -> [(Place, u64); 2] {
        let ring = self.local.map.find(Section::Payloads, self.owner);
        let start = u64::from(at.unit % UNITS) * CELL;
        let first = len.min(PAYLOADS_BYTES - start);
        [(Place::arena(ring + start), first), (Place::arena(ring), len - first)]
    }

    fn payload(self, at: Position, len: u64) -> [Buffer; 2] {
        self.payload_parts(at, len).map(|(start, len)| Buffer::plain(start, len))
    }

    /// Calls `copy` for each part of a payload, with the place of the same bytes in `own`.
    #[inline(always)]
    fn copy_parts(self, at: Position, own: OwnBytes, copy: impl Fn(Place, Place, usize)) {
        let [(first, before_wrap), (second, after_wrap)] = self.payload_parts(at, own.size());
        let own = own.address.place(self.local.slot);
        copy(first, own, before_wrap as usize);
        if after_wrap > 0 {
            copy(second, own.shifted(before_wrap as i64), after_wrap as usize);
        }
    }

    #[inline(never)]
    fn write_payload(self, at: Position, from: OwnBytes) {
        self.copy_parts(at, from, |ring, own, len| self.local.host.copy(ring, own, len));
    }

    #[inline(never)]
    fn read_payload(self, at: Position, into: OwnBytes) {
        self.copy_parts(at, into, |ring, own, len| self.local.host.copy(own, ring, len));
    }

    /// Prefetches where the payload after this one will lie, if it is as long.
    #[inline(always)]
    fn prefetch_payload_after(self, at: Position, len: u64) {
        let [(next, len), _] = self.payload_parts(at.after(len), len.min(PAYLOAD_AHEAD));
        self.local.host.prefetch_for_write(next.offset, len);
    }

    #[inline]
    pub fn is_congested(self) -> bool {
        self.local.host.load(self.control(CONGESTED)) != 0
    }

    pub fn set_congested(self, congested: bool) {
        self.local.host.store(self.control(CONGESTED), congested.into());
    }

    #[inline(always)]
    fn reserve(self, payload: u64) -> Option<Position> {
        let mut tail = self.local.host.load(self.control(TAIL));
        loop {
            let end = Position::from_word(tail).after(payload);
            if !end.within(Position::from_word(self.local.host.load(self.control(KNOWN_HEAD))), 1) {
                std::hint::cold_path();
                let head = self.head();
                self.local.host.store(self.control(KNOWN_HEAD), head);
                if !end.within(Position::from_word(head), 1) {
                    // If other writers have moved the tail meanwhile, the comparison above was of stale
                    // values.
                    let latest = self.local.host.load(self.control(TAIL));
                    if std::mem::replace(&mut tail, latest) == latest {
                        return None;
                    }
                    continue;
                }
            }
            match self.local.host.compare_exchange(self.control(TAIL), tail, end.word()) {
                found if found == tail => return Some(Position::from_word(tail)),
                found => tail = found,
            }
        }
    }

    /// Delivers a packet and wakes the owner. False if there is no room.
    #[inline(always)]
    pub fn post(self, from: Slot, packet: &Packet, payload: impl AnyBuffer) -> bool {
        let (host, len) = (&self.local.host, payload.size());
        let inline = |own: OwnBytes| match own.size() {
            len if len == 0 || len > INLINE as u64 => Some([0; 3]),
            len => host.read_inline(own.address.offset(), len as usize),
        };
        let Some((own, inline)) = payload.as_own(host).and_then(|own| Some((own, inline(own)?)))
        else {
            return self.post_any(packet.encode(from, len as u32, [0; 3]), payload.to_buffer(host));
        };
        let Some(at) = self.reserve(len) else { return false };
        if len > INLINE as u64 {
            self.write_payload(at, own);
        }
        self.publish(at, packet.encode(from, len as u32, inline));
        if len > INLINE as u64 {
            self.prefetch_payload_after(at, len);
        }
        true
    }

    /// Posts a packet whose payload, which is not empty, is not in `words` yet.
    #[inline(never)]
    fn post_any(self, mut words: Words, payload: Buffer) -> bool {
        let (memory, len) = (&*self.local.host, payload.len());
        if len <= INLINE as u64 {
            let mut bytes = [[0; 8]; INLINE / 8];
            payload.read(memory, 0, &mut bytes.as_flattened_mut()[..len as usize]);
            words[HEADER_WORDS..].copy_from_slice(&bytes.map(u64::from_le_bytes));
            return self.reserve(0).map(|at| self.publish(at, words)).is_some();
        }
        let Some(at) = self.reserve(len) else { return false };
        let [first, second] = self.payload(at, len);
        first.copy_from(memory, &payload);
        if !second.is_empty() {
            second.copy_from(memory, &payload.slice(first.len(), second.len()));
        }
        self.publish(at, words);
        self.prefetch_payload_after(at, len);
        true
    }

    /// Like `post`, between a rank and its agent: 64 bytes that name a process on another node come
    /// before the payload. `fill` writes each part of the payload, given how many bytes precede it.
    pub fn post_for_remote(
        self,
        process: Process,
        from: Slot,
        packet: &Packet,
        len: u64,
        fill: impl Fn(&Buffer, u64),
    ) -> bool {
        let Some(at) = self.reserve(CELL + len) else { return false };
        let [first, second] = self.payload(at, CELL + len);
        let name = [process.node.0, process.slot.into()].map(u64::to_le_bytes);
        first.write(&*self.local.host, 0, name.as_flattened());
        fill(&first.slice(CELL, first.len() - CELL), 0);
        fill(&second, first.len() - CELL);
        self.publish(at, packet.encode(from, (CELL + len) as u32, [0; 3]));
        true
    }

    #[inline(always)]
    fn publish(self, at: Position, words: Words) {
        self.local.host.write_words(self.cell(at) + 8, words);
        // A store with a barrier would wait here until the cell has come from the reader's cache. It
        // needs none, since the owner does not fall asleep while a packet `is_being_written`.
        self.local.host.release(self.cell(at), at.sequence());
        sleep::wake(&self.local.host, &self.local.map, self.owner);
        self.local.host.prefetch_for_write(
            self.cell(Position { cell: at.cell.wrapping_add(CELLS_AHEAD), ..at }),
            CELL,
        );
    }

    /// How many packets have ever been begun. It wraps.
    pub fn end(self) -> u32 {
        Position::from_word(self.local.host.load(self.control(TAIL))).cell
    }

    /// A word that changes whenever the owner makes room.
    pub fn head(self) -> u64 {
        self.local.host.load(self.control(HEAD))
    }
}

/// A packet's payload, valid until the reader advances.
pub enum Payload<'a> {
    Bytes(&'a [u8]),
    Ring([Buffer; 2]),
}

#[inline(never)]
fn copy_ring(memory: &dyn Memory, [first, second]: [Buffer; 2], into: Buffer) {
    into.copy_from(memory, &first);
    if !second.is_empty() && into.len() > first.len() {
        into.slice(first.len(), into.len() - first.len()).copy_from(memory, &second);
    }
}

impl Payload<'_> {
    #[inline]
    pub fn len(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Ring([first, second]) => first.len() + second.len(),
        }
    }

    /// Copies as much as fits.
    #[inline(always)]
    pub fn copy_into(&self, host: &Host, into: &Buffer) {
        match self {
            Self::Bytes([]) => {}
            Self::Bytes(bytes) => {
                into.write_own(host, &bytes[..into.len().min(self.len()) as usize])
            }
            Self::Ring([first, second]) => {
                copy_ring(&**host, [first.clone(), second.clone()], into.clone());
            }
        }
    }

    /// The process and the payload that were given to [`Mailbox::post_for_remote`].
    pub fn split(&self, memory: &dyn Memory) -> (Process, Payload<'static>) {
        let Self::Ring([first, second]) = self else { unreachable!("a name does not fit a cell") };
        let mut name = [[0; 8]; 2];
        first.read(memory, 0, name.as_flattened_mut());
        let [node, slot] = name.map(u64::from_le_bytes);
        let rest = Payload::Ring([first.slice(CELL, first.len() - CELL), second.clone()]);
        (Process { node: NodeId(node), slot: slot as Slot }, rest)
    }

    pub fn append_to(&self, memory: &dyn Memory, bytes: &mut Vec<u8>) {
        let start = bytes.len();
        bytes.resize(start + self.len() as usize, 0);
        self.read(memory, &mut bytes[start..]);
    }

    /// Fills `into`, which is as long as the payload.
    pub fn read(&self, memory: &dyn Memory, into: &mut [u8]) {
        match self {
            Self::Bytes(bytes) => into.copy_from_slice(bytes),
            Self::Ring([first, second]) => {
                let (start, rest) = into.split_at_mut(first.len() as usize);
                first.read(memory, 0, start);
                second.read(memory, 0, rest);
            }
        }
    }
}

/// The owner's place in its mailbox.
#[derive(Default)]
pub struct Reader {
    next: Position,
    reported: Position,
}

impl Reader {
    /// At most this many packets wait at once.
    pub const BACKLOG: u32 = CELLS;

    #[inline]
    pub fn has_packet(&self, mailbox: Mailbox) -> bool {
        mailbox.local.host.load(mailbox.cell(self.next)) == self.next.sequence()
    }

    /// Whether a writer has reserved the next cell and not yet published it. That writer may have
    /// found the owner awake already, and then will not wake it. So once the owner has marked itself as
    /// asleep it must ask this, and only after that look for packets.
    pub fn is_being_written(&self, mailbox: Mailbox) -> bool {
        let is_being_written = !self.has_reached(mailbox.end()) && !self.has_packet(mailbox);
        if is_being_written {
            mailbox.local.host.relax();
        }
        is_being_written
    }

    /// Whether it has read all that came before a mailbox's [`end`](Mailbox::end).
    pub fn has_reached(&self, end: u32) -> bool {
        self.next.cell.wrapping_sub(end) as i32 >= 0
    }

    /// The word that publishes the next packet, and what it will then hold.
    #[inline]
    pub fn next_sequence(&self, mailbox: Mailbox) -> (u64, u64) {
        (mailbox.cell(self.next), self.next.sequence())
    }

    /// Reads the packet that `has_packet` found.
    #[inline(always)]
    pub fn read<'a>(
        &self,
        mailbox: Mailbox,
        inline: &'a mut Inline,
    ) -> (Packet, Slot, Payload<'a>) {
        let words = mailbox.local.host.read_words(mailbox.cell(self.next) + 8);
        let (packet, from, len) = Packet::decode(words, inline);
        let payload = match inline.get(..len as usize) {
            Some(inline) => Payload::Bytes(inline),
            None => Payload::Ring(mailbox.payload(self.next, len.into())),
        };
        (packet, from, payload)
    }

    /// The packet that `has_packet` found, if it is a plain eager message from a rank of this node.
    #[inline(always)]
    pub fn peek_eager(&self, mailbox: Mailbox) -> Option<EagerHeader> {
        let header = mailbox.local.host.read_words(mailbox.cell(self.next) + 8);
        Packet::decode_eager(header).filter(|usual| usual.from != mailbox.local.map.ranks)
    }

    /// Copies that packet's `len` bytes, as far as they fit, and moves past it.
    #[inline(always)]
    pub fn take_eager(&mut self, mailbox: Mailbox, len: u64, into: impl AnyBuffer) {
        let (host, taken) = (&mailbox.local.host, len.min(into.size()));
        if taken > 0 && len > INLINE as u64 {
            match into.as_own(host) {
                Some(own) => mailbox.read_payload(self.next, OwnBytes { len: taken as u32, ..own }),
                None => copy_ring(&**host, mailbox.payload(self.next, len), into.to_buffer(host)),
            }
        } else if taken > 0 {
            let body = mailbox.cell(self.next) + 8 * (1 + HEADER_WORDS as u64);
            let bytes = host.read_words::<{ INLINE / 8 }>(body).map(u64::to_le_bytes);
            let bytes = &bytes.as_flattened()[..taken as usize];
            match into.as_own(host) {
                Some(own) => own.write(host, bytes),
                None => into.to_buffer(host).write(&**host, 0, bytes),
            }
        }
        self.advance(mailbox, len);
    }

    /// Moves past the packet that was read.
    #[inline(always)]
    pub fn advance(&mut self, mailbox: Mailbox, payload: u64) {
        self.next = self.next.after(payload);
        if !self.next.within(self.reported, 4) {
            self.reported = self.next;
            mailbox.local.host.store(mailbox.control(HEAD), self.next.word());
            sleep::wake_waiters(&mailbox.local.host, &mailbox.local.map, mailbox.owner);
        }
    }
}
