//! The service's end of its connection to one node.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use tokio::fs::File;
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;
use tokio::sync::{Notify, watch};
use walkdir::WalkDir;

use crate::blocking::blocking;
use crate::channel::{self, CHUNK, NodeEnd, Order, Phase, Receiver, Report, Sender, Stream};
use crate::result::{JobResult, Usage};
use crate::server::active::ActiveJob;
use crate::server::cluster::Run;
use crate::server::returned::{self, ReturnedFiles};
use crate::store::TenantId;
use crate::store::jobs::StoredSubmission;
use crate::{Event, Limits};

/// What the connections to a job's nodes share.
pub struct Shared {
    pub job: Arc<ActiveJob>,
    pub plan: StoredSubmission,
    limits: Limits,
    allocation: String,
    /// What the nodes know the tenant by. They may also work for another service.
    tenant: TenantId,
    pub phase: watch::Sender<Phase>,
    /// How many nodes have their inputs, and how many have compiled.
    pub ready: watch::Sender<u32>,
    pub compiled: watch::Sender<u32>,
    pub files: Arc<ReturnedFiles>,
    usage: Mutex<Vec<Usage>>,
    /// The hashes of the notices so far, since every node tells of some things.
    notices: Mutex<HashSet<blake3::Hash>>,
}

impl Shared {
    pub fn new(Run { job, plan, limits, .. }: &Run, allocation: &str, url: &str) -> Self {
        let nodes = plan.spec.own_nodes();
        let hash = blake3::hash(format!("{url} {}", job.tenant).as_bytes());
        Self {
            job: job.clone(),
            plan: plan.clone(),
            limits: *limits,
            allocation: allocation.into(),
            tenant: TenantId::from_le_bytes(std::array::from_fn(|at| hash.as_bytes()[at])),
            phase: watch::Sender::new(Phase::Gathering),
            ready: watch::Sender::new(0),
            compiled: watch::Sender::new(0),
            files: Arc::new(ReturnedFiles::new(&job.folder, nodes, *limits)),
            usage: vec![Usage::default(); nodes as usize].into(),
            notices: Mutex::default(),
        }
    }

    /// Serves a node until it has ended.
    pub async fn serve(&self, node: u32, stream: Stream) -> NodeEnd {
        let (orders, reports) = channel::open(stream);
        let input_taken = Notify::new();
        let ordering = async {
            let sent = async {
                self.send_job(node, &orders).await?;
                let input = self.send_input(node, &orders, &input_taken);
                tokio::try_join!(self.send_phases(&orders), self.send_syncs(&orders), input)
            };
            match sent.await {
                // A closed connection is for the reading side to find, after the node's last reports.
                Err(error) if !orders.is_closed() => error,
                _ => std::future::pending().await,
            }
        };
        let end = tokio::select! {
            end = self.read_reports(node, reports, &input_taken) => end,
            error = ordering => Err(error),
        };
        end.unwrap_or_else(|error| NodeEnd::failed(&error))
    }

    async fn send_job(&self, node: u32, orders: &Sender<Order>) -> Result<()> {
        let (mut plan, folder) = (Box::new(self.plan.clone()), &self.job.folder);
        if plan.spec.own_nodes() > 1 {
            plan.spec.node = Some(node);
        }
        let (limits, tenant, allocation) = (self.limits, self.tenant, self.allocation.clone());
        orders.send(Order::Job { plan, limits, tenant, allocation }).await?;
        for index in 0..self.plan.modules.len() {
            orders.send(Order::Module(index)).await?;
            orders.send_all(|| Order::Data, File::open(folder.module(index)).await?).await?;
        }
        let inputs = WalkDir::new(folder.scratch()).min_depth(1);
        for entry in blocking(|| inputs.into_iter().collect::<Result<Vec<_>, _>>()).await? {
            let path = entry.path().strip_prefix(folder.scratch())?;
            let path = path.to_str().context("an input's path is not UTF-8")?.to_owned();
            if entry.file_type().is_dir() {
                orders.send(Order::Folder(path)).await?;
            } else {
                orders.send(Order::File(path)).await?;
                orders.send_all(|| Order::Data, File::open(entry.path()).await?).await?;
            }
        }
        orders.send(Order::AllSent).await
    }

    async fn send_phases(&self, orders: &Sender<Order>) -> Result<()> {
        let mut phases = self.phase.subscribe();
        loop {
            let phase = *phases.borrow_and_update();
            orders.send(Order::Phase(phase)).await?;
            phases.changed().await?;
        }
    }

    async fn send_syncs(&self, orders: &Sender<Order>) -> Result<()> {
        let mut requests = self.files.requested.subscribe();
        loop {
            let number = *requests.borrow_and_update();
            orders.send(Order::Sync(number)).await?;
            requests.changed().await?;
        }
    }

    /// One piece at a time, so that input which the job does not read never holds up an order.
    async fn send_input(&self, node: u32, orders: &Sender<Order>, taken: &Notify) -> Result<()> {
        if node > 0 {
            return orders.send(Order::Input).await;
        }
        self.phase.subscribe().wait_for(|phase| *phase > Phase::Gathering).await?;
        let (mut source, sink) = UnixStream::pair()?;
        self.job.connect_input(sink.into_split().1, self.plan.spec.live_input);
        let mut piece = vec![0; CHUNK];
        while let count @ 1.. = source.read(&mut piece).await? {
            orders.send_with(Order::Input, &piece[..count]).await?;
            taken.notified().await;
        }
        orders.send(Order::Input).await
    }

    async fn read_reports(
        &self,
        node: u32,
        mut reports: Receiver<Report>,
        input_taken: &Notify,
    ) -> Result<NodeEnd> {
        let (job, mut files) = (&self.job, returned::Receiver::new(&self.files, node));
        loop {
            let (report, payload) = match reports.receive().await {
                Ok(received) => received,
                Err(error) => return Ok(NodeEnd::Lost(format!("was lost, since {error}"))),
            };
            let has_started = *self.phase.borrow() > Phase::Gathering;
            ensure!(has_started || matches!(report, Report::Ready), "it has left before the start");
            match report {
                Report::Ready => self.ready.send_modify(|count| *count += 1),
                Report::Compiled => self.compiled.send_modify(|count| *count += 1),
                Report::Log => {
                    let lines = self.new_lines(&payload)?;
                    self.stop_on_error(job.append_to_log(lines, self.limits).await);
                }
                Report::Trace => {
                    self.stop_on_error(job.append_to_trace(node, payload.into(), self.limits).await)
                }
                Report::Used(usage) => self.add_usage(node, usage),
                Report::InputTaken => input_taken.notify_one(),
                Report::FileStart => files.start().await?,
                Report::Data => files.write(&payload).await?,
                Report::FileEnd(path) => files.end(path).await?,
                Report::Removed(path) => files.remove(&path)?,
                Report::Synced(number) => files.synced(number),
                Report::Ended(end) => return Ok(end),
            }
        }
    }

    /// The connection stays, so that the job's files still come.
    fn stop_on_error(&self, written: Result<()>) {
        if let Err(error) = written {
            self.job.stop_running(JobResult::of_error(&error));
        }
    }

    /// Checks a node's lines, and leaves out the notices that another node has given.
    fn new_lines(&self, lines: &Bytes) -> Result<Vec<u8>> {
        let mut new = Vec::with_capacity(lines.len());
        for line in lines.split_inclusive(|&byte| byte == b'\n') {
            let event = serde_json::from_slice(line)?;
            ensure!(line.ends_with(b"\n") && !matches!(event, Event::End { .. }), "a bad log line");
            let is_shared = matches!(event, Event::Notice(_)) && self.plan.spec.own_nodes() > 1;
            if !is_shared || self.notices.lock().unwrap().insert(blake3::hash(line)) {
                new.extend(line);
            }
        }
        Ok(new)
    }

    /// A job's usage is the sum of its nodes'.
    fn add_usage(&self, node: u32, usage: Usage) {
        let mut all = self.usage.lock().unwrap();
        all[node as usize] = usage;
        *self.job.usage.lock().unwrap() = all.iter().fold(Usage::default(), |sum, one| Usage {
            cpu: sum.cpu.saturating_add(one.cpu),
            peak_memory: sum.peak_memory.saturating_add(one.peak_memory),
        });
    }
}
