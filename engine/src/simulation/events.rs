//! The queue of events: a binary heap, ordered by time and then by when each was queued.
//!
//! An event's *subject* is a rank or a flow. Each has one event at most, and holds that event's place
//! in the heap, so that its time can be changed.

use super::{END_OF_TIME, Fields, Simulator, sections, whole};

/// The subject's field for that place. Places count from 1, and 0 stands for no event.
pub const PLACE: u64 = 0;
pub const ENTRY_FIELDS: u64 = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    time: u64,
    serial: u64,
    subject: u64,
}

#[derive(Clone, Copy)]
struct Heap<'a>(Fields<'a>);

impl Heap<'_> {
    fn read(self, place: u64) -> Entry {
        let entry = self.0.part(place * ENTRY_FIELDS);
        Entry { time: entry.get(0), serial: entry.get(1), subject: entry.get(2) }
    }

    fn write(self, place: u64, Entry { time, serial, subject }: Entry) {
        let entry = self.0.part(place * ENTRY_FIELDS);
        (0..).zip([time, serial, subject]).for_each(|(field, value)| entry.set(field, value));
        Fields { address: subject, ..self.0 }.set(PLACE, place);
    }

    /// Puts an entry where it belongs among `len`, starting from a free place.
    fn settle(self, mut place: u64, entry: Entry, len: u64) {
        while place > 1
            && let parent = self.read(place / 2)
            && entry < parent
        {
            self.write(place, parent);
            place /= 2;
        }
        while 2 * place <= len {
            let mut child = (self.read(2 * place), 2 * place);
            if 2 * place < len {
                child = child.min((self.read(2 * place + 1), 2 * place + 1));
            }
            if entry < child.0 {
                break;
            }
            self.write(place, child.0);
            place = child.1;
        }
        self.write(place, entry);
    }
}

impl<'a> Simulator<'a> {
    fn heap(self) -> Heap<'a> {
        Heap(self.whole.part(sections(self.map)[1]))
    }

    /// Gives a subject an event, in place of any that it has. A time in the past stands for now.
    pub(super) fn queue(self, subject: Fields, time: u64) {
        let place = match subject.get(PLACE) {
            0 => self.whole.add(whole::EVENTS, 1),
            place => place,
        };
        let (time, serial) =
            (time.clamp(self.clock(), END_OF_TIME), self.whole.add(whole::SERIAL, 1));
        let entry = Entry { time, serial, subject: subject.address };
        self.heap().settle(place, entry, self.whole.get(whole::EVENTS));
    }

    pub(super) fn first_due(self) -> Option<u64> {
        (self.whole.get(whole::EVENTS) > 0).then(|| self.heap().read(1).time)
    }

    /// Removes the first event, and gives its time and its subject.
    pub(super) fn take_first(self) -> Option<(u64, Fields<'a>)> {
        let (heap, rest) = (self.heap(), self.whole.get(whole::EVENTS).checked_sub(1)?);
        let first = heap.read(1);
        self.whole.set(whole::EVENTS, rest);
        if rest > 0 {
            heap.settle(1, heap.read(rest + 1), rest);
        }
        let subject = Fields { address: first.subject, ..self.whole };
        subject.set(PLACE, 0);
        Some((first.time, subject))
    }
}
