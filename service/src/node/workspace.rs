//! A job's folder on a node's machine, which goes when the job does.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::folder::{Folder, StateFolder, make_private, remove_tree};
use crate::store::jobs::new_id;

pub struct Workspace {
    pub root: StateFolder,
    pub folder: Folder,
    /// Tells the folder from those that killed nodes have left.
    _lock: File,
}

impl Workspace {
    /// `above` may be open to all users, as `/tmp` is.
    pub fn create(above: PathBuf) -> Result<Self> {
        let user = rustix::process::geteuid().as_raw();
        let root = std::path::absolute(above)?.join(format!("rmpi-wasm-node-{user}"));
        Self::create_in(StateFolder(root.clone()), user)
            .with_context(|| format!("cannot keep the job in {}", root.display()))
    }

    fn create_in(root: StateFolder, user: u32) -> Result<Self> {
        make_private(&root.0)?;
        let found = root.0.symlink_metadata()?;
        let is_private = found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0;
        ensure!(is_private, "it is not this user's alone");
        make_private(&root.jobs())?;
        // Held until the new folder is locked, or another node would take it for a leftover.
        let all = File::open(root.jobs())?;
        all.lock()?;
        for entry in fs::read_dir(root.jobs())? {
            let path = entry?.path();
            if File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok()) {
                remove_tree(&path).ok();
            }
        }
        let folder = root.job(&new_id());
        folder.create()?;
        let lock = File::open(&folder.0)?;
        lock.lock()?;
        Ok(Self { root, folder, _lock: lock })
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // If this fails, the next node on this machine removes the folder.
        remove_tree(&self.folder.0).ok();
    }
}
