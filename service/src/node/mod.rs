//! The process that a cluster's scheduler starts on each of a job's machines.
//!
//! It gets the job from the service, supervises its worker as the service would, and sends back all
//! that the worker makes. It ends as soon as it loses the service, which frees the allocation.

mod connect;
mod files;
mod workspace;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, bail};
use bytes::Bytes;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::net::unix::OwnedWriteHalf;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, watch};
use tokio::time::sleep;

use self::connect::ServiceAccess;
use self::files::SentFiles;
use self::workspace::Workspace;
use crate::channel::{self, NodeEnd, Order, Phase, Receiver, Report, Sender};
use crate::result::Usage;
use crate::supervisor::{End, Machine, Owner, Task};

/// The subcommand that starts a node.
pub const COMMAND: &str = "serve-node";

/// How often the service is told what the job has used.
const USAGE_PERIOD: Duration = Duration::from_millis(500);
const TAKEN_BY_CLUSTER: &str = "was ended by the cluster, as when a job is pre-empted";

struct Node {
    service: ServiceAccess,
    reports: Sender<Report>,
    phase: watch::Sender<Phase>,
    /// The number of the service's latest request for files.
    sync: watch::Sender<u64>,
    input: (mpsc::UnboundedSender<Bytes>, Mutex<Option<mpsc::UnboundedReceiver<Bytes>>>),
    usage: Mutex<Usage>,
}

/// Runs node `index` of the job that this process's variables give a credential for. Its files and
/// compiled code are kept below `folder`.
pub fn run(index: u32, folder: PathBuf) -> Result<()> {
    let workspace = Workspace::create(folder)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(join(index, &workspace))
}

async fn join(index: u32, Workspace { root, folder, .. }: &Workspace) -> Result<()> {
    let mut termination = signal(SignalKind::terminate())?;
    let service = ServiceAccess::new(&folder.0)?;
    let (reports, mut orders) = channel::open(service.connect(&format!("/node/{index}")).await?);
    let (Order::Job { plan, limits, tenant, allocation }, _) = orders.receive().await? else {
        bail!("an order came before the job");
    };
    files::receive(&mut orders, folder).await?;
    let files = SentFiles::new(folder.clone(), limits)?;
    let task =
        Task { folder: folder.clone(), plan: *plan, limits, tenant, allocation: Some(allocation) };
    let machine = Machine::new(root.cache())?;
    reports.send(Report::Ready).await?;

    let (input, pieces) = mpsc::unbounded_channel();
    let node = Arc::new(Node {
        service,
        reports,
        phase: watch::Sender::new(Phase::Gathering),
        sync: watch::Sender::new(0),
        input: (input, Some(pieces).into()),
        usage: Mutex::default(),
    });
    let working = async {
        let mut running = std::pin::pin!(node.run_worker(&machine, &task, files));
        let (end, files) = tokio::select! {
            biased;
            _ = termination.recv() => {
                node.advance(Phase::Stopping);
                (NodeEnd::Lost(TAKEN_BY_CLUSTER.into()), running.await.1)
            }
            ran = &mut running => ran,
        };
        node.finish(end, files).await
    };
    // The service closes the connection once it has the node's end.
    let (closed, finished) = tokio::join!(node.follow(orders), working);
    finished.map_err(|_| closed.context("the service was lost"))
}

impl Node {
    fn advance(&self, phase: Phase) {
        self.phase.send_if_modified(|now| phase > *now && std::mem::replace(now, phase) != phase);
    }

    async fn reach(&self, phase: Phase) {
        self.phase.subscribe().wait_for(|now| *now >= phase).await.ok();
    }

    /// Follows orders until the connection ends, and returns why it did.
    async fn follow(&self, mut orders: Receiver<Order>) -> anyhow::Error {
        let error = loop {
            match orders.receive().await {
                Ok((Order::Phase(phase), _)) => self.advance(phase),
                Ok((Order::Sync(number), _)) => drop(self.sync.send_replace(number)),
                Ok((Order::Input, piece)) => drop(self.input.0.send(piece)),
                Ok(_) => break anyhow::anyhow!("an order came out of turn"),
                Err(error) => break error,
            }
        };
        self.advance(Phase::Stopping);
        error
    }

    async fn run_worker(
        self: &Arc<Self>,
        machine: &Arc<Machine>,
        task: &Task,
        mut files: SentFiles,
    ) -> (NodeEnd, SentFiles) {
        self.reach(Phase::Compiling).await;
        let reporting = async {
            tokio::join!(self.sync_on_request(&mut files), self.report_usage());
            std::future::pending().await
        };
        let end = tokio::select! {
            end = machine.run(task, self) => end,
            never = reporting => never,
        };
        let end = match end {
            Ok(End::Reported(result)) => NodeEnd::Reported(result),
            Ok(End::Stopped) => NodeEnd::Stopped,
            Ok(End::Terminated) => NodeEnd::Lost(TAKEN_BY_CLUSTER.into()),
            Err(error) => NodeEnd::failed(&error),
        };
        (end, files)
    }

    async fn sync_on_request(&self, files: &mut SentFiles) {
        let (mut requests, mut done) = (self.sync.subscribe(), 0);
        while let Ok(number) = requests.wait_for(|number| *number > done).await.map(|it| *it) {
            // The job may remove a file meanwhile. One that is past a limit is stopped anyway.
            files.sync(&self.reports).await.ok();
            self.reports.send(Report::Synced(number)).await.ok();
            done = number;
        }
    }

    async fn report_usage(&self) {
        while self.send_usage().await.is_ok() {
            sleep(USAGE_PERIOD).await;
        }
    }

    async fn send_usage(&self) -> Result<()> {
        let usage = *self.usage.lock().unwrap();
        self.reports.send(Report::Used(usage)).await
    }

    async fn finish(&self, end: NodeEnd, mut files: SentFiles) -> Result<()> {
        let end =
            files.sync(&self.reports).await.map_or_else(|error| NodeEnd::failed(&error), |()| end);
        self.send_usage().await?;
        self.reports.send(Report::Ended(end)).await
    }
}

impl Owner for Node {
    fn started(self: &Arc<Self>, mut input: OwnedWriteHalf) {
        let (node, pieces) = (self.clone(), self.input.1.lock().unwrap().take());
        let mut pieces = pieces.expect("a node has one worker");
        tokio::spawn(async move {
            while let Some(piece) = pieces.recv().await.filter(|piece| !piece.is_empty())
                && input.write_all(&piece).await.is_ok()
                && node.reports.send(Report::InputTaken).await.is_ok()
            {}
        });
    }

    async fn compiled(&self) {
        self.reports.send(Report::Compiled).await.ok();
        self.reach(Phase::Running).await;
    }

    async fn log(&self, lines: Vec<u8>) -> Result<()> {
        self.reports.send_with(Report::Log, &lines).await
    }

    async fn trace(&self, piece: Vec<u8>) -> Result<()> {
        self.reports.send_with(Report::Trace, &piece).await
    }

    fn used(&self, usage: Usage) {
        *self.usage.lock().unwrap() = usage;
    }

    async fn serve_link(&self, mut link: UnixStream) {
        // If this fails, the worker finds its socket closed, and reports that it has lost the relay.
        if let Ok(mut relay) = self.service.connect("/node/relay").await {
            let size = channel::CHUNK;
            tokio::io::copy_bidirectional_with_sizes(&mut link, &mut relay, size, size).await.ok();
        }
    }

    async fn stopped(&self) {
        self.reach(Phase::Stopping).await;
    }
}
