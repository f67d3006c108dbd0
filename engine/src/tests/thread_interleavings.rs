//! The waits of threads under Shuttle. The host here goes on only when it is told to, so a lost wake-up
//! shows as a run that does not end. All the while a detector looks for a stall.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rmpi_wire::{JobId, NodeIdentity};
use shuttle::{future, thread};

use super::interleavings::{explore, interrupt};
use super::platform::Simulated;
use super::simulation::{Guest, WORLD, buffer};
use crate::datatype::named::INT;
use crate::guest::{Address, GuestValue};
use crate::wit::{
    Completion, Envelope, Environment, Form, Goal, Messages, Mode, Requests, Threads,
};
use crate::{Node, Settings, StallDetector, Stop, ThreadId, ThreadOrder, Waited};

/// The guest's word that one thread sets and another waits for.
const FLAG: u32 = 4096;

struct Host {
    guest: RefCell<Guest>,
    platform: Simulated,
    program: fn(&Rc<Host>, ThreadId),
    resumed: [Cell<bool>; 3],
    must_serve: Cell<bool>,
    has_ended: Cell<bool>,
    /// Set for all ranks once the detector has found a stall.
    is_stopped: Rc<Cell<bool>>,
}

impl Host {
    /// Borrowing the guest stands for the host's lock.
    fn with_guest<T>(self: &Rc<Self>, work: impl FnOnce(&mut Guest) -> T) -> T {
        let mut guest = loop {
            match self.guest.try_borrow_mut() {
                Ok(guest) => break guest,
                Err(_) => thread::yield_now(),
            }
        };
        let answer = work(&mut guest);
        while let Some(order) = guest.engine.thread_order() {
            match order {
                ThreadOrder::Start(thread, _) => self.start(thread),
                ThreadOrder::Resume(thread) => self.resumed[thread as usize].set(true),
                ThreadOrder::Serve => self.must_serve.set(true),
            }
        }
        drop(guest);
        interrupt();
        answer
    }

    fn start(self: &Rc<Self>, thread: ThreadId) {
        let host = self.clone();
        future::spawn_local(async move {
            (host.program)(&host, thread);
            host.with_guest(|guest| {
                guest.engine.end_thread(thread);
                host.has_ended.set(guest.engine.has_no_thread());
            });
        });
    }

    fn serve(self: &Rc<Self>, slot: u32) {
        while !self.has_ended.get() && !self.is_stopped.get() {
            if self.must_serve.take() | self.platform.take_wake(slot) {
                self.with_guest(|guest| guest.engine.serve_threads());
            }
            thread::yield_now();
        }
        self.with_guest(|guest| guest.engine.leave());
    }

    /// Calls an import until it has an answer, or the job has been stopped.
    fn call<T: Default>(
        self: &Rc<Self>,
        thread: ThreadId,
        import: impl Fn(&mut crate::Engine) -> Result<T, Stop>,
    ) -> T {
        let resumed = &self.resumed[thread as usize];
        while !self.is_stopped.get() {
            let attempt = |guest: &mut Guest| {
                resumed.set(false);
                guest.engine.call(thread, &import)
            };
            match self.with_guest(attempt) {
                Err(Stop::Park) => self.with_guest(|guest| guest.engine.let_sleep(thread)),
                answer => return answer.unwrap(),
            }
            while !resumed.get() && !self.is_stopped.get() {
                thread::yield_now();
            }
        }
        T::default()
    }

    /// A synchronous message to the other rank, or one from it.
    fn transfer(self: &Rc<Self>, thread: ThreadId, sends: bool, tag: i32) {
        let (rank, data) = self.with_guest(|it| (1 - it.rank, buffer(it.put(&[tag]), 1, INT)));
        let (peer, form) = (Envelope { rank, tag }, Form::Nonblocking);
        let request = self.call(thread, |engine| match sends {
            true => Ok(engine.send(WORLD, data, peer, Mode::Synchronous, form).unwrap()),
            false => Ok(engine.receive(WORLD, data, peer, form).unwrap()),
        });
        let (list, into) =
            self.with_guest(|it| (it.list(&[request]), it.allocate(Completion::SIZE)));
        self.call(thread, |engine| {
            match Requests::wait(engine, list, Goal::All, true, false, into.into()).unwrap() {
                Waited::Park => Err(Stop::Park),
                Waited::Return(_) | Waited::Yield(_) => Ok(()),
            }
        });
    }
}

/// Thread 1 receives the first message and sets a flag, for which thread 2 waits before it sends the second.
fn relay(host: &Rc<Host>, thread: ThreadId, sends_first: bool) {
    let flag = Address::from(FLAG);
    match thread {
        0 => {
            host.call(0, |engine| Ok(engine.open(0).is_ok()));
            host.call(0, |engine| engine.spawn(0).and(engine.spawn(0)));
            if sends_first {
                host.transfer(0, true, 1);
            }
            host.transfer(0, false, 2);
        }
        1 => {
            host.transfer(1, false, 1);
            host.with_guest(|guest| guest.store(flag, &[1]));
            host.call(1, |engine| engine.wake(flag, 1));
        }
        _ => {
            host.call(2, |engine| Threads::wait(engine, flag, 0, -1));
            host.transfer(2, true, 2);
        }
    }
}

/// Runs two ranks until they end or stall, and tells whether they have stalled.
fn stalls(lends: bool, program: fn(&Rc<Host>, ThreadId)) -> bool {
    let node = Node::new(NodeIdentity { node: JobId::new(1).node(0), secret: 1 }, 1, 2);
    let (platform, is_stopped) =
        (Simulated::new(&node, lends, interrupt), Rc::new(Cell::new(false)));
    let start = |slot| {
        let settings = Settings { has_threads: true, ..Settings::default() };
        let host = Rc::new(Host {
            guest: Guest::new(&platform, &node, slot, &settings).into(),
            platform: platform.clone(),
            program,
            resumed: Default::default(),
            must_serve: true.into(),
            has_ended: false.into(),
            is_stopped: is_stopped.clone(),
        });
        future::spawn_local(async move { host.serve(slot) })
    };
    let (servers, mut detector) = ([0, 1].map(start), StallDetector::new(&node));
    while !servers.iter().all(|server| server.is_finished()) {
        is_stopped.set(is_stopped.get() || detector.look(&platform));
        thread::yield_now();
    }
    is_stopped.get()
}

#[test]
fn no_wake_up_is_lost_and_no_stall_is_seen_while_a_thread_can_go_on() {
    explore(|lends| assert!(!stalls(lends, |host, thread| relay(host, thread, true))));
}

#[test]
fn a_stall_of_all_threads_is_always_seen() {
    explore(|lends| assert!(stalls(lends, |host, thread| relay(host, thread, false))));
}
