//! `rmpi-wasm cc`, `c++` and `fortran`: the compilers, with our defaults before the user's arguments.

mod show;

use std::ffi::OsString;
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
pub use rmpi_toolchain::Language;
use rmpi_toolchain::{Arguments, Defaults, Fortran, Processes};
use rmpi_wasm::Program;

use crate::installed::share;

/// The sysroot's objects come from this version, and older linkers cannot read them.
const CLANG_VERSION: u32 = 22;

#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct Compile {
    /// Use this wasi-sdk's clang; must come first
    #[arg(long, value_name = "FOLDER", env = "WASI_SDK_PATH")]
    wasi_sdk: Option<OsString>,

    /// Arguments for the compiler
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<OsString>,
}

impl Compile {
    /// For `mpicc` and its like.
    pub fn with(args: Vec<OsString>) -> Self {
        Self { wasi_sdk: env::var_os("WASI_SDK_PATH"), args }
    }

    /// Returns the compiler's exit status.
    pub fn run(mut self, language: Language) -> Result<u8> {
        let query = self.args.iter().position(|arg| show::is_query(arg));
        let query = query.map(|at| self.args.remove(at));
        let mut arguments = Arguments::translate(self.args);
        let share = share(&["include/mpi.h", "lib/libmpi.a", "sysroot"])?;
        let defaults = Defaults::new(&share, &share.join("sysroot"), language, &arguments);
        if let Some(query) = query {
            return show::answer(&query, &share, language, &defaults, &arguments);
        }
        let clang = match self.wasi_sdk.filter(|folder| !folder.is_empty()) {
            Some(folder) => sdk_clang(folder.as_ref())?,
            None => packed_clang(&share).map_or_else(system_clang, Ok)?,
        };
        if io::stderr().is_terminal() {
            arguments.args.insert(0, "-fcolor-diagnostics".into());
        }
        // A remedy needs another run of clang, which must read the source again.
        let mut source = Vec::new();
        if arguments.has("-") {
            io::stdin().read_to_end(&mut source).context("cannot read the source from stdin")?;
        }

        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let mut tools = Processes { scratch: scratch.path(), is_invalid_module };
        let output = if language == Language::Fortran {
            let (share, flang) = (&fortran_share(&share)?, &system_flang()?);
            let fortran = Fortran {
                flang,
                clang: &clang,
                defaults: &defaults,
                share,
                scratch: scratch.path(),
            };
            fortran.compile(&mut tools, &arguments, &source)
        } else {
            rmpi_toolchain::compile(&mut tools, &clang, &defaults, &arguments, &source)
        };
        let output = match output {
            // The compilers themselves have been found.
            Err(error) if error.kind() == ErrorKind::NotFound => bail!(lacking("wasm-ld")),
            output => output?,
        };
        io::stderr().write_all(&output.stderr).ok();
        io::stdout().write_all(&output.stdout).context("cannot write the compiler's output")?;
        if let Some(linked) = &output.linked {
            make_executable(linked)?;
        }
        Ok(output.status)
    }
}

/// Lets the system run a linked program, unless its name asks for a plain module.
fn make_executable(path: &Path) -> Result<()> {
    let is_plain = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("wasm"));
    // A link can also make an object, or write to a device.
    let program = (!is_plain && path.is_file()).then(|| Program::load(path).ok()).flatten();
    let Some(program) = program else { return Ok(()) };
    fs::write(path, program.to_executable(&env::current_exe()?))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn is_invalid_module(path: &Path) -> bool {
    let program = path.is_file().then(|| Program::load(path).ok()).flatten();
    program.is_some_and(|program| wasmparser::validate(&program.into_parts().1).is_err())
}

fn sdk_clang(sdk: &Path) -> Result<PathBuf> {
    let clang = sdk.join("bin/clang");
    ensure!(
        clang.exists(),
        "{} is not a wasi-sdk: it has no bin/clang\nCorrect --wasi-sdk or WASI_SDK_PATH.",
        sdk.display()
    );
    Ok(clang)
}

/// The archive and the wheel have one.
fn packed_clang(share: &Path) -> Option<PathBuf> {
    Some(share.join("clang/bin/clang")).filter(|clang| clang.exists())
}

fn system_clang() -> Result<PathBuf> {
    let versioned = (CLANG_VERSION..CLANG_VERSION + 10)
        .find_map(|version| which::which(format!("clang-{version}")).ok());
    let found = versioned.or_else(|| {
        which::which("clang").ok().filter(|clang| version_of(clang) >= Some(CLANG_VERSION))
    });
    found.with_context(|| lacking("clang"))
}

/// Flang's modules and runtime work with one version only.
fn system_flang() -> Result<PathBuf> {
    let plain =
        || which::which("flang").ok().filter(|flang| version_of(flang) == Some(CLANG_VERSION));
    which::which(format!("flang-{CLANG_VERSION}")).ok().or_else(plain).with_context(|| {
        format!(
            "no flang {CLANG_VERSION} is on PATH\n\
             On Debian or Ubuntu, run: sudo apt-get install flang-{CLANG_VERSION}\n\
             Elsewhere install flang={CLANG_VERSION} from conda-forge."
        )
    })
}

fn fortran_share(share: &Path) -> Result<PathBuf> {
    ensure!(
        share.join("fortran/procedures.txt").exists(),
        "Fortran's libraries are not built yet\nIn a checkout of rmpi-wasm, run `make fortran`, and `make install` again if you installed it."
    );
    Ok(share.join("fortran"))
}

fn lacking(tool: &str) -> String {
    format!(
        "no {tool} {CLANG_VERSION} or later is on PATH\n\
         On Debian or Ubuntu, run: sudo apt-get install clang-{CLANG_VERSION} lld-{CLANG_VERSION}\n\
         Elsewhere install clang and lld, or name a wasi-sdk with --wasi-sdk."
    )
}

fn version_of(clang: &Path) -> Option<u32> {
    let answer = Command::new(clang).arg("-dumpversion").output().ok()?;
    String::from_utf8_lossy(&answer.stdout).split('.').next()?.parse().ok()
}
