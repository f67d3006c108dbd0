//! Folders that a job may use, and the names under which its ranks find them.

use std::path::{Component, Path, PathBuf};
use std::{env, fs, io};

/// A folder that all ranks may read and write, with everything below it. Neither `..` nor a
/// symbolic link leads out of it.
#[derive(Clone, Debug)]
pub struct Grant {
    pub(crate) host: PathBuf,
    guest: Option<String>,
}

/// A host folder under one of its names in the guest, which WASI calls a preopen.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mount {
    pub guest: String,
    pub host: PathBuf,
}

impl Grant {
    /// Grants a folder under the paths that this process has for it, both absolute and relative to
    /// the working directory.
    pub fn new(host: impl Into<PathBuf>) -> Self {
        Self { host: host.into(), guest: None }
    }

    /// Grants the folder under this path alone. With `"."`, relative paths lead into it.
    #[must_use]
    pub fn named(self, guest: impl Into<String>) -> Self {
        Self { guest: Some(guest.into()), ..self }
    }

    /// A guest's C library has no working directory of the host's: it picks a mount by comparing
    /// text. So each usual spelling of the folder needs a mount.
    pub(crate) fn mounts(&self) -> io::Result<Vec<Mount>> {
        let folder = self.host.canonicalize()?;
        let mount = |guest: &Path, host: &Path| Mount { guest: spelling(guest), host: host.into() };
        if let Some(guest) = &self.guest {
            return Ok(vec![mount(guest.as_ref(), &folder)]);
        }
        let mut mounts = Vec::new();
        if folder.parent().is_some() {
            mounts.extend([mount(&self.host, &folder), mount(&folder, &folder)]);
        } else {
            // To the guest "/" and "." are one name, which goes to the working directory.
            let tops = fs::read_dir(&folder)?.flatten().map(|entry| entry.path());
            mounts
                .extend(tops.filter(|top| fs::read_dir(top).is_ok()).map(|top| mount(&top, &top)));
        }
        if let Ok(here) = env::current_dir() {
            let above = here.ancestors().take_while(|above| above.starts_with(&folder));
            for host in above.chain([folder.as_path()]) {
                mounts.extend(
                    pathdiff::diff_paths(host, &here).map(|relative| mount(&relative, host)),
                );
            }
        }
        mounts.sort_unstable();
        mounts.dedup();
        Ok(mounts)
    }
}

/// The path without `./` and trailing slashes, which would spoil the guest's comparison.
fn spelling(path: &Path) -> String {
    let plain: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
    if plain.as_os_str().is_empty() { ".".into() } else { plain.to_string_lossy().into_owned() }
}
