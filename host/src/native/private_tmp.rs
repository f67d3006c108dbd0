//! The folder that the LP64 ranks of one node have as `/tmp`.

use std::ffi::{CStr, CString};
use std::fs::{self, Permissions};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustix::fs::{AtFlags, CWD, Dir, Mode, OFlags, openat, renameat, unlinkat};
use rustix::io::Result;

/// It is made when it is first asked for, and removed with all that it holds when this is dropped.
pub struct PrivateTmp<'a> {
    /// The folder in which it is made.
    pub parent: &'a Path,
    path: OnceLock<Option<PathBuf>>,
}

impl<'a> PrivateTmp<'a> {
    pub fn new(parent: &'a Path) -> Self {
        Self { parent, path: OnceLock::new() }
    }

    /// `None` if it cannot be made. A job that needs no `/tmp` should still run on such a machine.
    pub fn path(&self) -> Option<&Path> {
        let make = || {
            let mut builder = tempfile::Builder::new();
            builder.prefix("rmpi-wasm-tmp-").permissions(Permissions::from_mode(0o700));
            Some(builder.tempdir_in(self.parent).ok()?.keep())
        };
        self.path.get_or_init(make).as_deref()
    }
}

impl Drop for PrivateTmp<'_> {
    fn drop(&mut self) {
        let Some(Some(path)) = self.path.get() else { return };
        // A call that was under way when the ranks were stopped may add a name behind the first pass.
        for _ in 0..3 {
            if fs::remove_dir(path).is_ok() {
                return;
            }
            empty(path).ok();
        }
        fs::remove_dir(path).ok();
    }
}

fn open_folder(parent: impl AsFd, name: impl rustix::path::Arg) -> Result<OwnedFd> {
    openat(parent, name, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
}

/// Removes what it can, and follows no link. A rank can nest folders too deeply for recursion, so
/// each is moved to the top before it is emptied.
fn empty(path: &Path) -> Result<()> {
    let top = open_folder(CWD, path)?;
    let mut folders = remove_files(&top)?;
    while let Some(name) = folders.pop() {
        let Ok(folder) = open_folder(&top, &name) else { continue };
        for inner in remove_files(&folder).unwrap_or_default() {
            let moved =
                CString::new(format!("{:x}", rmpi_relay::random())).expect("it has only digits");
            folders.extend(renameat(&folder, &inner, &top, &moved).map(|()| moved));
        }
        unlinkat(&top, &name, AtFlags::REMOVEDIR).ok();
    }
    Ok(())
}

/// Returns the names that are left.
fn remove_files(folder: &OwnedFd) -> Result<Vec<CString>> {
    let stays = |name: &CStr| {
        name != c"." && name != c".." && unlinkat(folder, name, AtFlags::empty()).is_err()
    };
    let entries = Dir::read_from(folder)?.flatten();
    Ok(entries.filter(|it| stays(it.file_name())).map(|it| it.file_name().into()).collect())
}

#[cfg(test)]
mod tests {
    use rustix::fs::{mkdirat, symlinkat};

    use super::*;

    #[test]
    fn a_deep_tree_is_removed_and_no_link_followed() {
        let (parent, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        fs::write(outside.path().join("kept"), "").unwrap();
        let tmp = PrivateTmp::new(parent.path());
        assert_eq!(tmp.path().unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o700);
        let mut folder = open_folder(CWD, tmp.path().unwrap()).unwrap();
        // Its path is then longer than `PATH_MAX`.
        for _ in 0..500 {
            symlinkat(outside.path(), &folder, "link").unwrap();
            mkdirat(&folder, "one level down", Mode::RWXU).unwrap();
            folder = open_folder(&folder, "one level down").unwrap();
        }
        drop(tmp);
        assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 0);
        assert!(outside.path().join("kept").exists());
    }
}
