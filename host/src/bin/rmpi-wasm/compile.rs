//! `rmpi-wasm cc` and `rmpi-wasm c++`: clang, with our defaults before the user's arguments.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::Deserialize;

use crate::installed::{missing, share};

/// The sysroot's objects come from this version, and older linkers cannot read them.
const CLANG_VERSION: u32 = 22;

#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct Compile {
    /// Use this wasi-sdk's clang and libraries; must come first
    #[arg(long, value_name = "FOLDER", env = "WASI_SDK_PATH")]
    wasi_sdk: Option<OsString>,

    /// Arguments for clang
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<OsString>,
}

#[derive(PartialEq)]
pub enum Language {
    C,
    Cxx,
}

/// The defaults that name no path, as `compiler-flags.json` has them.
#[derive(Deserialize)]
struct Flags {
    compile: Vec<String>,
    link: Vec<String>,
    libraries: Vec<String>,
}

impl Compile {
    /// Replaces this process with the compiler, so it returns only an error.
    pub fn exec(self, language: Language) -> Result<u8> {
        let flags: Flags = serde_json::from_str(include_str!("../../../compiler-flags.json"))?;
        let share = share(&["include/mpi.h", "lib/libmpi.a"])?;
        let mut clang = match self.wasi_sdk.filter(|folder| !folder.is_empty()) {
            Some(folder) => sdk_clang(folder.as_ref())?,
            None => system_clang(&share.join("sysroot"))?,
        };
        if language == Language::Cxx {
            clang.arg("--driver-mode=g++");
        }
        clang.args(flags.compile).arg("-isystem").arg(share.join("include"));

        // Clang takes linker flags for inputs, and would answer a bare `-v` by linking nothing.
        let has_input =
            self.args.iter().any(|arg| arg == "-" || !arg.as_encoded_bytes().starts_with(b"-"));
        let if_linking = |clang: &mut Command, flags: Vec<OsString>| {
            if has_input {
                clang
                    .arg("--start-no-unused-arguments")
                    .args(flags)
                    .arg("--end-no-unused-arguments");
            }
        };
        let search = ["-L".into(), share.join("lib").into()];
        if_linking(&mut clang, flags.link.into_iter().map(Into::into).chain(search).collect());
        clang.args(self.args);
        if_linking(&mut clang, flags.libraries.into_iter().map(Into::into).collect());

        Err(clang.exec()).with_context(|| format!("cannot run {}", clang.get_program().display()))
    }
}

fn sdk_clang(sdk: &Path) -> Result<Command> {
    let clang = sdk.join("bin/clang");
    ensure!(
        clang.exists(),
        "{} is not a wasi-sdk: it has no bin/clang\nCorrect --wasi-sdk or WASI_SDK_PATH.",
        sdk.display()
    );
    let mut clang = Command::new(clang);
    clang.arg("--sysroot").arg(sdk.join("share/wasi-sysroot"));
    Ok(clang)
}

fn system_clang(sysroot: &Path) -> Result<Command> {
    ensure!(sysroot.exists(), missing(sysroot));
    let versioned = (CLANG_VERSION..CLANG_VERSION + 10)
        .find_map(|version| which::which(format!("clang-{version}")).ok());
    let found = versioned.or_else(|| {
        which::which("clang").ok().filter(|clang| version_of(clang) >= Some(CLANG_VERSION))
    });
    let mut clang = Command::new(found.with_context(|| {
        format!(
            "no clang {CLANG_VERSION} or later is on PATH\n\
             Install the packages clang-{CLANG_VERSION} and lld-{CLANG_VERSION}, or name a wasi-sdk with --wasi-sdk."
        )
    })?);
    clang.arg("--sysroot").arg(sysroot).arg("-resource-dir").arg(sysroot);
    Ok(clang)
}

fn version_of(clang: &Path) -> Option<u32> {
    let answer = Command::new(clang).arg("-dumpversion").output().ok()?;
    String::from_utf8_lossy(&answer.stdout).split('.').next()?.parse().ok()
}
