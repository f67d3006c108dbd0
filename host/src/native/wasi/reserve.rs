//! Keeps a job that was granted no folder from filling the disk through its private `/tmp`.

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::fstatvfs;
use wasmtime_wasi::p1::types::Errno;

/// Half of the bytes and of the inodes that a file system had free at first, which must stay free.
/// Asking the file system also counts what no walk would find, such as open files that have no name.
pub struct Reserve {
    folder: File,
    bytes: u64,
    inodes: u64,
}

fn free_bytes_and_inodes(folder: &File) -> io::Result<(u64, u64)> {
    let facts = fstatvfs(folder)?;
    Ok((facts.f_bavail.saturating_mul(facts.f_frsize), facts.f_favail))
}

impl Reserve {
    pub fn of(folder: &Path) -> io::Result<Self> {
        let folder = File::open(folder)?;
        let (bytes, inodes) = free_bytes_and_inodes(&folder)?;
        Ok(Self { folder, bytes: bytes / 2, inodes: inodes / 2 })
    }

    /// Fails unless so many more bytes, or one more name, leave the reserve free.
    pub fn admit(&self, more: u64) -> Result<(), Errno> {
        let (bytes, inodes) = free_bytes_and_inodes(&self.folder).map_err(|_| Errno::Io)?;
        let fits = bytes.saturating_sub(more) >= self.bytes && inodes >= self.inodes;
        fits.then_some(()).ok_or(Errno::Nospc)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_of_the_free_space_is_kept() {
        let reserve = Reserve::of(&std::env::temp_dir()).unwrap();
        assert_eq!(reserve.admit(reserve.bytes / 2), Ok(()));
        assert_eq!(reserve.admit(reserve.bytes / 2 * 3), Err(Errno::Nospc));
    }
}
