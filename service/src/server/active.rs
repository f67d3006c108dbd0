//! A job that has not ended, as requests and the code that runs it share it.

use std::fs::File;
use std::io::Write;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::Result;
use tokio::net::unix::OwnedWriteHalf;
use tokio_util::sync::CancellationToken;

use super::log::Log;
use super::running_files::RunningFiles;
use crate::blocking::blocking;
use crate::folder::{Folder, make_private};
use crate::result::{JobResult, Usage};
use crate::store::TenantId;
use crate::{Limit, Limits};

pub struct ActiveJob {
    pub id: String,
    pub tenant: TenantId,
    pub folder: Folder,
    pub log: Log,
    pub usage: Mutex<Usage>,
    /// Its standard input, until a client takes it.
    pub input: Mutex<Option<OwnedWriteHalf>>,
    /// Set once it has started.
    pub files: OnceLock<RunningFiles>,
    /// Set before its folder is tidied for its end.
    pub is_ending: AtomicBool,
    stop: CancellationToken,
    stop_reason: OnceLock<JobResult>,
}

impl ActiveJob {
    pub fn new(id: &str, tenant: TenantId, folder: Folder) -> Self {
        Self {
            id: id.into(),
            tenant,
            log: Log::new(folder.log()),
            folder,
            usage: Mutex::default(),
            input: Mutex::default(),
            files: OnceLock::new(),
            is_ending: AtomicBool::new(false),
            stop: CancellationToken::new(),
            stop_reason: OnceLock::new(),
        }
    }

    /// Ends it if it runs, or as soon as it does. The first reason holds.
    pub fn stop_running(&self, result: JobResult) {
        self.stop_reason.set(result).ok();
        self.stop.cancel();
    }

    pub fn stop_reason(&self) -> Option<JobResult> {
        self.stop_reason.get().cloned()
    }

    /// Waits until it is to be stopped, and says why.
    pub async fn stopped(&self) -> JobResult {
        self.stop.cancelled().await;
        self.stop_reason().expect("it is set first")
    }

    pub async fn ended(&self) {
        self.log.length.subscribe().wait_for(Option::is_none).await.ok();
    }

    pub async fn append_to_log(self: &Arc<Self>, lines: Vec<u8>, limits: Limits) -> Result<()> {
        let job = self.clone();
        blocking(move || job.log.append(&lines, &limits)).await
    }

    pub async fn append_to_trace(&self, node: u32, piece: Vec<u8>, limits: Limits) -> Result<()> {
        let folder = self.folder.clone();
        blocking(move || {
            make_private(&folder.traces())?;
            let mut trace = File::options().create(true).append(true).open(folder.trace(node))?;
            limits.check(Limit::Disk, trace.metadata()?.len() + piece.len() as u64)?;
            Ok(trace.write_all(&piece)?)
        })
        .await
    }

    /// Fills rank 0's standard input with what came with the job, or leaves it for a client.
    pub fn connect_input(&self, mut input: OwnedWriteHalf, is_live: bool) {
        if is_live {
            *self.input.lock().unwrap() = Some(input);
        } else if let Ok(file) = File::open(self.folder.stdin()) {
            // This fails, and so ends, if the job ends without reading it all.
            let mut file = tokio::fs::File::from_std(file);
            tokio::spawn(async move { tokio::io::copy(&mut file, &mut input).await });
        }
    }
}
