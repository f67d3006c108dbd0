//! The copies of a job's files that its nodes on a cluster have sent.
//!
//! Each node has files of its own. They are kept under numbers until the job ends, and are then
//! merged into the job's folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::io::AsyncWriteExt;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::folder::{DiskUsage, Folder, make_private, remove_tree};
use crate::protocol::check_path;
use crate::{File, Limit, Limits};

/// How long a request waits for the nodes' newest files, before it takes those that are here.
const SYNC_TIMEOUT: Duration = Duration::from_secs(30);
/// Fetches that follow a list within this time get its files, so that each costs no scan.
const FRESH_FOR: Duration = Duration::from_secs(1);

#[derive(Clone)]
struct Copy {
    place: PathBuf,
    size: u64,
    hash: blake3::Hash,
}

pub struct ReturnedFiles {
    folder: PathBuf,
    /// Each node's.
    limits: Limits,
    /// By path, and then by node.
    copies: Mutex<BTreeMap<String, BTreeMap<u32, Copy>>>,
    /// The number of the latest request to the nodes, and of the latest that each has answered.
    pub requested: watch::Sender<u64>,
    answered: watch::Sender<Vec<u64>>,
    last_sync: Mutex<Option<Instant>>,
}

impl ReturnedFiles {
    pub fn new(folder: &Folder, nodes: u32, limits: Limits) -> Self {
        Self {
            folder: folder.given(),
            limits,
            copies: Mutex::default(),
            requested: watch::Sender::new(0),
            answered: watch::Sender::new(vec![0; nodes as usize]),
            last_sync: Mutex::default(),
        }
    }

    async fn sync(&self) {
        self.requested.send_modify(|number| *number += 1);
        let (number, mut answered) = (*self.requested.borrow(), self.answered.subscribe());
        let all = answered.wait_for(|nodes| nodes.iter().all(|&it| it >= number));
        timeout(SYNC_TIMEOUT, all).await.ok();
        *self.last_sync.lock().unwrap() = Some(Instant::now());
    }

    /// Of a path that several nodes have, this gives the lowest node's file.
    pub async fn list(&self) -> Vec<File> {
        self.sync().await;
        let first = |(path, copies): (&String, &BTreeMap<_, Copy>)| {
            Some(File { path: path.clone(), size: copies.values().next()?.size })
        };
        self.copies.lock().unwrap().iter().filter_map(first).collect()
    }

    pub async fn open(&self, path: &str) -> Option<fs::File> {
        if self.last_sync.lock().unwrap().is_none_or(|time| time.elapsed() > FRESH_FOR) {
            self.sync().await;
        }
        fs::File::open(&self.copies.lock().unwrap().get(path)?.values().next()?.place).ok()
    }

    /// Puts the copies in the job's folder, in place of its inputs. A path is the lowest node's that
    /// has it. Another node's file is dropped if it is the same, and otherwise goes below `nodeN/`.
    pub fn merge(&self, folder: &Folder) -> Result<DiskUsage> {
        let (root, mut displaced) = (folder.scratch(), Vec::new());
        remove_tree(&root)?;
        make_private(&root)?;
        for (path, copies) in std::mem::take(&mut *self.copies.lock().unwrap()) {
            let mut placed = None;
            for (node, copy) in copies {
                if placed.is_none() && is_free(&root.join(&path)) {
                    move_to(&copy.place, &root.join(&path))?;
                    placed = Some(copy.hash);
                } else if placed != Some(copy.hash) {
                    displaced.push((node, path.clone(), copy.place));
                }
            }
        }
        let mut homes = BTreeMap::new();
        for (node, path, place) in displaced {
            let home = homes.entry(node).or_insert_with(|| {
                let names =
                    (0..).map(|taken| root.join(format!("node{node}{}", "_".repeat(taken))));
                names.into_iter().find(|it| is_free(it)).expect("the names have no end")
            });
            move_to(&place, &home.join(path))?;
        }
        let nodes = self.answered.borrow().len() as u64;
        let (files, disk) = (self.limits.files + 1, self.limits.disk);
        let [files, disk] = [files, disk].map(|limit| limit.saturating_mul(nodes));
        folder.scan(&Limits { files, disk, ..self.limits })
    }
}

/// It is not if a part above it is a file.
fn is_free(path: &Path) -> bool {
    path.symlink_metadata().is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
}

fn move_to(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to.parent().context("a file has a folder")?)?;
    Ok(fs::rename(from, to)?)
}

/// Takes one node's files, and holds them to its limits.
pub struct Receiver<'a> {
    files: &'a ReturnedFiles,
    node: u32,
    coming: Option<(tokio::fs::File, blake3::Hasher)>,
    received: u64,
    /// Of those that are kept.
    count: u64,
    bytes: u64,
}

impl<'a> Receiver<'a> {
    pub fn new(files: &'a ReturnedFiles, node: u32) -> Self {
        Self { files, node, coming: None, received: 0, count: 0, bytes: 0 }
    }

    fn place(&self) -> PathBuf {
        self.files.folder.join(format!("returned-{}-{}", self.node, self.received))
    }

    pub async fn start(&mut self) -> Result<()> {
        self.files.limits.check(Limit::Files, self.count + 1)?;
        if let Some((mut abandoned, _)) = self.coming.take() {
            // Or its last write could land in the next file.
            abandoned.flush().await?;
        }
        self.coming = Some((tokio::fs::File::create(self.place()).await?, blake3::Hasher::new()));
        Ok(())
    }

    pub async fn write(&mut self, data: &[u8]) -> Result<()> {
        let (file, hasher) = self.coming.as_mut().context("data came before its file")?;
        self.files.limits.check(Limit::Disk, self.bytes + hasher.update(data).count())?;
        Ok(file.write_all(data).await?)
    }

    pub async fn end(&mut self, path: String) -> Result<()> {
        check_path(&path)?;
        let (mut file, hasher) = self.coming.take().context("a file ended before its start")?;
        file.flush().await?;
        self.remove(&path)?;
        let copy = Copy { place: self.place(), size: hasher.count(), hash: hasher.finalize() };
        (self.received, self.count) = (self.received + 1, self.count + 1);
        self.bytes += copy.size;
        self.files.copies.lock().unwrap().entry(path).or_default().insert(self.node, copy);
        Ok(())
    }

    pub fn remove(&mut self, path: &str) -> Result<()> {
        let mut all = self.files.copies.lock().unwrap();
        let Some(copy) = all.get_mut(path).and_then(|it| it.remove(&self.node)) else {
            return Ok(());
        };
        if all[path].is_empty() {
            all.remove(path);
        }
        (self.count, self.bytes) = (self.count - 1, self.bytes - copy.size);
        Ok(fs::remove_file(copy.place)?)
    }

    pub fn synced(&self, number: u64) {
        self.files.answered.send_modify(|nodes| nodes[self.node as usize] = number);
    }
}

/// A node that has ended answers no more requests, so none waits for it.
impl Drop for Receiver<'_> {
    fn drop(&mut self) {
        self.synced(u64::MAX);
    }
}
