//! A job as a client sends it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::unversioned::multipart::{Form, Part};
use walkdir::WalkDir;

use crate::protocol::check_path;
use crate::{Account, Limit, Spec};

/// A spec with its modules and its input.
#[derive(Default)]
pub struct Submission {
    /// How to run it.
    pub spec: Spec,
    /// The names and bytes of the program, and of those that it may spawn.
    pub modules: Vec<(String, Vec<u8>)>,
    /// Rank 0's standard input, unless that is sent as the job runs.
    pub stdin: Option<Vec<u8>>,
    /// By their paths in the job's folder. `None` is a folder.
    files: Vec<(String, Option<Source>)>,
}

/// An input file. It is opened only when it is sent, since a job may have thousands.
struct Source {
    path: PathBuf,
    size: u64,
}

struct Unopened(PathBuf, Option<File>);

impl Read for Unopened {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.1.take().map_or_else(|| File::open(&self.0), Ok)?;
        let count = file.read(buffer)?;
        self.1 = (count > 0).then_some(file);
        Ok(count)
    }
}

impl Submission {
    /// Adds a file, or a folder with all below it, under a path in the job's folder. An empty `name`
    /// is that folder itself. Symbolic links inside a folder are followed to files only.
    pub fn add_input(&mut self, path: &Path, name: &Path) -> Result<()> {
        let mut add = || {
            for entry in WalkDir::new(path).sort_by_file_name() {
                let entry = entry?;
                let inside: PathBuf = name.iter().chain(entry.path().strip_prefix(path)?).collect();
                let inside = inside.to_str().with_context(|| format!("{inside:?} is not UTF-8"))?;
                let metadata = fs::metadata(entry.path());
                let metadata = metadata.with_context(|| entry.path().display().to_string())?;
                if metadata.is_dir() && inside.is_empty() {
                    continue;
                }
                check_path(inside)?;
                if metadata.is_dir() && (entry.depth() == 0 || !entry.path_is_symlink()) {
                    self.files.push((format!("{inside}/"), None));
                    continue;
                }
                ensure!(
                    metadata.is_file(),
                    "{:?} is neither a file nor a plain folder",
                    entry.path()
                );
                File::open(entry.path()).with_context(|| entry.path().display().to_string())?;
                let source = Source { path: entry.path().into(), size: metadata.len() };
                self.files.push((inside.into(), Some(source)));
            }
            Ok(())
        };
        add().with_context(|| format!("cannot send {}", path.display()))
    }

    pub(super) fn check(
        &self,
        Account { limits, stored, has_cluster, .. }: &Account,
    ) -> Result<()> {
        let modules: u64 = self.modules.iter().map(|(_, bytes)| bytes.len() as u64).sum();
        let sizes = self.files.iter().flat_map(|(_, source)| source).map(|source| source.size);
        let files = sizes.sum::<u64>() + self.stdin.as_ref().map_or(0, Vec::len) as u64;
        self.spec.check(limits, *has_cluster)?;
        limits.check(Limit::Module, modules)?;
        limits.check(Limit::Disk, files)?;
        limits.check(Limit::Files, self.files.len() as u64)?;
        Ok(limits.check(Limit::Storage, stored + modules + files)?)
    }

    pub(super) fn form<'a>(&'a self, spec: &'a str) -> Form<'a> {
        let named = |part: Part<'a>, name: &str| {
            part.file_name(&utf8_percent_encode(name, NON_ALPHANUMERIC).to_string())
        };
        let modules =
            self.modules.iter().map(|(name, bytes)| ("module", named(Part::bytes(bytes), name)));
        let files = self.files.iter().map(|(name, source)| {
            let read = |source: &Source| Part::owned_reader(Unopened(source.path.clone(), None));
            ("file", named(source.as_ref().map_or_else(|| Part::bytes(&[]), read), name))
        });
        let stdin = self.stdin.iter().map(|bytes| ("stdin", Part::bytes(bytes)));
        let parts = modules.chain(files).chain(stdin);
        parts.fold(Form::new().text("spec", spec), |form, (name, part)| form.part(name, part))
    }
}
