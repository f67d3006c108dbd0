//! A node's arena and its one guest's memory, as plain vectors. An access out of bounds panics.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rmpi_engine::{Arena, Memory, Node, Place, Platform, Slot, Space};

const GUEST_BYTES: usize = 256 << 10;

struct Spaces {
    arena: RefCell<Vec<u8>>,
    guest: RefCell<Vec<u8>>,
    clock: Cell<f64>,
}

#[derive(Clone)]
pub struct Memories(Rc<Spaces>);

impl Memories {
    pub fn new(node: &Node) -> Self {
        let [arena, guest] =
            [node.arena_bytes() as usize, GUEST_BYTES].map(|len| vec![0; len].into());
        Self(Rc::new(Spaces { arena, guest, clock: Cell::default() }))
    }

    pub fn pass_time(&self, seconds: f64) {
        self.0.clock.update(|now| now + seconds);
    }

    fn space(&self, place: Place) -> &RefCell<Vec<u8>> {
        match place.space {
            Space::Arena => &self.0.arena,
            Space::Guest(0) => &self.0.guest,
            Space::Guest(slot) => panic!("the node has no rank in slot {slot}"),
        }
    }
}

impl Memory for Memories {
    fn guest_size(&self) -> u64 {
        GUEST_BYTES as u64
    }

    fn read(&self, from: Place, into: &mut [u8]) {
        into.copy_from_slice(&self.space(from).borrow()[from.offset as usize..][..into.len()]);
    }

    fn write(&self, to: Place, from: &[u8]) {
        self.space(to).borrow_mut()[to.offset as usize..][..from.len()].copy_from_slice(from);
    }

    fn copy(&self, to: Place, from: Place, len: usize) {
        let bytes = self.space(from).borrow()[from.offset as usize..][..len].to_vec();
        self.write(to, &bytes);
    }
}

impl Arena for Memories {
    fn load(&self, word: u64) -> u64 {
        let mut bytes = [0; 8];
        self.read(Place::arena(word), &mut bytes);
        u64::from_le_bytes(bytes)
    }

    fn store(&self, word: u64, value: u64) {
        self.write(Place::arena(word), &value.to_le_bytes());
    }

    fn fetch_add(&self, word: u64, amount: u64) -> u64 {
        let old = self.load(word);
        self.store(word, old.wrapping_add(amount));
        old
    }

    fn compare_exchange(&self, word: u64, expected: u64, new: u64) -> u64 {
        let old = self.load(word);
        self.store(word, if old == expected { new } else { old });
        old
    }

    fn wake(&self, _: Slot, _: u64) {}
}

impl Platform for Memories {
    fn now(&self) -> f64 {
        self.0.clock.get()
    }

    fn tick(&self) -> f64 {
        1.0
    }

    fn random(&self) -> u64 {
        4
    }

    fn log(&self, _: &str) {}
}
