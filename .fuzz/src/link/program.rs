//! What each of the two ranks does, as calls of the imports in `wit/`. It goes on after any error.

use rmpi_engine::imports::*;
use rmpi_engine::{Engine, Memory, Node, Place, Settings, Stop};

use crate::platform::Memories;

const WORLD: i32 = 0x101;
const REQUEST_NULL: i32 = 0x180;
const INT: i32 = 0x209;
const SUM: i32 = 0x21;
const NONBLOCKING: i32 = 1;
const SYNCHRONOUS: i32 = 2;

/// Places in the guest's memory.
const RESULT: i32 = 0x1_0000;
const REQUESTS: i32 = 0x1_0100;
const COMPLETIONS: i32 = 0x1_0200;
const WINDOW: i32 = 0x1_1000;
const OUT: i32 = 0x2_0000;
const IN: i32 = 0x3_0000;

/// So many `int`s go by rendezvous.
const LONG: i64 = 5000;

/// Given the engine, the other rank and the window.
type Call = fn(&mut Engine, i32, i32) -> Result<(), Stop>;

const CREATE: usize = 5;

/// Each call, with whether all requests are then waited for.
const CALLS: [(Call, bool); 19] = [
    (|it, _, _| environment_open(it, 0, RESULT), false),
    (|it, _, _| messages_receive(it, WORLD, IN, LONG, INT, -1, -2, NONBLOCKING, RESULT), false),
    (|it, to, _| messages_send(it, WORLD, OUT, 4, INT, to, 1, 0, NONBLOCKING, RESULT), true),
    (|it, to, _| messages_send(it, WORLD, OUT, LONG, INT, to, 2, 0, NONBLOCKING, RESULT), false),
    (|it, from, _| messages_receive(it, WORLD, IN, LONG, INT, from, 2, NONBLOCKING, RESULT), true),
    (|it, _, _| windows_create(it, WORLD, 0, WINDOW, 4096, 4, 0, 0, RESULT), true),
    (|it, _, win| windows_fence(it, win, 0, RESULT), true),
    (|it, to, win| windows_put(it, win, OUT, 2, INT, to, 0, 2, INT, 0, RESULT), false),
    (|it, to, win| windows_put(it, win, OUT, 9, INT, to, 4, 9, INT, 0, RESULT), false),
    (|it, _, win| windows_fence(it, win, 0, RESULT), true),
    (|it, from, win| windows_get(it, win, IN, 200, INT, from, 0, 200, INT, 0, RESULT), false),
    (|it, _, win| windows_fence(it, win, 0, RESULT), true),
    (|it, to, win| windows_lock(it, win, to, 1, 0, RESULT), true),
    (
        |it, to, win| {
            windows_accumulate(it, win, OUT, 3, INT, IN, 3, INT, 1, to, 1, 3, INT, SUM, 0, RESULT)
        },
        false,
    ),
    (|it, to, win| windows_unlock(it, win, to, RESULT), true),
    (
        |it, to, _| messages_send(it, WORLD, OUT, 1, INT, to, 3, SYNCHRONOUS, NONBLOCKING, RESULT),
        false,
    ),
    (|it, from, _| messages_receive(it, WORLD, IN, 1, INT, from, 3, NONBLOCKING, RESULT), true),
    (|it, _, win| windows_free(it, win, RESULT), true),
    (|it, _, _| environment_close(it, 0, RESULT), true),
];

pub struct Program {
    engine: Engine,
    memories: Memories,
    peer: i32,
    window: i32,
    next: usize,
    requests: i32,
    is_waiting: bool,
    has_failed: bool,
}

impl Program {
    pub fn new(memories: Memories, node: Node) -> Self {
        let peer = 1 - node.first_rank as i32;
        let engine = Engine::new(Box::new(memories.clone()), node, 0, Settings::default());
        Self {
            engine,
            memories,
            peer,
            window: 0,
            next: 0,
            requests: 0,
            is_waiting: false,
            has_failed: false,
        }
    }

    pub fn has_succeeded(&self) -> bool {
        self.next == CALLS.len() && !self.is_waiting && !self.has_failed
    }

    pub fn step(&mut self) {
        if self.is_waiting {
            const ALL: i32 = 2;
            let engine = &mut self.engine;
            if requests_wait(engine, REQUESTS, self.requests, ALL, 1, 0, COMPLETIONS, RESULT)
                .is_ok()
            {
                (self.requests, self.is_waiting) = (0, false);
            }
            return;
        }
        let Some(&(call, waits)) = CALLS.get(self.next) else { return };
        self.memories.write(Place::guest(0, RESULT as u64), &[0; 12]);
        call(&mut self.engine, self.peer, self.window).ok();
        let mut words = [[0; 4]; 3];
        self.memories.read(Place::guest(0, RESULT as u64), words.as_flattened_mut());
        self.has_failed |= words[0] != [0; 4];
        let request = match (words.map(i32::from_le_bytes), self.next) {
            ([0, window, request], CREATE) => {
                self.window = window;
                request
            }
            ([0, request, _], 1..) => request,
            _ => REQUEST_NULL,
        };
        let place = Place::guest(0, (REQUESTS + 4 * self.requests) as u64);
        self.memories.write(place, &request.to_le_bytes());
        (self.next, self.requests, self.is_waiting) = (self.next + 1, self.requests + 1, waits);
    }
}
