//! Copies the granted folders for a tab, and writes back what its job changed.
//!
//! In the tab each file has its canonical path of this machine, so grants that overlap agree.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use rmpi_common::{Inert, Size};
use rustix::fs::{Access, access};
use serde::{Deserialize, Serialize};

use crate::{Error, Grant};

/// The limit of the tab's file system, against which each name counts too.
pub const MOST_FILE_BYTES: u64 = 1 << 30;
const NAME_BYTES: u64 = 1024;

/// The twin of `Change` in `protocol.ts`. The path lacks its first slash.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    path: PathBuf,
    #[serde(flatten)]
    kind: Kind,
}

#[derive(Serialize, Deserialize, PartialEq)]
#[serde(tag = "kind", rename_all = "camelCase")]
enum Kind {
    File { size: u64 },
    Link { target: PathBuf },
    Folder,
    Removed,
}

#[derive(Serialize)]
pub struct Mount {
    name: String,
    path: PathBuf,
}

/// What a tab starts with.
#[derive(Default)]
pub struct Files {
    pub mounts: Vec<Mount>,
    pub entries: Vec<Entry>,
    /// Those of the files, one after another.
    pub contents: Vec<u8>,
    counted: u64,
}

/// What it ends with: the things made, each folder before its contents, then those removed.
pub struct Changes {
    pub entries: Vec<Entry>,
    pub contents: Bytes,
}

/// The granted folders, but for those inside another.
pub struct Folders(Vec<PathBuf>);

impl Folders {
    pub fn read(grants: &[Grant]) -> Result<(Self, Files), Error> {
        let (mut files, mut folders) = (Files::default(), BTreeSet::new());
        for grant in grants {
            let refused = |cause| Error::BadGrant { path: grant.host.clone(), cause };
            for mount in grant.mounts().map_err(refused)? {
                fs::read_dir(&mount.host).map_err(refused)?;
                let path = mount.host.canonicalize().map_err(refused)?;
                path.to_str().ok_or_else(|| refused(io::Error::other("its path is not UTF-8")))?;
                files.mounts.push(Mount { name: mount.guest, path: in_the_tab(&path) });
                folders.insert(path);
            }
        }
        let mut tops = Vec::from_iter(folders);
        tops.dedup_by(|inner, outer| inner.starts_with(outer));
        // Everything is listed before anything is read, so that too much is refused quickly.
        for top in &tops {
            files.counted += NAME_BYTES * top.ancestors().count() as u64;
            files.list(top).map_err(|cause| uncopied(top, cause))?;
        }
        for Entry { path, kind } in &mut files.entries {
            if let Kind::File { size } = kind {
                let path = Path::new("/").join(path);
                let read = File::open(&path)
                    .and_then(|it| it.take(*size).read_to_end(&mut files.contents));
                *size = read.map_err(|cause| uncopied(&path, cause))? as u64;
            }
        }
        Ok((Self(tops), files))
    }

    /// Writes as much as it can. After an error nothing is removed, since it may be the only copy.
    pub fn write_back(&self, changes: &Changes) -> io::Result<()> {
        let (removed, made): (Vec<_>, Vec<_>) =
            changes.entries.iter().partition(|entry| entry.kind == Kind::Removed);
        let leaves: HashSet<&Path> =
            made.iter().filter(|it| it.kind != Kind::Folder).map(|it| &*it.path).collect();
        let (in_the_way, gone): (Vec<_>, Vec<_>) = removed
            .into_iter()
            .partition(|it| it.path.ancestors().any(|above| leaves.contains(above)));

        let mut contents = &changes.contents[..];
        let mut apply = |entry: &Entry| {
            let path = Path::new("/").join(&entry.path);
            self.apply(&path, &entry.kind, &mut contents).map_err(|cause| {
                io::Error::other(format!("{}: {cause}", Inert(&path.to_string_lossy())))
            })
        };
        let results: Vec<_> = in_the_way.into_iter().chain(made).map(&mut apply).collect();
        results.into_iter().collect::<io::Result<()>>()?;
        gone.into_iter().try_for_each(apply)
    }

    fn apply(&self, path: &Path, kind: &Kind, contents: &mut &[u8]) -> io::Result<()> {
        let size = if let Kind::File { size } = kind { *size as usize } else { 0 };
        let bytes = contents.split_off(..size).ok_or(io::ErrorKind::UnexpectedEof)?;
        // No link may lie on the way, or it could lead out of the grant.
        let folder = path.parent().filter(|_| path.file_name().is_some()).unwrap_or(path);
        if !self.0.iter().any(|top| folder.starts_with(top)) || folder.canonicalize()? != folder {
            return Err(io::Error::other("it lies outside the granted folders"));
        }
        let old = fs::symlink_metadata(path).ok();
        match (&old, kind) {
            (Some(old), Kind::Folder) if old.is_dir() => return Ok(()),
            (Some(old), _) if old.is_dir() => fs::remove_dir(path)?,
            (None, _) | (_, Kind::File { .. }) => {}
            (Some(_), _) => fs::remove_file(path)?,
        }
        match kind {
            Kind::File { .. } => {
                let kept = old.filter(fs::Metadata::is_file).map(|old| old.permissions());
                replace(folder, path, bytes, kept)
            }
            Kind::Link { target } => symlink(target, path),
            Kind::Folder => fs::create_dir(path),
            Kind::Removed => Ok(()),
        }
    }
}

impl Files {
    fn list(&mut self, top: &Path) -> io::Result<()> {
        let mut ahead = vec![top.to_owned()];
        while let Some(path) = ahead.pop() {
            let facts = fs::symlink_metadata(&path)?;
            // WASI has no name for what is not UTF-8, and a tab no use for a device or a pipe.
            let kind = if path.to_str().is_none() {
                continue;
            } else if facts.is_dir() {
                for entry in fs::read_dir(&path)? {
                    ahead.push(entry?.path());
                }
                Kind::Folder
            } else if facts.is_symlink() {
                Kind::Link { target: fs::read_link(&path)?.to_string_lossy().into_owned().into() }
            } else if facts.is_file() {
                Kind::File { size: facts.len() }
            } else {
                continue;
            };
            self.counted += NAME_BYTES + if facts.is_dir() { 0 } else { facts.len() };
            if self.counted > MOST_FILE_BYTES {
                let limit = Size(MOST_FILE_BYTES);
                return Err(io::Error::other(format!("a tab's files may hold {limit} in all")));
            }
            self.entries.push(Entry { path: in_the_tab(&path), kind });
        }
        Ok(())
    }
}

/// For the notice of a refused path. No guest gets to see them.
pub fn names_in_the_root() -> Vec<String> {
    let entries = fs::read_dir("/").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

fn in_the_tab(canonical: &Path) -> PathBuf {
    canonical.components().skip(1).collect()
}

fn uncopied(path: &Path, cause: io::Error) -> Error {
    let advice = "Grant a folder that holds only what the job needs.";
    let path = Inert(&path.to_string_lossy()).to_string();
    Error::Browser(format!("cannot copy {path} into the browser: {cause}\n{advice}"))
}

/// The old contents stay until the new ones are whole.
fn replace(folder: &Path, path: &Path, bytes: &[u8], old: Option<Permissions>) -> io::Result<()> {
    let mut new =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    if let Some(permissions) = old {
        access(path, Access::WRITE_OK)?;
        new.as_file().set_permissions(permissions)?;
    }
    new.write_all(bytes)?;
    Ok(new.persist(path).map(drop)?)
}
