//! Random calls, legal and not, give the same results with the fast path and without it.

use std::cell::RefCell;
use std::collections::BTreeSet;

use fastrand::Rng;

use super::simulation::{Guest, WORLD, buffer, pause, simulate, span};
use crate::abi::{self, ANY_SOURCE, ANY_TAG, PROC_NULL};
use crate::context::derive_context;
use crate::datatype::named::{BYTE, DOUBLE_INT, FLOAT, INT};
use crate::error::Result;
use crate::guest::{Address, GuestValue};
use crate::wit::{
    Buffer, Collectives, Envelope, Flavor, Form, Messages, Mode, Operation, Requests, Shortcuts,
    Side, Status, Target, Windows,
};
use crate::{Engine, Settings, Stop};

const OPS: [u32; 6] = [0x21, 0x21, 0x23, 0x28, 0x3c, 0x3d];
/// The size of each rank's window, which only the rank before it accesses.
const WINDOW_BYTES: usize = 64;

/// One rank's run of a random program. All ranks draw the same numbers, so their calls match.
struct Program<'a> {
    guest: &'a mut Guest,
    random: Rng,
    /// All that the rank could notice.
    seen: Vec<String>,
}

impl Program<'_> {
    /// Usually the first value, and now and then one of the others.
    fn mostly<T: Copy>(&mut self, usual: T, others: &[T]) -> T {
        if self.random.u32(..12) == 0 { *self.random.choice(others).unwrap() } else { usual }
    }

    /// A buffer of random bytes that differ between ranks. It may be illegal, or not one for the fast path.
    fn buffer(&mut self, count: i64, datatype: u32) -> Buffer {
        let mut bytes = Rng::with_seed(self.random.u64(..) ^ self.guest.rank as u64);
        // No float is a NaN, whose bits an op need not keep.
        let words: Vec<_> = (0..2 * count).map(|_| bytes.u64(..) & 0x3f3f_3f3f_3f3f_3f3f).collect();
        Buffer { address: self.guest.put(&words).into(), count, datatype }
    }

    fn shape(&mut self, counts: &[i64]) -> (i64, u32) {
        let count = *self.random.choice(counts).unwrap();
        (
            self.mostly(count, &[-1]),
            self.mostly(INT, &[FLOAT, BYTE, DOUBLE_INT, abi::DATATYPE_NULL]),
        )
    }

    fn see(&mut self, data: Buffer) {
        let words = self.guest.get::<u64>(data.address, data.count.max(0) as usize * 2);
        self.seen.push(format!("data with hash {:x}", derive_context(0, &words)));
    }

    /// Waits for a call, and records whether it has failed and why.
    async fn finish(&mut self, started: Result<u32>) -> Option<Status> {
        let ended = match started {
            Ok(request) => match self.guest.wait(request).await {
                status if status.error == 0 => Ok(status),
                _ => Err(self.guest.engine.last_error.clone().unwrap()),
            },
            Err(error) => Err(error),
        };
        self.seen.push(format!("{:?}", ended.as_ref().err()));
        ended.ok()
    }

    /// `MPI_Waitall` without statuses.
    async fn finish_all(&mut self, requests: [u32; 3]) {
        let list = self.guest.list(&requests);
        let is_done = self.guest.block(|it| it.finish_all(list)).await;
        for request in requests {
            self.finish(Ok(if is_done { abi::REQUEST_NULL } else { request })).await;
            assert!(self.guest.engine.requests.find(request).is_none());
        }
    }

    /// As a guest's library does it: a shortcut first, and the general import if that declines.
    async fn call(
        &mut self,
        shortcut: impl Fn(&mut Engine) -> std::result::Result<bool, Stop>,
        general: impl FnOnce(&mut Engine) -> Result<u32>,
    ) {
        let is_done = self.guest.block(shortcut).await;
        let started = if is_done { Ok(abi::REQUEST_NULL) } else { general(&mut self.guest.engine) };
        self.finish(started).await;
    }

    /// Passes a message round the ring, unless its send or its receive is illegal.
    async fn message(&mut self, tag: i32) {
        let (rank, size) = (self.guest.rank, self.guest.size);
        let (count, datatype) = self.shape(&[0, 1, 6, 7, 300, 4096, 4097]);
        let (room, expected) =
            (self.mostly(count, &[count / 2, count + 1]), self.mostly(datatype, &[BYTE]));
        let (data, into) = (self.buffer(count, datatype), self.buffer(room, expected));
        let to = Envelope { rank: self.mostly((rank + 1) % size, &[size, PROC_NULL, -9]), tag };
        let to = Envelope { tag: self.mostly(tag, &[-1, i32::MAX]), ..to };
        let is_sent = to.rank == (rank + 1) % size && to.tag == tag && count >= 0;
        let is_sent = is_sent && (datatype != abi::DATATYPE_NULL || count == 0);
        let source = self.mostly((rank + size - 1) % size, &[ANY_SOURCE]);
        let source =
            if is_sent { source } else { *self.random.choice(&[PROC_NULL, size]).unwrap() };
        let from =
            Envelope { rank: source, tag: if is_sent { tag } else { self.mostly(ANY_TAG, &[-7]) } };

        let engine = &mut self.guest.engine;
        let send =
            |it: &mut _| Messages::send(it, WORLD, data, to, Mode::Standard, Form::Nonblocking);
        let (sending, receiving) = match self.random.u32(..4) {
            0 => (Ok(abi::REQUEST_NULL), engine.exchange(WORLD, data, to, into, from, false)),
            1 => (send(engine), Messages::receive(engine, WORLD, into, from, Form::Nonblocking)),
            _ => (send(engine), Ok(abi::REQUEST_NULL)),
        };
        if let (Ok(sending), Ok(receiving)) = (&sending, &receiving)
            && *receiving != abi::REQUEST_NULL
            && self.random.bool()
        {
            self.finish_all([*sending, abi::REQUEST_NULL, *receiving]).await;
            return self.see(into);
        }
        let status = if matches!(receiving, Ok(abi::REQUEST_NULL)) {
            self.blocking_receive(into, from).await
        } else {
            self.finish(receiving).await
        };
        self.seen.push(format!("{status:?}"));
        self.see(into);
        // A receive that has failed may have left its message, whose send must not be waited for.
        if status.is_some() {
            self.finish(sending).await;
        } else if let Some(request) = sending.ok().filter(|&it| it != abi::REQUEST_NULL) {
            Requests::free(&mut self.guest.engine, request).unwrap();
        }
    }

    async fn blocking_receive(&mut self, into: Buffer, from: Envelope) -> Option<Status> {
        let (place, Buffer { address, count, datatype }) =
            (self.guest.allocate(Status::SIZE), into);
        let [rank, tag, status] = [from.rank.into(), from.tag.into(), i64::from(place)];
        let shortcut = |it: &mut _| {
            Shortcuts::receive(it, address, count as i32, datatype, WORLD, rank, tag, status)
        };
        let (started, status) = if self.random.bool() && self.guest.block(shortcut).await {
            (Ok(abi::REQUEST_NULL), Some(self.guest.get(place, 1)[0]))
        } else {
            let delivered = self.guest.engine.receive_soon(WORLD, into, from);
            let at_once = delivered.as_ref().ok().filter(|it| it.request == abi::REQUEST_NULL);
            (delivered.clone().map(|it| it.request), at_once.map(|it| it.status))
        };
        status.or(self.finish(started).await)
    }

    async fn collective(&mut self) {
        use Operation::*;
        let operation =
            *self.random.choice(&[Barrier, Bcast, Allreduce, Allgather, Alltoall]).unwrap();
        let (count, datatype) = self.shape(&[0, 1, 4, 5, 32, 33, 2048, 2049]);
        let blocks = self.guest.list(&[]);
        let [send, receive] =
            [(); 2].map(|()| self.buffer(count * i64::from(self.guest.size), datatype));
        let address = self.mostly(send.address, &[abi::IN_PLACE, receive.address, Address::NULL]);
        let [from, into] = [address, receive.address]
            .map(|address| Side { data: Buffer { address, count, datatype }, blocks });
        let root = self.random.i32(0..self.guest.size);
        let (root, op) =
            (self.mostly(root, &[-1, self.guest.size]), *self.random.choice(&OPS).unwrap());
        let engine = &mut self.guest.engine;
        let started =
            Collectives::start(engine, operation, WORLD, from, into, root, op, Form::Blocking);
        self.finish(started).await;
        self.see(receive);
    }

    /// One access to the next rank, in an epoch that may be missing, or be of a fence or of a lock.
    async fn access(&mut self, window: u32) {
        let (rank, size) = (self.guest.rank, self.guest.size);
        let peer = self.mostly((rank + 1) % size, &[size, PROC_NULL]);
        let epoch = self.random.u32(..8);
        for _ in 0..self.mostly(1, &[2]) * u32::from(epoch > 2) {
            let exclusive = self.random.bool();
            let lock = |it: &mut _| Shortcuts::lock(it, window, peer, exclusive);
            self.call(lock, |it| Windows::lock(it, window, peer, exclusive, 0)).await;
        }
        if epoch < 2 {
            self.call(|_| Ok(false), |it| it.fence(window, 0)).await;
        }
        let (count, datatype) = self.shape(&[0, 1, 1, 4, 5]);
        let last = WINDOW_BYTES as i64 / 4 - count;
        let displacement = self.random.i64(0..3);
        let displacement = self.mostly(displacement, &[-1, last, last + 1, 1 << 32]);
        let target = Target { rank: peer, displacement, count, datatype };
        let (given, old) = (self.buffer(count, datatype), self.buffer(count, datatype));
        let given = Buffer { address: self.mostly(given.address, &[Address::NULL]), ..given };
        let (op, fetch) = (*self.random.choice(&OPS).unwrap(), self.random.bool());
        let engine = &mut self.guest.engine;
        let started = match self.random.u32(..3) {
            0 => Windows::put(engine, window, given, target, false),
            1 => Windows::get(engine, window, old, target, false),
            _ => engine.accumulate(window, given, old, fetch, target, op, false),
        };
        self.finish(started).await;
        let flush = |it: &mut _| Shortcuts::flush(it, window, peer);
        self.call(flush, |it| Windows::flush(it, window, peer)).await;
        let unlock = |it: &mut _| Shortcuts::unlock(it, window, peer);
        self.call(unlock, |it| Windows::unlock(it, window, peer)).await;
        self.call(|_| Ok(false), |it| it.fence(window, abi::MODE_NOSUCCEED)).await;
        self.see(old);
    }

    async fn run(mut self) -> Vec<String> {
        let memory = buffer(self.guest.allocate(WINDOW_BYTES), WINDOW_BYTES / 16, DOUBLE_INT);
        let (engine, exposed) = (&mut self.guest.engine, span(memory.address.bits(), WINDOW_BYTES));
        let made = Windows::create(engine, WORLD, Flavor::Fixed, exposed, 4, span(0, 0)).unwrap();
        self.guest.finish(made.request).await;
        // The request has been released, so a second wait for it is left to the general path.
        assert!(!self.guest.engine.finish(made.request, memory.address).unwrap());
        for step in 0..90 {
            match self.random.u32(..3) {
                0 => self.message(step).await,
                1 => self.collective().await,
                _ => self.access(made.window).await,
            }
            pause().await;
        }
        self.guest.complete(|it| Windows::free(it, made.window)).await;
        self.see(memory);
        self.seen
    }
}

#[test]
fn the_fast_path_gives_what_the_general_path_gives() {
    let attempts = RefCell::new(BTreeSet::<(&str, bool)>::new());
    for seed in 0..120 {
        let (ranks, nodes) = (2 + seed as u32 % 3, 1 + u32::from(seed % 5 == 0));
        let settings = Settings { never_cancels: seed % 4 != 0, ..Settings::default() };
        // The bits say on which ranks the fast path is off, since ranks need not agree on it.
        let results = |off: u64| {
            simulate(ranks, nodes, seed, &settings, async |guest| {
                guest.engine.fast_path_log.is_off = off >> guest.rank & 1 != 0;
                let seen =
                    Program { guest, random: Rng::with_seed(seed), seen: Vec::new() }.run().await;
                attempts.borrow_mut().extend(&guest.engine.fast_path_log.attempts);
                seen
            })
        };
        let general = results(u64::MAX);
        for off in [0, seed / 3] {
            for (found, expected) in results(off).concat().iter().zip(general.concat()) {
                assert_eq!(*found, expected, "seed {seed}, off on ranks {off:b}");
            }
        }
    }
    let names = "accumulate blocking_receive collective exchange fence flush get lock put receive \
                 receive_soon retire send unlock wait wait_all";
    for name in names.split(' ').map(|name| format!("try_{name}")) {
        let both = [true, false].map(|taken| attempts.borrow().contains(&(name.as_str(), taken)));
        assert_eq!(both, [true; 2], "{name} must both take a call and decline one");
    }
}
