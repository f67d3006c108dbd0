//! Opens the folders that [`Preopens`] lists, once for all ranks of an application context.

use std::path::{Path, PathBuf};
use std::{env, io};

use rmpi_engine::DataModel;
use rmpi_node::{Mount, Preopens, Source};
use wasmtime_wasi::filesystem::WasiFilesystemCtx;
use wasmtime_wasi::p1::types::Errno;
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

use super::reserve::Reserve;
use crate::native::private_tmp::PrivateTmp;
use crate::{Error, Grant};

/// The descriptor of the first folder, after the three standard streams.
pub const FIRST_FOLDER: i32 = 3;

pub struct Folders {
    opened: WasiFilesystemCtx,
    pub preopens: Preopens,
    /// Where each preopen but the placeholder is on this machine.
    pub host_paths: Vec<PathBuf>,
    /// Only if the private `/tmp` is all that there is. Who grants a folder lets the job fill its disk.
    reserve: Option<Reserve>,
}

impl Folders {
    pub fn open(grants: &[Grant], data_model: DataModel, tmp: &PrivateTmp) -> Result<Self, Error> {
        let refused = |path: &Path, cause| Error::BadGrant { path: path.into(), cause };
        let mut mounts = Vec::new();
        for grant in grants {
            let own = grant.mounts().map_err(|cause| refused(&grant.host, cause))?;
            mounts.extend(own.into_iter().map(|mount| (mount, &*grant.host)));
        }
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let named =
            mounts.iter().map(|(it, _)| Mount { name: it.guest.clone(), real: text(&it.host) });
        let here = env::current_dir().ok().as_deref().map(text);
        let preopens =
            Preopens::new(data_model, named.collect(), here.as_deref(), || tmp.path().map(text));

        let (mut builder, mut host_paths) = (WasiCtxBuilder::new(), Vec::<PathBuf>::new());
        builder.allow_blocking_current_thread(true);
        for (name, source) in preopens.list() {
            let (path, given) = match source {
                Source::Granted(index) => (&*mounts[index].0.host, mounts[index].1),
                Source::PrivateTmp => (tmp.path().expect("it has been made"), tmp.parent),
                // It is deleted at once, and thus empty for good. Where none can be made, only the
                // notice of a refused path is lost.
                Source::Placeholder => {
                    if let Ok(empty) = tempfile::tempdir_in(tmp.parent) {
                        builder.preopened_dir(&empty, name, FsPerms::ReadOnly).ok();
                    }
                    continue;
                }
            };
            let opened = builder.preopened_dir(path, name, FsPerms::ReadWrite);
            opened.map_err(|error| refused(given, io::Error::other(error)))?;
            host_paths.push(path.into());
        }
        let sealed_tmp = host_paths.first().filter(|_| grants.is_empty());
        let reserve = sealed_tmp.map(|path| Reserve::of(path)).transpose();
        let reserve = reserve.map_err(|cause| refused(tmp.parent, cause))?;
        Ok(Self { opened: builder.build().filesystem().clone(), preopens, host_paths, reserve })
    }

    /// Whether a rank may add so many bytes to a file, or with 0 make a name.
    pub fn admit(&self, bytes: u64) -> Result<(), Errno> {
        self.reserve.as_ref().map_or(Ok(()), |reserve| reserve.admit(bytes))
    }

    pub fn for_a_rank(&self) -> WasiFilesystemCtx {
        self.opened.clone()
    }
}
