//! Machine code on disk.
//!
//! Loading an entry runs it outside the sandbox, and a guest may be granted a folder that holds the
//! cache. So each entry has a seal, a hash of its key and contents, in an extended attribute, which
//! WASI has no call to set. An entry that a guest made, changed or renamed fails its seal.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use blake3::Hash;
use rustix::fs::{Mode, OFlags, XattrFlags};

const SEAL: &str = "user.rmpi-wasm.seal";
const SUFFIX: &str = ".rmpi-code";
/// How closely an entry's time follows its use.
const AGE_STEP: Duration = Duration::from_secs(3600);

/// A folder that keeps compiled programs between processes.
///
/// A cache that is damaged, or cannot be written, only costs the time to compile again. Its file
/// system must have extended attributes.
#[derive(Clone, Debug)]
pub struct CodeCache {
    folder: PathBuf,
    limit: u64,
}

impl CodeCache {
    /// A cache of at most 512 MiB in `folder`, which is made when it is first needed.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), limit: 512 << 20 }
    }

    /// `rmpi-wasm` in the user's cache folder, if the user has one.
    pub fn of_user() -> Option<Self> {
        dirs::cache_dir().map(|folder| Self::new(folder.join("rmpi-wasm")))
    }

    /// Sets the size in bytes past which the entries unused for longest are removed.
    #[must_use]
    pub fn limit(self, limit: u64) -> Self {
        Self { limit, ..self }
    }

    fn path(&self, key: &Hash) -> PathBuf {
        self.folder.join(format!("{key}{SUFFIX}"))
    }

    /// Returns exactly the bytes that this user passed to `put` with this key, or nothing.
    pub(crate) fn get(&self, key: &Hash) -> Option<Vec<u8>> {
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        let file = File::from(rustix::fs::open(self.path(key), flags, Mode::empty()).ok()?);
        let mut sealed = [0; blake3::OUT_LEN];
        rustix::fs::fgetxattr(&file, SEAL, &mut sealed).ok()?;
        let metadata = file.metadata().ok()?;
        if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.len() > self.limit {
            return None;
        }
        let mut code = vec![0; metadata.len() as usize];
        (&file).read_exact(&mut code).ok()?;
        if metadata.modified().ok()?.elapsed().is_ok_and(|age| age > AGE_STEP) {
            file.set_modified(SystemTime::now()).ok();
        }
        (seal(key, &code) == sealed).then_some(code)
    }

    pub(crate) fn put(&self, key: &Hash, code: &[u8]) -> io::Result<()> {
        let room = self.limit.checked_sub(code.len() as u64).ok_or(io::ErrorKind::FileTooLarge)?;
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        self.shrink_to(room)?;
        // With the suffix, what a killed process leaves behind is evicted in its turn.
        let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&self.folder)?;
        rustix::fs::fsetxattr(&file, SEAL, seal(key, code).as_bytes(), XattrFlags::empty())?;
        file.write_all(code)?;
        file.persist(self.path(key))?;
        Ok(())
    }

    fn shrink_to(&self, room: u64) -> io::Result<()> {
        let mut entries: Vec<_> = fs::read_dir(&self.folder)?
            .flatten()
            .filter(|entry| entry.file_name().as_encoded_bytes().ends_with(SUFFIX.as_bytes()))
            .filter_map(|entry| {
                let metadata = entry.metadata().ok()?;
                Some((metadata.modified().ok()?, metadata.len(), entry.path()))
            })
            .collect();
        entries.sort_unstable();
        let mut kept = 0u64;
        for (_, size, path) in entries.into_iter().rev() {
            kept = kept.saturating_add(size);
            if kept > room {
                // Another process may have been first.
                fs::remove_file(path).ok();
            }
        }
        Ok(())
    }
}

fn seal(key: &Hash, code: &[u8]) -> Hash {
    blake3::keyed_hash(key.as_bytes(), code)
}
