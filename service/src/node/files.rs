//! Takes a job's modules and inputs from the service, and sends back the files that it makes.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tokio::io::AsyncReadExt;

use crate::Limits;
use crate::blocking::blocking;
use crate::channel::{Order, Receiver, Report, Sender};
use crate::folder::{DiskUsage, Folder, Version, backdate};
use crate::protocol::check_path;

/// Nothing else runs in the process yet, so this writes without a thread of its own.
pub async fn receive(orders: &mut Receiver<Order>, folder: &Folder) -> Result<()> {
    let mut file: Option<File> = None;
    let in_scratch = |path: &str| check_path(path).map(|()| folder.scratch().join(path));
    loop {
        let (order, payload) = orders.receive().await?;
        if !matches!(order, Order::Data) {
            file.take().as_ref().map(backdate).transpose()?;
        }
        match order {
            Order::Module(index) => file = Some(File::create(folder.module(index))?),
            Order::File(path) => file = Some(File::create(in_scratch(&path)?)?),
            Order::Folder(path) => fs::create_dir(in_scratch(&path)?)?,
            Order::Data => {
                file.as_mut().context("data came before its file")?.write_all(&payload)?
            }
            Order::AllSent => return Ok(()),
            _ => bail!("an order came before the job's inputs"),
        }
    }
}

/// Which of the job's files the service has.
pub struct SentFiles {
    folder: Folder,
    limits: Limits,
    inputs: Arc<DiskUsage>,
    sent: HashMap<String, Version>,
}

impl SentFiles {
    /// Call it before the job starts.
    pub fn new(folder: Folder, limits: Limits) -> Result<Self> {
        Ok(Self { inputs: folder.scan(&limits)?.into(), folder, limits, sent: HashMap::new() })
    }

    /// Sends what has changed since the last call, which may have been cut short. The error may be
    /// a [`LimitExceeded`](crate::LimitExceeded).
    pub async fn sync(&mut self, reports: &Sender<Report>) -> Result<()> {
        let (folder, limits, inputs) = (self.folder.clone(), self.limits, self.inputs.clone());
        let made =
            blocking(move || folder.scan(&limits).map(|it| it.changed_since(&inputs))).await?;
        // Old versions go first, so that the service never holds more than the limit on files.
        let outdated = self.sent.iter().filter(|(path, version)| made.get(*path) != Some(version));
        for path in outdated.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            reports.send(Report::Removed(path.clone())).await?;
            self.sent.remove(&path);
        }
        for (path, version) in made {
            if self.sent.contains_key(&path) {
                continue;
            }
            let file = tokio::fs::File::from_std(self.folder.open(&path)?);
            reports.send(Report::FileStart).await?;
            reports.send_all(|| Report::Data, file.take(version.size)).await?;
            reports.send(Report::FileEnd(path.clone())).await?;
            self.sent.insert(path, version);
        }
        Ok(())
    }
}
