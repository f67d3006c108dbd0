//! Takes a snapshot of the granted folders, for a tab's in-memory file system.
//!
//! In the tab each file has its canonical path of this machine, so grants that overlap agree.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use rmpi_report::{Escaped, Size};
use serde::{Deserialize, Serialize};

use crate::{Error, Grant};

/// The capacity of the tab's file system. Each entry also counts `NAME_BYTES` against it.
pub const MAX_FILE_BYTES: u64 = 1 << 30;
const NAME_BYTES: u64 = 1024;

/// The twin of `Change` in `protocol.ts`. The path lacks its first slash.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub path: PathBuf,
    #[serde(flatten)]
    pub kind: Kind,
    #[serde(default, skip_serializing)]
    pub appended: bool,
}

#[derive(Serialize, Deserialize, PartialEq)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Kind {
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
    /// The contents of all files, concatenated in the order of `entries`.
    pub contents: Bytes,
    counted: u64,
}

/// What a path holds at some moment.
#[derive(PartialEq)]
pub enum Version {
    File(Bytes),
    Link(PathBuf),
    Folder,
    Absent,
}

impl Entry {
    /// Its path on this machine, and what it holds. A file takes its bytes off the front of
    /// `contents`, and gives `None` if they are too few.
    pub fn unpack(&self, contents: &mut Bytes) -> Option<(PathBuf, Version)> {
        let version = match &self.kind {
            Kind::File { size } if *size > contents.len() as u64 => return None,
            Kind::File { size } => Version::File(contents.split_to(*size as usize)),
            Kind::Link { target } => Version::Link(target.clone()),
            Kind::Folder => Version::Folder,
            Kind::Removed => Version::Absent,
        };
        Some((Path::new("/").join(&self.path), version))
    }
}

/// The granted folders, as they were when they were copied.
pub struct Folders {
    /// The outermost granted folders.
    pub roots: Vec<PathBuf>,
    pub copied: HashMap<PathBuf, Version>,
}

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
        let mut roots = Vec::from_iter(folders);
        roots.dedup_by(|inner, outer| inner.starts_with(outer));
        // Everything is listed before anything is read, so that too much is refused quickly.
        for root in &roots {
            files.counted += NAME_BYTES * root.ancestors().count() as u64;
            files.list(root).map_err(|cause| copy_error(root, cause))?;
        }
        let mut contents = Vec::new();
        for Entry { path, kind, .. } in &mut files.entries {
            if let Kind::File { size } = kind {
                let path = Path::new("/").join(path);
                let read =
                    File::open(&path).and_then(|it| it.take(*size).read_to_end(&mut contents));
                *size = read.map_err(|cause| copy_error(&path, cause))? as u64;
            }
        }
        files.contents = contents.into();
        let mut contents = files.contents.clone();
        let copied = files.entries.iter().filter_map(|entry| entry.unpack(&mut contents)).collect();
        Ok((Self { roots, copied }, files))
    }
}

impl Files {
    fn list(&mut self, root: &Path) -> io::Result<()> {
        let mut pending = vec![root.to_owned()];
        while let Some(path) = pending.pop() {
            let metadata = fs::symlink_metadata(&path)?;
            // WASI has no name for what is not UTF-8, and a tab no use for a device or a pipe.
            let kind = if path.to_str().is_none() {
                continue;
            } else if metadata.is_dir() {
                for entry in fs::read_dir(&path)? {
                    pending.push(entry?.path());
                }
                Kind::Folder
            } else if metadata.is_symlink() {
                Kind::Link { target: fs::read_link(&path)?.to_string_lossy().into_owned().into() }
            } else if metadata.is_file() {
                Kind::File { size: metadata.len() }
            } else {
                continue;
            };
            self.counted += NAME_BYTES + if metadata.is_dir() { 0 } else { metadata.len() };
            if self.counted > MAX_FILE_BYTES {
                let limit = Size(MAX_FILE_BYTES);
                return Err(io::Error::other(format!("a tab's files may hold {limit} in all")));
            }
            self.entries.push(Entry { path: in_the_tab(&path), kind, appended: false });
        }
        Ok(())
    }
}

/// For the notice of a refused path. No guest gets to see them.
pub fn names_in(folder: &str) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

fn in_the_tab(canonical: &Path) -> PathBuf {
    canonical.components().skip(1).collect()
}

fn copy_error(path: &Path, cause: io::Error) -> Error {
    let advice = "Grant a folder that holds only what the job needs.";
    let path = Escaped(&path.to_string_lossy()).to_string();
    Error::Browser(format!("cannot copy {path} into the browser: {cause}\n{advice}"))
}
