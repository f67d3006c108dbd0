//! Writes what a tab's job has changed back to the granted folders.
//!
//! Other processes may have changed the folders since the snapshot, so this is a three-way merge.
//! What the job has only appended goes to the end of the file as it is now. For any other path that
//! both sides have changed, both versions are kept.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::thread;
use std::time::Duration;

use bytes::Bytes;
use rmpi_report::Escaped;
use rustix::fs::{Access, access};

use super::folders::{Entry, Folders, Version};

/// How long, in all, it waits for other jobs that write to the same folders. A lock that is held
/// for longer is taken to be some other program's.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
const LOCK_RETRY: Duration = Duration::from_millis(2);
/// The most failures that the error lists.
const MAX_LISTED: usize = 10;
/// How much of a name stays before `.conflict-`, so that the whole is never too long for a name.
const MAX_NAME_BYTES: usize = 200;

/// What a tab ends with: the things made, each folder before its contents, then those removed.
pub struct Changes {
    pub entries: Vec<Entry>,
    pub contents: Bytes,
}

struct Change {
    path: PathBuf,
    ours: Version,
    is_appended: bool,
}

struct Writer<'a> {
    folders: &'a Folders,
    /// Folders that were created under another name, because theirs had been taken.
    renamed: HashMap<PathBuf, PathBuf>,
    lock_time_left: Duration,
    failures: Vec<String>,
}

/// Writes as much as it can. After any failure nothing is removed, since a removed file may be the
/// only copy of a renamed one.
pub fn write_back(folders: &Folders, Changes { entries, mut contents }: Changes) -> io::Result<()> {
    let changes = entries.iter().map(|entry| {
        let (path, ours) = entry.unpack(&mut contents).ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(Change { path, ours, is_appended: entry.appended })
    });
    let changes = changes.collect::<io::Result<Vec<_>>>()?;
    let (removed, made): (Vec<_>, Vec<_>) =
        changes.iter().partition(|change| change.ours == Version::Absent);
    let leaves: HashSet<&Path> =
        made.iter().filter(|it| it.ours != Version::Folder).map(|it| &*it.path).collect();
    let (in_the_way, gone): (Vec<_>, Vec<_>) = removed
        .into_iter()
        .partition(|change| change.path.ancestors().any(|above| leaves.contains(above)));

    let mut writer = Writer {
        folders,
        renamed: HashMap::new(),
        lock_time_left: LOCK_TIMEOUT,
        failures: Vec::new(),
    };
    in_the_way.into_iter().chain(made).for_each(|change| writer.attempt(change));
    if writer.failures.is_empty() {
        gone.into_iter().for_each(|change| writer.attempt(change));
    }
    let mut failures = writer.failures;
    if failures.len() > MAX_LISTED {
        let rest = failures.split_off(MAX_LISTED).len();
        failures.push(format!("and {rest} more"));
    }
    if failures.is_empty() { Ok(()) } else { Err(io::Error::other(failures.join("\n"))) }
}

impl Writer<'_> {
    fn attempt(&mut self, change: &Change) {
        if let Err(cause) = self.apply(change) {
            self.failures.push(format!("{}: {cause}", shown(&change.path)));
        }
    }

    fn apply(&mut self, Change { path, ours, is_appended }: &Change) -> io::Result<()> {
        let copied = self.folders.copied.get(path).unwrap_or(&Version::Absent);
        let (root, mut names) = self.within_a_grant(path)?;
        let name = names.pop().expect("it lies below the top");
        let folder = match path.parent() {
            // Whatever has taken the folder's place does not hold what the job removed.
            Some(folder) if *ours == Version::Absent && !is_real_folder(folder) => return Ok(()),
            _ => self.make_folders(root, &names)?,
        };
        let (place, _lock) = (folder.join(name), self.lock(&folder));
        let now = fs::symlink_metadata(&place).ok();

        if let (Version::File(bytes), true) = (ours, is_appended) {
            let before = if let Version::File(before) = copied { before.len() } else { 0 };
            let can_append = now.as_ref().map_or(before == 0, fs::Metadata::is_file);
            if let Some(tail) = bytes.get(before..).filter(|_| can_append) {
                return append(&place, tail);
            }
        }
        if now.is_none() {
            return create(&place, ours);
        }
        if holds(&place, ours)? {
            return Ok(());
        }
        if holds(&place, copied)? && !is_filled_folder(&place) {
            return replace(&place, ours);
        }
        match ours {
            Version::Absent => Err(io::Error::other("it changed while the job ran, so it is kept")),
            _ => self.keep_both(&place, ours).map(drop),
        }
    }

    /// The granted folder that holds `path`, and the names that lead from there to it.
    fn within_a_grant(&self, path: &Path) -> io::Result<(PathBuf, Vec<OsString>)> {
        let split = |root: &PathBuf| {
            let names = path.strip_prefix(root).ok()?.components().map(|part| match part {
                Component::Normal(name) => Some(name.to_owned()),
                _ => None,
            });
            let names = names.collect::<Option<Vec<_>>>().filter(|names| !names.is_empty())?;
            is_real_folder(root).then(|| (root.clone(), names))
        };
        let found = self.folders.roots.iter().find_map(split);
        found.ok_or_else(|| io::Error::other("it lies in no granted folder that is still there"))
    }

    /// Follows no link on the way, since one could lead out of the grant.
    fn make_folders(&mut self, mut folder: PathBuf, names: &[OsString]) -> io::Result<PathBuf> {
        for name in names {
            folder.push(name);
            if let Some(renamed) = self.renamed.get(&folder) {
                folder.clone_from(renamed);
            } else if let Err(error) = fs::create_dir(&folder)
                && !fs::symlink_metadata(&folder).map_err(|_| error)?.is_dir()
            {
                folder = self.keep_both(&folder, &Version::Folder)?;
            }
        }
        Ok(folder)
    }

    /// Locks a folder, so that another job cannot change a file between our comparison and our
    /// write.
    fn lock(&mut self, folder: &Path) -> Option<File> {
        let folder = File::open(folder).ok()?;
        while let Err(TryLockError::WouldBlock) = folder.try_lock() {
            self.lock_time_left = self.lock_time_left.checked_sub(LOCK_RETRY)?;
            thread::sleep(LOCK_RETRY);
        }
        Some(folder)
    }

    /// Puts the job's version beside the one at `place`, and returns its path.
    fn keep_both(&mut self, place: &Path, ours: &Version) -> io::Result<PathBuf> {
        let name = place.file_name().unwrap_or_default().to_string_lossy();
        let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
        let number = getrandom::u32().map_err(|error| io::Error::other(error.to_string()))?;
        let beside = place.with_file_name(format!("{name}.conflict-{number:08x}"));
        create(&beside, ours)?;
        self.failures.push(format!(
            "{} changed while the job ran, so the job's version is in {}",
            shown(place),
            shown(&beside)
        ));
        if *ours == Version::Folder {
            self.renamed.insert(place.into(), beside.clone());
        }
        Ok(beside)
    }
}

fn shown(path: &Path) -> String {
    Escaped(&path.to_string_lossy()).to_string()
}

/// Whether it is a folder, and no link lies on the way to it.
fn is_real_folder(path: &Path) -> bool {
    path.is_dir() && path.canonicalize().is_ok_and(|real| real == path)
}

fn is_filled_folder(path: &Path) -> bool {
    !path.is_symlink() && fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some())
}

/// Whether `place` holds that version now.
fn holds(place: &Path, version: &Version) -> io::Result<bool> {
    let now = fs::symlink_metadata(place)?;
    Ok(match version {
        Version::File(bytes) => {
            now.is_file() && now.len() == bytes.len() as u64 && fs::read(place)? == *bytes
        }
        Version::Link(target) => now.is_symlink() && fs::read_link(place)? == *target,
        Version::Folder => now.is_dir(),
        Version::Absent => false,
    })
}

fn append(place: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut options = File::options();
    options.append(true).create(true).custom_flags(libc::O_NOFOLLOW).open(place)?.write_all(bytes)
}

fn create(place: &Path, version: &Version) -> io::Result<()> {
    match version {
        Version::File(bytes) => write_atomically(place, bytes, None),
        Version::Link(target) => symlink(target, place),
        Version::Folder => fs::create_dir(place),
        Version::Absent => Ok(()),
    }
}

fn replace(place: &Path, version: &Version) -> io::Result<()> {
    let old = fs::symlink_metadata(place)?;
    match version {
        Version::File(bytes) if old.is_file() => {
            access(place, Access::WRITE_OK)?;
            return write_atomically(place, bytes, Some(old.permissions()));
        }
        _ if old.is_dir() => fs::remove_dir(place)?,
        _ => fs::remove_file(place)?,
    }
    create(place, version)
}

/// Replaces a file atomically, by a rename.
fn write_atomically(
    place: &Path,
    bytes: &[u8],
    permissions: Option<Permissions>,
) -> io::Result<()> {
    let folder = place.parent().expect("it lies in a granted folder");
    let mut new =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    permissions.into_iter().try_for_each(|it| new.as_file().set_permissions(it))?;
    new.write_all(bytes)?;
    Ok(new.persist(place).map(drop)?)
}
