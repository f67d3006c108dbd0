//! One rank's MPI: its handles and its tasks, and the methods by which its host drives it.

use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::debugging::RequiredLevel;
use super::failures::Kill;
use super::fast_path::UnpostedReceive;
use super::lifecycle::{ExitState, Lifecycle};
use super::requests::boxed;
use super::threads::{MOST_THREADS, ThreadTable};
use super::waiting::Waiting;
use crate::arena::control;
use crate::buffer::{AnyBuffer, Buffer, OwnBytes};
use crate::collective::{Framework, Modules, PendingCollective};
use crate::comm::Comm;
use crate::context::derive_context;
use crate::datatype::{Datatype, Datatypes};
use crate::debug::{Debugging, Observer, RmaCheck, Site};
use crate::endpoint::{Endpoint, MEMORY_LIMIT};
use crate::error::Result;
use crate::group::Group;
use crate::handles::{Kind, Table};
use crate::op::Op;
use crate::pt2pt::AttachedBuffers;
use crate::rank::Rank;
use crate::recovery::Recovery;
use crate::request::{Completed, MatchedMessage, Request};
use crate::tasks::Tasks;
use crate::transport::Transport;
use crate::window::Window;
use crate::{DataModel, Error, Node, Platform, Sleep, Slot, WorkingSet, abi, sleep, wit};

/// How a job's engines behave. All of its ranks must have the same.
#[derive(Clone, Default)]
pub struct Settings {
    /// The collective modules and their priorities.
    pub modules: Modules,
    /// Whether to log each collective algorithm when it is first chosen.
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
    /// The sizes of C's types in the module.
    pub data_model: DataModel,
    /// Set for a module with a shared memory. Its host must drive the engine through
    /// [`Engine::call`] and [`Engine::serve_threads`].
    pub has_threads: bool,
    /// The most threads that a rank may have at once, if fewer than [`MOST_THREADS`].
    pub thread_limit: Option<u32>,
    /// Whether the job goes on when some of its ranks or nodes fail.
    pub survives: bool,
    /// The failures to inject. They need [`Debugging::trace`], and do not apply to spawned jobs.
    pub kills: Vec<Kill>,
}

impl Settings {
    /// The most threads that a rank may have at once.
    pub fn most_threads(&self) -> u32 {
        self.thread_limit.map_or(MOST_THREADS, |limit| limit.clamp(1, MOST_THREADS))
    }

    /// What all nodes of a job must have alike, in words.
    pub fn shared_terms(&self) -> String {
        let check = if self.debugging.check { " --check" } else { "" };
        let survive = if self.survives { " --survive" } else { "" };
        format!("--coll {}{check}{survive}", self.modules.priorities())
    }
}

/// One rank's MPI.
///
/// It is not `Send`, because its parts count references without atomics. None of them is shared
/// with another engine, so a host may move a whole engine between threads.
pub struct Engine {
    pub(crate) rank: Rc<Rank>,
    pub(crate) observer: Rc<Observer>,
    pub(crate) collectives: Rc<Framework>,
    pub(crate) tasks: Tasks<Completed>,
    pub(crate) lifecycle: Lifecycle,
    pub(crate) world: Rc<Comm>,
    pub(crate) comm_self: Rc<Comm>,
    pub(crate) comms: Table<Rc<Comm>>,
    /// Each group with the session that it derives from.
    pub(crate) groups: Table<(Rc<Group>, u32)>,
    pub(crate) datatypes: Datatypes,
    pub(crate) ops: Table<Op>,
    pub(crate) requests: Table<Request>,
    pub(crate) unposted_receives: VecDeque<UnpostedReceive>,
    pub(crate) messages: Table<MatchedMessage>,
    pub(crate) windows: Table<Rc<Window>>,
    /// Under `--check`: the state of each window's check, by the window's handle.
    pub(crate) rma_checks: FxHashMap<u32, Rc<RmaCheck>>,
    /// Under `--check`: where each handle was made. Handles are reused, so this stays bounded.
    pub(crate) creation_sites: FxHashMap<u32, Site>,
    pub(crate) attached_buffers: AttachedBuffers,
    /// The calling thread's, as is `last_error`.
    pub(crate) waiting: Waiting,
    /// How many arrays of requests have been waited for, by which one that is listed twice is found.
    pub(super) waits: u64,
    /// Whether the rank has ever called `signals.watch` or `threads.interrupt`.
    pub(crate) is_interruptible: bool,
    /// `None` for a module without threads.
    pub(super) threads: Option<Box<ThreadTable>>,
    pub(super) most_threads: u32,
    pub(super) required_level: Option<RequiredLevel>,
    /// The collective that the fast path has started with no task, and its request.
    pub(crate) pending_collective: Option<(PendingCollective, u32)>,
    /// The latest request that has made the guest wait because it starts one-sided accesses too fast.
    pub(crate) backlog_request: u32,
    pub(crate) last_error: Option<Error>,
    /// In a simulated job: the time that a rank without threads is waiting for the clock to reach.
    pub(super) computes_until: Option<u64>,
    /// `None` unless the job survives failures.
    pub(super) recovery: Option<Rc<Recovery>>,
    pub(super) has_entered_finalize: bool,
    /// The call at which a failure is injected.
    pub(super) killed_at: Option<u64>,
    #[cfg(test)]
    pub(crate) fast_path_log: super::fast_path::Log,
}

impl Engine {
    /// Makes the engine of the rank in `slot`. It touches neither the guest's memory nor the arena.
    pub fn new(platform: Box<dyn Platform>, node: Node, slot: Slot, settings: Settings) -> Self {
        let context = |salt| derive_context(node.identity.secret, &[salt]);
        let world = Comm::with_rank(node.first_rank + slot, context(0), Group::world(&node), 0);
        let comm_self = Comm::with_rank(0, context(1), Group::range(node.process(slot), 1), 0);
        let memory_limit = settings.memory_limit.unwrap_or(MEMORY_LIMIT);
        let transport = Transport::new(memory_limit, settings.never_cancels);
        let endpoint = Endpoint::new(platform, node, slot, memory_limit);
        let rank = Rc::new(Rank::new(endpoint.with_model(settings.data_model), transport));
        let (threads, most_threads) =
            (settings.has_threads.then(Box::default), settings.most_threads());
        let own_kills = settings
            .kills
            .iter()
            .filter(|it| it.rank == rank.world_rank() && rank.node.parent.is_none());
        let killed_at = own_kills.map(|kill| kill.call).min();
        let Settings { modules, verbose, debugging, stores_sites, data_model, has_threads, .. } =
            settings;
        let mut engine = Self {
            recovery: rank.node.survives.then(|| Recovery::new(rank.clone())),
            has_entered_finalize: false,
            killed_at,
            observer: Rc::new(Observer::new(rank.clone(), debugging, stores_sites, has_threads)),
            collectives: Rc::new(Framework { rank: rank.clone(), modules, verbose }),
            rank,
            tasks: Tasks::new(),
            lifecycle: Lifecycle::default(),
            world: Rc::new(world),
            comm_self: Rc::new(comm_self),
            comms: Table::new(Kind::Comm),
            groups: Table::new(Kind::Group),
            datatypes: Datatypes::new(data_model),
            ops: Table::new(Kind::Op),
            requests: Table::new(Kind::Request),
            unposted_receives: VecDeque::new(),
            messages: Table::new(Kind::Message),
            windows: Table::new(Kind::Window),
            rma_checks: FxHashMap::default(),
            creation_sites: FxHashMap::default(),
            attached_buffers: AttachedBuffers::default(),
            waiting: Waiting::default(),
            waits: 0,
            is_interruptible: false,
            threads,
            most_threads,
            required_level: None,
            pending_collective: None,
            backlog_request: abi::REQUEST_NULL,
            last_error: None,
            computes_until: None,
            #[cfg(test)]
            fast_path_log: Default::default(),
        };
        if let Some(recovery) = engine.recovery.clone() {
            let rank = &*engine.rank;
            rank.host.store(rank.map.control(rank.map.ranks, control::SURVIVES), 1);
            recovery.register(&engine.world);
            engine.tasks.spawn(&engine.rank.ready, boxed(recovery.serve()));
        }
        engine
    }

    /// Whether a parked rank has something to do. Cheap enough to spin on.
    #[inline]
    pub fn has_work(&self) -> bool {
        match &self.observer.schedule {
            Some(schedule) => schedule.wait(&*self.rank.host, self.rank.slot).is_none(),
            None => self.rank.has_work(),
        }
    }

    /// Two arena words, one of which will change when a parked rank gets work. `None` if it waits for
    /// more things than two words can tell. Waking a sleeping rank is slow, so a host does well to poll
    /// these for a while before it lets the rank sleep.
    #[inline]
    pub fn wake_words(&self) -> Option<[Sleep; 2]> {
        self.rank.wake_words().filter(|_| self.observer.schedule.is_none() && !self.survives())
    }

    /// Tells peers that the rank is going to sleep, and gives the word to sleep on. `None` if it has
    /// work after all. During the sleep, the host must [`check_alarm`](Self::check_alarm).
    pub fn prepare_to_sleep(&self) -> Option<Sleep> {
        match &self.observer.schedule {
            Some(schedule) => schedule.wait(&*self.rank.host, self.rank.slot),
            None => self.rank.prepare_to_sleep(),
        }
    }

    /// Adds what the next turn of a parked rank will likely touch.
    pub fn add_to(&self, set: &mut WorkingSet) {
        set.add_without(self, &self.datatypes);
        self.datatypes.add_to(set);
        self.observer.add_to(set);
        self.rank.add_to(set);
        self.world.add_to(set);
        self.requests.add_to(set);
        self.waiting.add_to(set);
    }

    /// After [`Stop::Fatal`](crate::Stop::Fatal): the site of the call whose error is reported, if any.
    /// A backtrace would not show it in a Rust program, whose `?` has returned from that call by then.
    pub fn failed_call(&self) -> Site {
        self.observer.explained.get()
    }

    /// How far the rank has got with MPI.
    pub fn exit_state(&self) -> ExitState {
        self.lifecycle.exit_state()
    }

    /// Records that the guest has exited.
    pub fn leave(&mut self) -> ExitState {
        self.stop_watching_signals();
        if self.lifecycle.exit_state() != ExitState::StillOpen {
            self.enter_finalize();
        }
        sleep::leave(&*self.rank.host, &self.rank.map, self.rank.slot);
        self.lifecycle.exit_state()
    }

    /// Advances all of the rank's operations.
    #[inline(always)]
    pub(crate) fn progress(&mut self) {
        if self.unposted_receives.is_empty() || !self.serve_unposted() {
            self.rank.poll_mailbox();
        }
        self.rank.check_watches();
        if self.rank.collective_has_ended() {
            self.finish_pending_collective();
        }
        if !self.rank.ready.is_empty() {
            self.tasks.run_woken(&self.rank.ready);
        }
    }

    #[inline(always)]
    pub(crate) fn comm(&self, handle: u32) -> Result<&Rc<Comm>> {
        match handle {
            abi::COMM_WORLD => self.lifecycle.ensure_world().map(|()| &self.world),
            abi::COMM_SELF => self.lifecycle.ensure_world().map(|()| &self.comm_self),
            _ => self.lifecycle.ensure_open().and_then(|()| self.comms.get(handle)),
        }
    }

    #[inline(always)]
    pub(crate) fn buffer(&self, data: wit::Buffer) -> Result<Buffer> {
        self.typed_buffer(data).map(|(buffer, _)| buffer)
    }

    /// Checks the most usual kind of buffer in a few steps: one of a named type with no gaps. `None`
    /// for any other, legal or not.
    #[inline(always)]
    pub(crate) fn plain_buffer(&self, data: wit::Buffer) -> Option<(OwnBytes, &Rc<Datatype>)> {
        let datatype = self.datatypes.plain(data.datatype)?;
        let len = u32::try_from(data.count).ok()?.checked_mul(datatype.size() as u32)?;
        if len == 0 {
            return Some((OwnBytes::EMPTY, datatype));
        }
        self.rank.known_place(data.address, len)?;
        Some((OwnBytes { address: data.address, len }, datatype))
    }

    #[inline(always)]
    pub(crate) fn typed_buffer(
        &self,
        data: wit::Buffer,
    ) -> Result<(Buffer, Option<&Rc<Datatype>>)> {
        match self.plain_buffer(data) {
            Some((own, datatype)) => Ok((own.to_buffer(&self.rank.host), Some(datatype))),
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
}
