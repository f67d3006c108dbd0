//! One rank's MPI: its handles and tasks, and what its host drives.

use std::collections::VecDeque;
use std::rc::Rc;

use crate::api::{Deferred, Lifecycle, Waiting};
use crate::buffer::Buffer;
use crate::buffered::Pools;
use crate::collective::{Attendance, Modules};
use crate::comm::{Comm, derive_context};
use crate::datatype::{Datatype, Datatypes};
use crate::debug::{Debugging, RawFinding, Site};
use crate::error::Result;
use crate::group::Group;
use crate::guest::Wire;
use crate::handles::{Kind, Table};
use crate::op::Op;
use crate::rank::Rank;
use crate::request::{Claimed, Request};
use crate::tasks::Tasks;
use crate::window::Window;
use crate::{Class, Error, Node, Place, Platform, Sleep, Slot, abi, sleep, wit};

/// How a job's engines behave. All of its ranks must have the same.
#[derive(Clone, Default)]
pub struct Settings {
    /// The collective modules and their priorities.
    pub modules: Modules,
    /// Whether to remark on each collective algorithm when it is first chosen.
    pub verbose: bool,
    /// Set for a module that does not import `requests.cancel`, whose nonblocking sends then save
    /// a cache miss.
    pub never_cancels: bool,
    /// The bytes that the engine may allocate for one rank; 4 GiB if `None`.
    pub memory_limit: Option<u64>,
    /// Set for a module whose calls store their sites at [`SITE_ADDRESS`](crate::debug::SITE_ADDRESS).
    pub stores_sites: bool,
    /// The checks, the seed and the trace. The arena must have [room](Debugging::arena_bytes) for them.
    pub debugging: Debugging,
}

impl Settings {
    /// What all nodes of a job must have alike, in words.
    pub fn shared_terms(&self) -> String {
        let check = if self.debugging.check { " --check" } else { "" };
        format!("--coll {}{check}", self.modules.priorities())
    }
}

/// Why an import does not simply return to the guest.
#[derive(Debug)]
pub enum Stop {
    /// From a blocking import only: wait for news, by [`Engine::has_work`] or
    /// [`Engine::prepare_to_sleep`], then call it again with the same arguments. A shortcut
    /// may decline instead.
    Park,
    /// From `requests.wait` only: its result is written. Let other ranks run, then return.
    Yield,
    /// `MPI_Abort`: end the job with this status.
    Abort(i32),
    /// End the job with this message and the rank's backtrace.
    Fatal {
        /// An MPI error code.
        code: i32,
        /// What went wrong, on one line.
        message: String,
    },
    /// End the job with this accusation and the rank's backtrace.
    Misuse(Box<RawFinding>),
}

/// How `requests.wait` ends.
pub enum Waited<T> {
    Return(T),
    Yield(T),
    Park,
}

/// How a rank stood with MPI when it exited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitState {
    /// It never used MPI.
    NeverOpened,
    /// It closed all that it opened.
    Finalized,
    /// It did not call `MPI_Finalize`, so others may be waiting for it.
    StillOpen,
}

/// One rank's MPI.
///
/// It is not `Send`, because its parts count references without atomics. None of them is shared
/// with another engine, so a host may move a whole engine between threads.
pub struct Engine {
    pub(crate) rank: Rc<Rank>,
    pub(crate) tasks: Tasks,
    pub(crate) lifecycle: Lifecycle,
    pub(crate) world: Rc<Comm>,
    pub(crate) alone: Rc<Comm>,
    pub(crate) comms: Table<Rc<Comm>>,
    /// Each with the session that it derives from.
    pub(crate) groups: Table<(Rc<Group>, u32)>,
    pub(crate) datatypes: Datatypes,
    pub(crate) ops: Table<Op>,
    pub(crate) requests: Table<Request>,
    pub(crate) deferred: VecDeque<Deferred>,
    pub(crate) messages: Table<Claimed>,
    pub(crate) windows: Table<Rc<Window>>,
    pub(crate) pools: Pools,
    pub(crate) waiting: Waiting,
    /// The brief call that the rank is in, with its request.
    pub(crate) attendance: Option<(Attendance, u32)>,
    /// The latest request that has held the guest back, for starting too many one-sided accesses.
    pub(crate) backlog_request: u32,
    pub(crate) last_error: Option<Error>,
}

impl Engine {
    /// Makes the engine of the rank in `slot`. It touches neither the guest's memory nor the arena.
    pub fn new(seams: Box<dyn Platform>, node: Node, slot: Slot, settings: Settings) -> Self {
        let context = |salt| derive_context(node.seat.secret, &[salt]);
        let world = Comm::with_rank(node.first_rank + slot, context(0), Group::world(&node), 0);
        let alone = Comm::with_rank(0, context(1), Group::range(node.process(slot), 1), 0);
        Self {
            rank: Rc::new(Rank::new(seams, node, slot, settings)),
            tasks: Tasks::default(),
            lifecycle: Lifecycle::default(),
            world: Rc::new(world),
            alone: Rc::new(alone),
            comms: Table::new(Kind::Comm),
            groups: Table::new(Kind::Group),
            datatypes: Datatypes::new(),
            ops: Table::new(Kind::Op),
            requests: Table::new(Kind::Request),
            deferred: VecDeque::new(),
            messages: Table::new(Kind::Message),
            windows: Table::new(Kind::Window),
            pools: Pools::default(),
            waiting: Waiting::default(),
            attendance: None,
            backlog_request: abi::REQUEST_NULL,
            last_error: None,
        }
    }

    /// Whether a parked rank has something to do. Cheap enough to spin on.
    #[inline]
    pub fn has_work(&self) -> bool {
        match &self.rank.observer.schedule {
            Some(schedule) => schedule.wait(&*self.rank.seams, self.rank.slot).is_none(),
            None => self.rank.has_work(),
        }
    }

    /// Two words, one of which changes when a parked rank has news, unless it waits for more things
    /// than that. Waking a rank is slow, so a host does well to watch these before the rank sleeps.
    #[inline]
    pub fn wake_words(&self) -> Option<[Sleep; 2]> {
        self.rank.wake_words().filter(|_| self.rank.observer.schedule.is_none())
    }

    /// Tells peers that the rank is going to sleep. `None` if it has news after all.
    pub fn prepare_to_sleep(&self) -> Option<Sleep> {
        match &self.rank.observer.schedule {
            Some(schedule) => schedule.wait(&*self.rank.seams, self.rank.slot),
            None => self.rank.fall_asleep(),
        }
    }

    /// After [`Stop::Fatal`]: the call whose error it reports, if any. Rust's `?` has left it by then.
    pub fn failed_call(&self) -> Site {
        self.rank.observer.explained.get()
    }

    /// Records that the guest has exited.
    pub fn leave(&mut self) -> ExitState {
        sleep::leave(&*self.rank.seams, &self.rank.map, self.rank.slot);
        self.lifecycle.departure()
    }

    /// Advances all of the rank's operations.
    #[inline(always)]
    pub(crate) fn progress(&mut self) {
        if self.deferred.is_empty() || !self.serve_deferred() {
            self.rank.take_mail();
        }
        self.rank.check_watches();
        if self.rank.meeting_has_ended() {
            self.leave_meeting();
        }
        if !self.rank.ready.is_empty() {
            self.tasks.run_woken(&self.rank.ready);
        }
    }

    #[inline(always)]
    pub(crate) fn comm(&self, handle: u32) -> Result<&Rc<Comm>> {
        match handle {
            abi::COMM_WORLD => self.lifecycle.ensure_world().map(|()| &self.world),
            abi::COMM_SELF => self.lifecycle.ensure_world().map(|()| &self.alone),
            _ => self.lifecycle.ensure_open().and_then(|()| self.comms.get(handle)),
        }
    }

    #[inline(always)]
    pub(crate) fn buffer(&self, data: wit::Buffer) -> Result<Buffer> {
        self.typed_buffer(data).map(|(buffer, _)| buffer)
    }

    /// The usual buffer, in few steps: one of a named type with no gaps. `None` for any other, legal or not.
    #[inline(always)]
    pub(crate) fn plain_buffer(&self, data: wit::Buffer) -> Option<(Buffer, &Rc<Datatype>)> {
        let datatype = self.datatypes.plain(data.datatype)?;
        let len = u32::try_from(data.count).ok()?.checked_mul(datatype.size() as u32)?;
        let start =
            if len == 0 { Place::arena(0) } else { self.rank.known_place(data.address, len)? };
        Some((Buffer::plain(start, len.into()), datatype))
    }

    #[inline(always)]
    pub(crate) fn typed_buffer(
        &self,
        data: wit::Buffer,
    ) -> Result<(Buffer, Option<&Rc<Datatype>>)> {
        match self.plain_buffer(data) {
            Some((buffer, datatype)) => Ok((buffer, Some(datatype))),
            None => self.any_buffer(data),
        }
    }

    #[inline(never)]
    fn any_buffer(&self, data: wit::Buffer) -> Result<(Buffer, Option<&Rc<Datatype>>)> {
        // MPICH and Open MPI accept a null type for no data, and programs rely on it.
        if data.count == 0 && data.datatype == abi::DATATYPE_NULL {
            return Ok((Buffer::EMPTY, None));
        }
        let datatype = self.datatypes.committed(data.datatype)?;
        Ok((self.rank.guest_buffer(data.address, 0, data.count, &datatype.map)?, Some(datatype)))
    }

    /// Writes an import's result. A guest that gives no room for it cannot be told of any error.
    #[inline]
    fn put(&self, address: u32, bytes: &[u8]) -> std::result::Result<(), Stop> {
        self.rank.write_bytes(address, bytes).map_err(|error| Stop::Fatal {
            code: Class::Buffer as i32,
            message: format!("an rmpi:mpi call has no place for its result: {error}"),
        })
    }

    #[inline]
    pub(crate) fn is_observed(&self) -> bool {
        self.rank.is_observed()
    }

    /// Runs an import between the hooks of a check, a seed or a trace.
    #[cold]
    #[inline(never)]
    pub(crate) fn observe_import<T>(
        &mut self,
        index: usize,
        blocks: bool,
        run: impl FnOnce(&mut Self) -> std::result::Result<T, Stop>,
    ) -> std::result::Result<T, Stop> {
        self.before_import(index, blocks)?;
        let answer = run(self);
        self.after_import(matches!(answer, Err(Stop::Park)))?;
        answer
    }

    pub(crate) fn give<const SIZE: usize, T: Wire>(
        &self,
        address: u32,
        value: &T,
    ) -> std::result::Result<(), Stop> {
        let mut bytes = [0; SIZE];
        value.encode(&mut bytes);
        self.put(address, &bytes)
    }

    #[inline(always)]
    pub(crate) fn answer<const SIZE: usize, const PAYLOAD: usize, T: Wire>(
        &mut self,
        address: u32,
        result: Result<T>,
    ) -> std::result::Result<(), Stop> {
        if let (Ok(value), Some(place)) = (&result, self.rank.known_place(address, SIZE as u32)) {
            let mut bytes = [0; SIZE];
            value.encode(&mut bytes[PAYLOAD..]);
            self.rank.seams.write_own_array(place.offset, bytes);
            return Ok(());
        }
        self.answer_in_bytes::<SIZE, PAYLOAD, T>(address, result)
    }

    #[cold]
    #[inline(never)]
    fn answer_in_bytes<const SIZE: usize, const PAYLOAD: usize, T: Wire>(
        &mut self,
        address: u32,
        result: Result<T>,
    ) -> std::result::Result<(), Stop> {
        let mut bytes = [0; SIZE];
        match result {
            Ok(value) => value.encode(&mut bytes[PAYLOAD..]),
            Err(error) => {
                bytes[0] = 1;
                (error.class() as i32).encode(&mut bytes[PAYLOAD..]);
                self.last_error = Some(error);
            }
        }
        self.put(address, &bytes)
    }

    #[inline]
    pub(crate) fn answer_wait<const SIZE: usize, const PAYLOAD: usize, T: Wire>(
        &mut self,
        address: u32,
        result: Result<Waited<T>>,
    ) -> std::result::Result<(), Stop> {
        let (result, then) = match result {
            Ok(Waited::Park) => return Err(Stop::Park),
            Ok(Waited::Yield(value)) => (Ok(value), Err(Stop::Yield)),
            Ok(Waited::Return(value)) => (Ok(value), Ok(())),
            Err(error) => (Err(error), Ok(())),
        };
        self.answer::<SIZE, PAYLOAD, T>(address, result).and(then)
    }
}
