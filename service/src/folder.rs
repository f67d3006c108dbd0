//! A job's folder: its modules, its input, its log, and the scratch folder that its ranks get.
//!
//! These are kept beside the database, since inside it one large result would hold up every other
//! tenant's writes.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use rustix::fs::{Mode, OFlags};
use walkdir::WalkDir;

use crate::protocol::{check_path, check_path_size};
use crate::worker::ASSIGNMENT;
use crate::{File, Limit, Limits};

/// What an entry counts against "storage" besides its bytes.
pub const ENTRY_OVERHEAD: u64 = 4096;

/// The service's state folder, or what a node keeps on its machine.
pub struct StateFolder(pub PathBuf);

impl StateFolder {
    pub fn jobs(&self) -> PathBuf {
        self.0.join("jobs")
    }

    pub fn job(&self, id: &str) -> Folder {
        Folder(self.jobs().join(id))
    }

    /// Holds compiled code.
    pub fn cache(&self) -> PathBuf {
        self.0.join("cache")
    }

    /// Takes the lock that a running service holds, if it is free.
    pub fn try_lock(&self) -> io::Result<Option<fs::File>> {
        let lock = fs::File::create(self.0.join("lock"))?;
        Ok(lock.try_lock().is_ok().then_some(lock))
    }
}

#[derive(Clone)]
pub struct Folder(pub PathBuf);

/// What a scratch folder holds. The bytes include those in `/tmp`.
#[derive(Default)]
pub struct DiskUsage {
    pub bytes: u64,
    entries: u64,
    /// The regular files, which alone can be fetched.
    files: HashMap<String, Version>,
}

impl DiskUsage {
    /// The files that are new, or have changed.
    pub fn changed_since(mut self, before: &Self) -> HashMap<String, Version> {
        self.files.retain(|path, version| before.files.get(path) != Some(version));
        self.files
    }
}

/// Differs whenever a file's contents may.
#[derive(PartialEq)]
pub struct Version {
    pub size: u64,
    inode: u64,
    changed: (i64, i64),
}

/// Backdates an input, so that a write by the job changes its time even if the file system's clock
/// is coarse.
pub fn backdate(input: &fs::File) -> io::Result<()> {
    input.set_modified(SystemTime::now() - Duration::from_secs(2))
}

/// A sparse file counts in full, since it is fetched in full.
pub fn size_of_file(metadata: &Metadata) -> u64 {
    if metadata.is_file() { metadata.len() } else { 0 }
}

pub fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

impl Folder {
    pub fn scratch(&self) -> PathBuf {
        self.0.join("files")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("log")
    }

    /// Holds a file for each node of a traced job.
    pub fn traces(&self) -> PathBuf {
        self.0.join("traces")
    }

    pub fn trace(&self, node: u32) -> PathBuf {
        self.traces().join(node.to_string())
    }

    /// Holds what is needed only until the job ends.
    pub fn given(&self) -> PathBuf {
        self.0.join("given")
    }

    /// Holds the private `/tmp` of the job's ranks.
    pub fn tmp(&self) -> PathBuf {
        self.given().join("tmp")
    }

    pub fn module(&self, index: usize) -> PathBuf {
        self.given().join(format!("{index}.wasm"))
    }

    pub fn stdin(&self) -> PathBuf {
        self.given().join("stdin")
    }

    pub fn assignment(&self) -> PathBuf {
        self.given().join(ASSIGNMENT)
    }

    pub fn create(&self) -> io::Result<()> {
        make_private(&self.scratch())?;
        make_private(&self.given())?;
        fs::File::create(self.log()).map(drop)
    }

    /// Opens a regular file of the scratch folder. A running job may swap any part of the path for
    /// a symbolic link, so none is followed.
    pub fn open(&self, path: &str) -> Result<fs::File> {
        check_path(path)?;
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let mut file = fs::File::open(self.scratch())?;
        for part in path.split('/') {
            file = rustix::fs::openat(&file, part, flags, Mode::empty())?.into();
        }
        anyhow::ensure!(file.metadata()?.is_file(), "it is no regular file");
        Ok(file)
    }

    /// Flushes all that it holds to the disk, so that it survives a loss of power.
    pub fn sync(&self) -> io::Result<()> {
        for entry in WalkDir::new(&self.0) {
            let entry = entry.map_err(io::Error::other)?;
            if entry.file_type().is_file() || entry.file_type().is_dir() {
                fs::File::open(entry.path())?.sync_all()?;
            }
        }
        self.0.parent().map_or(Ok(()), |jobs| fs::File::open(jobs)?.sync_all())
    }

    /// Measures the scratch folder and `/tmp`, and stops with a [`LimitExceeded`](crate::LimitExceeded) at the first limit
    /// that is exceeded. Files that vanish meanwhile are skipped.
    pub fn scan(&self, limits: &Limits) -> Result<DiskUsage> {
        let (root, mut scan) = (self.scratch(), DiskUsage::default());
        for entry in WalkDir::new(&root).min_depth(1).into_iter().flatten() {
            let path = entry.path().strip_prefix(&root)?;
            check_path_size(entry.depth(), path.as_os_str().len())?;
            let Ok(metadata) = fs::symlink_metadata(entry.path()) else { continue };
            scan.entries += 1;
            scan.bytes = scan.bytes.saturating_add(size_of_file(&metadata));
            limits.check(Limit::Files, scan.entries)?;
            limits.check(Limit::Disk, scan.bytes)?;
            if let (true, Some(path)) = (metadata.is_file(), path.to_str()) {
                let changed = (metadata.mtime(), metadata.mtime_nsec());
                let version = Version { size: metadata.len(), inode: metadata.ino(), changed };
                scan.files.insert(path.into(), version);
            }
        }
        let (root, mut entries) = (self.tmp(), scan.entries);
        for entry in WalkDir::new(&root).min_depth(1).into_iter().flatten() {
            check_path_size(entry.depth(), entry.path().strip_prefix(&root)?.as_os_str().len())?;
            let Ok(metadata) = fs::symlink_metadata(entry.path()) else { continue };
            entries += 1;
            scan.bytes = scan.bytes.saturating_add(size_of_file(&metadata));
            limits.check(Limit::Files, entries)?;
            limits.check(Limit::Disk, scan.bytes)?;
        }
        Ok(scan)
    }

    /// Keeps the log, the traces, and the files that differ from those `before` the job. Returns these files,
    /// and the size of all that is kept.
    pub fn keep_results(
        &self,
        before: &DiskUsage,
        after: DiskUsage,
    ) -> io::Result<(Vec<File>, u64)> {
        let (mut files, mut size) = (Vec::new(), after.entries * ENTRY_OVERHEAD);
        if after.entries == 0 {
            remove_tree(&self.scratch())?;
        }
        for (path, version) in after.files {
            if before.files.get(&path) == Some(&version) {
                fs::remove_file(self.scratch().join(path))?;
            } else {
                size += version.size;
                files.push(File { path, size: version.size });
            }
        }
        remove_tree(&self.given())?;
        self.sync()?;
        for trace in fs::read_dir(self.traces()).into_iter().flatten() {
            size += trace?.metadata()?.len() + ENTRY_OVERHEAD;
        }
        Ok((files, size + self.log().metadata()?.len()))
    }
}

/// Removes a folder if it exists. A job can nest folders too deeply for recursion or for
/// `PATH_MAX`, so each is moved up beside the root before it is emptied.
pub fn remove_tree(root: &Path) -> io::Result<()> {
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        let entries = match fs::read_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            entries => entries?,
        };
        for entry in entries {
            let entry = entry?;
            if !entry.file_type()?.is_dir() {
                fs::remove_file(entry.path())?;
                continue;
            }
            let beside = root.with_extension(format!("{:x}", rmpi_relay::random()));
            fs::rename(entry.path(), &beside)?;
            folders.push(beside);
        }
        fs::remove_dir(folder)?;
    }
    Ok(())
}
