//! The database of a state folder, which the service and the operator's commands share.

mod allocations;
pub mod jobs;
mod tenants;

use std::fs::{self, DirBuilder, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, TransactionBehavior};

pub use tenants::{Tenant, TenantId};

use crate::result::is_disk_full;

const FILE: &str = "service.sqlite";
/// The size of a file that is deleted when the disk is full, so that jobs can still end and be
/// removed.
const RESERVE_BYTES: usize = 1 << 20;
/// For each connection. The kernel caches the rest.
const PAGE_CACHE_KIB: i32 = 256;

/// Entry N migrates the schema from version N to N + 1. A released entry never changes.
const MIGRATIONS: &[&str] = &[include_str!("schema-1.sql"), include_str!("schema-2.sql")];

/// The tenants and jobs of a service.
pub struct Store {
    writer: Mutex<Connection>,
    /// A connection of its own, so that reads never wait for a write to reach the disk.
    reader: Mutex<Connection>,
    reserve: PathBuf,
}

impl Store {
    /// Opens a state folder, which is made if it is missing.
    pub fn create(folder: &Path) -> Result<Self> {
        Self::connect(folder)
            .with_context(|| format!("cannot open the state in {}", folder.display()))
    }

    /// Opens one that exists.
    pub fn open(folder: &Path) -> Result<Self> {
        ensure!(
            folder.join(FILE).try_exists().unwrap_or(true),
            "{} holds no service's state: `rmpi-wasm tenant add` begins one",
            folder.display()
        );
        Self::create(folder)
    }

    fn connect(folder: &Path) -> Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let path = folder.canonicalize()?.join(FILE);
        // SQLite would let everybody read a new file. Closing an old one could drop its locks.
        OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path).ok();
        let connect = || {
            let connection = Connection::open(&path)?;
            connection.busy_timeout(Duration::from_secs(30))?;
            connection.pragma_update(None, "cache_size", -PAGE_CACHE_KIB)?;
            anyhow::Ok(connection)
        };
        let mut writer = connect()?;
        writer.execute_batch(
            "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
             PRAGMA foreign_keys = ON",
        )?;
        migrate(&mut writer)?;
        let reserve = path.with_file_name("reserve");
        Ok(Self { writer: writer.into(), reader: connect()?.into(), reserve })
    }

    /// Sets room aside on the disk, unless that has been done.
    pub(crate) fn keep_reserve(&self) -> Result<()> {
        if !self.reserve.metadata().is_ok_and(|it| it.len() == RESERVE_BYTES as u64) {
            let written = fs::write(&self.reserve, vec![1; RESERVE_BYTES]);
            written.inspect_err(|_| drop(fs::remove_file(&self.reserve)))?;
        }
        Ok(())
    }

    /// Makes a change that may use that room.
    fn with_reserve(&self, change: impl Fn() -> Result<()>) -> Result<()> {
        match change() {
            Err(error) if is_disk_full(&error) && fs::remove_file(&self.reserve).is_ok() => {
                change()
            }
            result => result,
        }
    }

    fn writer(&self) -> MutexGuard<'_, Connection> {
        self.writer.lock().unwrap()
    }

    fn reader(&self) -> MutexGuard<'_, Connection> {
        self.reader.lock().unwrap()
    }
}

fn migrate(connection: &mut Connection) -> Result<()> {
    let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let version: u32 = change.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let steps = MIGRATIONS.get(version as usize..).with_context(|| {
        let known = MIGRATIONS.len();
        format!("its schema has version {version}, and this release knows up to {known}: upgrade")
    })?;
    for (reached, step) in (version + 1..).zip(steps) {
        change.execute_batch(step)?;
        change.pragma_update(None, "user_version", reached)?;
    }
    Ok(change.commit()?)
}
