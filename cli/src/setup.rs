//! `rmpi-wasm setup`, which adds the files that `cargo install` does not bring.

use std::env::consts::{ARCH, OS};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Args;
use flate2::read::GzDecoder;

use crate::installed::{SHARE, installed_prefix};
use crate::report;

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Args)]
pub struct SetupOptions {
    /// The .tar.gz archive of this version, or the folder of a checkout
    #[arg(value_name = "ARCHIVE_OR_CHECKOUT")]
    source: PathBuf,
}

pub fn setup(SetupOptions { source }: &SetupOptions) -> Result<u8> {
    let prefix = installed_prefix()?.context(
        "this command is not installed as PREFIX/bin/rmpi-wasm\nIn a checkout, run: make",
    )?;
    if source.is_dir() {
        from_checkout(source, &prefix)?;
    } else {
        from_archive(source, &prefix)
            .with_context(|| format!("cannot install from {}", source.display()))?;
    }
    let share = prefix.join(SHARE);
    report(format_args!(
        "installed {}\nFor mpicc, mpiexec and their like, put {} on PATH.",
        share.display(),
        share.join("bin").display()
    ));
    Ok(0)
}

fn from_checkout(checkout: &Path, prefix: &Path) -> Result<()> {
    ensure!(
        checkout.join("package/install.sh").exists(),
        "{} is not a checkout of rmpi-wasm\nName a checkout, or an archive that is still packed.",
        checkout.display()
    );
    let prefix = OsString::from_iter(["PREFIX=".as_ref(), prefix.as_os_str()]);
    let made = Command::new("make").arg("install").arg(prefix).current_dir(checkout).status();
    let status = made.context("cannot run make")?;
    ensure!(status.success(), "`make install` in {} has failed", checkout.display());
    Ok(())
}

/// What is installed stays until the whole archive has been unpacked and found to fit.
fn from_archive(archive: &Path, prefix: &Path) -> Result<()> {
    let mut archive = tar::Archive::new(GzDecoder::new(File::open(archive)?));
    let cannot_write = || format!("cannot write in {}", prefix.display());
    let staging = tempfile::tempdir_in(prefix).with_context(cannot_write)?;
    archive.unpack(&staging).context("it cannot be unpacked as a .tar.gz file")?;

    // The one folder in an archive is named rmpi-wasm-VERSION-SYSTEM.
    let top = fs::read_dir(&staging)?.next().context("it is empty")??;
    let (name, unpacked) = (top.file_name().display().to_string(), top.path().join(SHARE));
    ensure!(unpacked.is_dir(), "it is not an archive of rmpi-wasm");
    let system = name.strip_prefix(&format!("rmpi-wasm-{VERSION}-"));
    let system =
        system.with_context(|| format!("it holds {name}, and this is version {VERSION}"))?;
    // All else is WebAssembly or text, and serves any system.
    if system != format!("{ARCH}-{OS}") && unpacked.join("clang").exists() {
        fs::remove_dir_all(unpacked.join("clang"))?;
        report(format_args!("the archive's clang is for {system}; `cc` will use the one on PATH"));
    }

    let share = prefix.join(SHARE);
    fs::create_dir_all(prefix.join("share")).with_context(cannot_write)?;
    match fs::rename(&share, staging.path().join("replaced")) {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        moved => moved.with_context(cannot_write)?,
    }
    fs::rename(unpacked, share).with_context(cannot_write)
}
