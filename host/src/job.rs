//! What to run, and with which rights and limits.

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rmpi_engine::Settings;
use rmpi_loader::Variant;

use crate::cluster::Network;
use crate::native::{self, Afterwards};
use crate::signals::Forwarder;
use crate::{
    Browser, Console, Error, Grant, Outcome, Program, Recorder, Signaller, Sink, Sources,
    collective,
};

/// One run of a [`Program`], described step by step and started by [`run`](Self::run).
#[must_use = "a job does nothing until it is run"]
pub struct Job<'a> {
    pub(crate) program: &'a Program,
    pub(crate) ranks: u32,
    pub(crate) args: Vec<String>,
    pub(crate) env: Vec<(String, String)>,
    pub(crate) grants: Vec<Grant>,
    pub(crate) stdin: Box<dyn Read + Send>,
    pub(crate) sink: Box<dyn Sink>,
    pub(crate) max_ranks: u32,
    pub(crate) timeout: Option<Duration>,
    pub(crate) canceller: Option<Canceller>,
    pub(crate) signaller: Option<Signaller>,
    pub(crate) temporary_folder: Option<PathBuf>,
    pub(crate) settings: Settings,
    pub(crate) sources: Sources,
    pub(crate) recorder: Option<Recorder>,
    pub(crate) debugged: Vec<u32>,
    pub(crate) place: Placement,
    /// The further application contexts of an MPMD job, which [`and`](Self::and) has added.
    pub(crate) more_apps: Vec<Job<'a>>,
    pub(crate) spawnable: Vec<&'a Program>,
    /// The priority lists that made `settings.modules`, from which a browser's engines make theirs.
    /// `None` after [`collectives`](Self::collectives), which no text can describe.
    pub(crate) priorities: Option<Vec<String>>,
}

/// Where a job's nodes are, and which of them runs here.
pub(crate) struct Placement {
    pub nodes: u32,
    /// `None` if all nodes run here.
    pub network: Option<Network>,
    pub name: String,
    pub index: Option<u32>,
}

impl<'a> Job<'a> {
    /// A job of one rank with no arguments, variables, files or input, which prints to the [`Console`].
    pub fn new(program: &'a Program) -> Self {
        Self {
            program,
            ranks: 1,
            args: vec![program.name().into()],
            env: Vec::new(),
            grants: Vec::new(),
            stdin: Box::new(io::empty()),
            sink: Box::new(Console::new()),
            max_ranks: u32::MAX,
            timeout: None,
            canceller: None,
            signaller: None,
            temporary_folder: None,
            settings: Settings::default(),
            sources: Sources::default(),
            recorder: None,
            debugged: Vec::new(),
            place: Placement { nodes: 1, network: None, name: program.name().into(), index: None },
            more_apps: Vec::new(),
            spawnable: Vec::new(),
            priorities: Some(Vec::new()),
        }
    }

    /// Sets the size of `MPI_COMM_WORLD`, which may be far more than the number of cores.
    pub fn ranks(self, ranks: u32) -> Self {
        Self { ranks, ..self }
    }

    /// Spreads the ranks evenly over this many nodes. Without a [`network`](Self::network) all of
    /// them run here, joined by a private relay; with one, the job runs one of them.
    pub fn nodes(mut self, nodes: u32) -> Self {
        self.place.nodes = nodes;
        self
    }

    /// Where the job's nodes find each other, and where it can meet other jobs.
    pub fn network(mut self, network: Network) -> Self {
        self.place.network = Some(network);
        self
    }

    /// The name under which the nodes gather on the network. The default is the program's.
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.place.name = name.into();
        self
    }

    /// Which node this is. By default, nodes are numbered as they come.
    pub fn node(mut self, index: u32) -> Self {
        self.place.index = Some(index);
        self
    }

    /// Lets the ranks spawn another program, by its name. They may always spawn their own.
    pub fn may_spawn(mut self, program: &'a Program) -> Self {
        self.spawnable.push(program);
        self
    }

    /// Adds another job's ranks to `MPI_COMM_WORLD`, after those so far. They keep its program,
    /// arguments, variables and grants, and all else is this job's. It must run natively on one node.
    pub fn and(mut self, mut other: Self) -> Self {
        let rest = std::mem::take(&mut other.more_apps);
        self.more_apps.extend([other].into_iter().chain(rest));
        self
    }

    /// Adds arguments for the program.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets an environment variable for all ranks.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let name = name.into();
        self.env.retain(|(other, _)| *other != name);
        self.env.push((name, value.into()));
        self
    }

    /// Lets all ranks use a folder.
    pub fn grant(mut self, grant: Grant) -> Self {
        self.grants.push(grant);
        self
    }

    /// Where to make the folder that 64-bit ranks have as `/tmp` until the job ends. The default is
    /// [`std::env::temp_dir`].
    pub fn temporary_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { temporary_folder: Some(folder.into()), ..self }
    }

    /// Gives rank 0 its standard input, which is read on a thread of its own and only when the
    /// rank asks. The other ranks' is empty.
    pub fn stdin(self, stdin: impl Read + Send + 'static) -> Self {
        Self { stdin: Box::new(stdin), ..self }
    }

    /// Sends what the ranks print to `sink`.
    pub fn output(self, sink: impl Sink + 'static) -> Self {
        Self { sink: Box::new(sink), ..self }
    }

    /// Limits each rank's own memory to `bytes`, past which its `malloc` fails, and what MPI
    /// allocates for it to as much again.
    pub fn max_memory(mut self, bytes: u64) -> Self {
        self.settings.memory_limit = Some(bytes);
        self
    }

    /// Refuses a native spawn after which more ranks than this would run here, with
    /// [`Notice::RanksRefused`](crate::Notice::RanksRefused).
    pub fn max_ranks(self, max_ranks: u32) -> Self {
        Self { max_ranks, ..self }
    }

    /// Ends the job with [`Cause::TooManyThreads`](crate::Cause::TooManyThreads) if a rank would have more
    /// threads than this at once. The default is the most, 1024. With 1, no memory is a shared one, which
    /// wasmtime supports less well.
    pub fn max_threads(mut self, threads: u32) -> Self {
        self.settings.thread_limit = Some(threads);
        self
    }

    /// Ends the job with [`Outcome::TimedOut`] this long after its ranks start.
    pub fn timeout(self, limit: Duration) -> Self {
        Self { timeout: Some(limit), ..self }
    }

    /// Lets `canceller` end the job with [`Outcome::Cancelled`].
    pub fn cancel_with(self, canceller: &Canceller) -> Self {
        Self { canceller: Some(canceller.clone()), ..self }
    }

    /// Lets `signaller` send signals to the job. Unlike a canceller, it adds no checks to the code.
    pub fn signal_with(self, signaller: &Signaller) -> Self {
        Self { signaller: Some(signaller.clone()), ..self }
    }

    /// Replaces the table of collective modules, to add a module or to change priorities.
    pub fn collectives(mut self, modules: collective::Modules) -> Self {
        (self.settings.modules, self.priorities) = (modules, None);
        self
    }

    /// Changes the priorities of collective modules, as in `shared=0,tuned=90`. The error says
    /// what is wrong with the list.
    pub fn priorities(mut self, list: &str) -> Result<Self, String> {
        self.settings.modules.set_priorities(list)?;
        self.priorities.iter_mut().for_each(|lists| lists.push(list.into()));
        Ok(self)
    }

    /// Reports each choice of a collective algorithm as a [`Notice`](crate::Notice).
    pub fn verbose(mut self, verbose: bool) -> Self {
        self.settings.verbose = verbose;
        self
    }

    /// Lets the job go on when it loses ranks or nodes, as User-Level Failure Mitigation says. It then
    /// ends as [`Outcome::Survived`](crate::Outcome::Survived).
    pub fn survive(mut self, survives: bool) -> Self {
        self.settings.survives = survives;
        self
    }

    /// Injects a process failure.
    pub fn kill(mut self, kill: crate::Kill) -> Self {
        self.settings.kills.push(kill);
        self
    }

    /// Makes MPI strict and slower, so that a program which works only by luck fails with a
    /// [`Finding`](crate::Finding) or a deadlock.
    pub fn check(mut self, check: bool) -> Self {
        self.settings.debugging.check = check;
        self
    }

    /// Runs one rank at a time, with a schedule, clocks and random numbers that the seed decides.
    pub fn seed(mut self, seed: u32) -> Self {
        self.settings.debugging.seed = Some(seed.into());
        self
    }

    /// Runs the job on the modelled time of a cluster, and ends it with a
    /// [`Notice::Simulated`](crate::Notice::Simulated). It then has a seed, which is 1 unless one is given.
    pub fn simulate(mut self, cluster: crate::Cluster) -> Self {
        self.settings.debugging.cluster = Some(cluster);
        self.settings.debugging.seed.get_or_insert(1);
        self
    }

    /// For a job with a seed: says how it matches its wildcard receives, which a
    /// [`Notice::Matches`](crate::Notice::Matches) then lists, or skews its clocks.
    pub fn exploration(mut self, exploration: crate::Exploration) -> Self {
        self.settings.debugging.exploration = exploration;
        self
    }

    /// Traces the MPI calls of the ranks that run here.
    pub fn trace(mut self, recorder: &Recorder) -> Self {
        (self.settings.debugging.trace, self.recorder) = (true, Some(recorder.clone()));
        self
    }

    /// Makes a rank wait for gdb or lldb, if it runs here. A [`Notice::Remark`](crate::Notice::Remark)
    /// says how to connect.
    pub fn debug(mut self, rank: u32) -> Self {
        self.debugged.push(rank);
        self
    }

    /// Lets reports and traces quote the program's lines. By default no file is read for them.
    pub fn sources(self, sources: Sources) -> Self {
        Self { sources, ..self }
    }

    /// Compiles its programs now, as [`run_before_exit`](Self::run_before_exit) needs them.
    pub fn compile(&self) -> Result<(), Error> {
        let own = [self.program].into_iter().chain(self.more_apps.iter().map(|app| app.program));
        let variant = Variant::of(&self.settings);
        own.chain(self.spawnable.iter().copied())
            .try_for_each(|it| native::Code::prepare(it, variant))
    }

    /// Runs the job to its end, blocking this thread, and frees what it used.
    ///
    /// With a [`timeout`](Self::timeout) or a [`Canceller`], the program is compiled with checks
    /// that can stop any loop, which slow tight loops down. Without them, a rank that is computing
    /// when another fails keeps a thread, and the job's memory, until it next waits or prints. Give
    /// a program that you do not trust a time-out.
    pub fn run(self) -> Result<Outcome, Error> {
        native::run(self, Afterwards::CleanUp)
    }

    /// Like [`run`](Self::run), for a process that exits next. It is faster: the code has no checks,
    /// even with a time-out, and nothing is freed. Ranks may compute on until the process exits.
    pub fn run_before_exit(self) -> Result<Outcome, Error> {
        native::run(self, Afterwards::Exit)
    }

    /// Like [`run`](Self::run), in a tab of a headless browser that ends with the job. Granted
    /// folders are copied in at the start, and what changed is written back at the end.
    pub fn run_in(self, browser: &Browser) -> Result<Outcome, Error> {
        if !self.more_apps.is_empty() {
            return Err(Error::Browser("a job of several programs cannot run in a browser".into()));
        }
        if !self.debugged.is_empty() {
            return Err(Error::Debugger("a rank in a browser cannot be debugged".into()));
        }
        crate::browser::run(self, browser)
    }
}

/// What ends a job from outside: its time-out, its cancellers and the signals that it does not handle.
pub(crate) struct Limits {
    pub began: Instant,
    timeout: Option<Duration>,
    cancellers: Vec<Canceller>,
    signals: Option<Arc<Forwarder>>,
}

impl Limits {
    pub fn starting_now(timeout: Option<Duration>, canceller: Option<Canceller>) -> Self {
        Self {
            began: Instant::now(),
            timeout,
            cancellers: canceller.into_iter().collect(),
            signals: None,
        }
    }

    /// Lets one more canceller end the job.
    pub fn or_by(mut self, canceller: &Canceller) -> Self {
        self.cancellers.push(canceller.clone());
        self
    }

    /// Has each call of [`passed`](Self::passed) forward the job's signals.
    pub fn or_by_signals(self, signals: &Arc<Forwarder>) -> Self {
        Self { signals: Some(signals.clone()), ..self }
    }

    pub fn restart_clock(&mut self) {
        self.began = Instant::now();
    }

    /// Starts the time-out, for a job whose ranks start only now.
    pub fn start_clock(&mut self, timeout: Option<Duration>) {
        (self.began, self.timeout) = (Instant::now(), timeout);
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.began.checked_add(self.timeout?)
    }

    /// The outcome with which the job must end, once a limit has been reached.
    pub fn passed(&self) -> Option<Outcome> {
        let is_signalled = self.signals.as_ref().is_some_and(|signals| signals.forward());
        if is_signalled || self.cancellers.iter().any(Canceller::is_cancelled) {
            return Some(Outcome::Cancelled);
        }
        self.timeout.filter(|&limit| self.began.elapsed() >= limit).map(Outcome::TimedOut)
    }
}

/// Ends jobs from another thread. Clones act on the same jobs.
#[derive(Clone, Debug, Default)]
pub struct Canceller(Arc<AtomicBool>);

impl Canceller {
    /// A canceller that has not been used.
    pub fn new() -> Self {
        Self::default()
    }

    /// Ends every job that has this canceller within a tenth of a second, and later ones as they start.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
