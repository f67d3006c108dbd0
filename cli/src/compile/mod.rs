//! `rmpi-wasm cc` and `rmpi-wasm c++`: clang, with our defaults before the user's arguments.

mod dialect;
mod remedies;
mod show;

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::Args;
use rmpi_wasm::Program;
use serde::Deserialize;
use tempfile::NamedTempFile;

use self::dialect::Arguments;
use self::remedies::Remedies;
use crate::installed::{missing, share};
use crate::report;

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
    openmp: Vec<String>,
    link: Vec<String>,
    libraries: Vec<String>,
}

/// Clang's command line, without the user's arguments.
struct ClangCommand {
    clang: OsString,
    compile: Vec<OsString>,
    link: Vec<OsString>,
    libraries: Vec<OsString>,
}

impl Compile {
    /// For `mpicc` and its like.
    pub fn with(args: Vec<OsString>) -> Self {
        Self { wasi_sdk: std::env::var_os("WASI_SDK_PATH"), args }
    }

    /// Returns the compiler's exit status.
    pub fn run(mut self, language: Language) -> Result<u8> {
        let query = self.args.iter().position(|arg| show::is_query(arg));
        let query = query.map(|at| self.args.remove(at));
        let arguments = Arguments::translate(self.args);
        let share = share(&["include/mpi.h", "lib/libmpi.a"])?;
        let line = ClangCommand::new(&share, self.wasi_sdk, language, &arguments)?;
        if let Some(query) = query {
            return show::answer(&query, &line, &share, &arguments);
        }
        if arguments.has_openmp && !arguments.has("-w") {
            report("note: OpenMP runs on one thread in each rank");
        }

        let source = arguments.has("-").then(saved_stdin).transpose()?;
        let mut remedies = Remedies::default();
        loop {
            let mut clang = Command::new(&line.clang);
            clang.args(io::stderr().is_terminal().then_some("-fcolor-diagnostics"));
            clang.args(line.around(remedies.apply(&arguments.args), arguments.has_input()));
            let stdin = source.as_ref().map(|source| source.reopen()).transpose()?;
            let ran = clang
                .stdin(stdin.map_or(Stdio::inherit(), Stdio::from))
                .stdout(Stdio::inherit())
                .output();
            let ran = ran.with_context(|| format!("cannot run {}", line.clang.display()))?;
            let messages = String::from_utf8_lossy(&ran.stderr);
            ensure!(!lacks_linker(&messages), lacking("wasm-ld"));
            let mut more = remedies.clone().and_for(&messages);
            let output = arguments.output_from_libraries().filter(|_| ran.status.success());
            more.whole_libraries |= output.is_some_and(is_invalid_module);
            if more == remedies {
                for option in &remedies.unknown_options {
                    report(format_args!(
                        "note: ignoring {option}, which clang lacks for WebAssembly"
                    ));
                }
                io::stderr().write_all(&ran.stderr).ok();
                return Ok(ran.status.code().map_or(1, |code| code as u8));
            }
            remedies = more;
        }
    }
}

impl ClangCommand {
    fn new(
        share: &Path,
        wasi_sdk: Option<OsString>,
        language: Language,
        arguments: &Arguments,
    ) -> Result<Self> {
        let flags: Flags = serde_json::from_str(include_str!("../../compiler-flags.json"))?;
        let mut clang = match wasi_sdk.filter(|folder| !folder.is_empty()) {
            Some(folder) => sdk_clang(folder.as_ref())?,
            None => system_clang(&share.join("sysroot"))?,
        };
        clang.args((language == Language::Cxx).then_some("--driver-mode=g++"));
        clang.args(flags.compile).arg("-isystem").arg(share.join("include"));
        clang.args(flags.openmp.iter().filter(|_| arguments.has_openmp));
        let search = ["-L".into(), share.join("lib").into()];
        let cxx = ["-lc++", "-lc++abi"].into_iter().filter(|_| arguments.has_cxx_library);
        Ok(Self {
            clang: clang.get_program().into(),
            compile: clang.get_args().map(Into::into).collect(),
            link: flags.link.into_iter().map(Into::into).chain(search).collect(),
            libraries: flags.libraries.iter().map(Into::into).chain(cxx.map(Into::into)).collect(),
        })
    }

    /// The whole argument list. Clang counts linker flags as inputs, so without `may_link` they are
    /// left out: a bare `-v` would otherwise try to link.
    fn around(&self, args: Vec<OsString>, may_link: bool) -> Vec<OsString> {
        let quietly = |flags: &[OsString]| {
            let (start, end) = ("--start-no-unused-arguments", "--end-no-unused-arguments");
            [&[start.into()], flags, &[end.into()]].concat()
        };
        let if_linking = |flags| if may_link { quietly(flags) } else { Vec::new() };
        let defaults = quietly(&self.compile);
        [defaults, if_linking(&self.link), args, if_linking(&self.libraries)].concat()
    }
}

/// A remedy needs another run of clang, which must read the source again.
fn saved_stdin() -> Result<NamedTempFile> {
    let mut file = NamedTempFile::new().context("cannot make a temporary file")?;
    io::copy(&mut io::stdin(), &mut file).context("cannot read the source from stdin")?;
    Ok(file)
}

fn is_invalid_module(path: &OsStr) -> bool {
    let is_file = Path::new(path).is_file();
    let program = is_file.then(|| Program::load(path).ok()).flatten();
    program.is_some_and(|program| wasmparser::validate(&program.into_parts().1).is_err())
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
    let mut clang = Command::new(found.with_context(|| lacking("clang"))?);
    clang.arg("--sysroot").arg(sysroot).arg("-resource-dir").arg(sysroot);
    Ok(clang)
}

fn lacking(tool: &str) -> String {
    format!(
        "no {tool} {CLANG_VERSION} or later is on PATH\n\
         On Debian or Ubuntu, run: sudo apt-get install clang-{CLANG_VERSION} lld-{CLANG_VERSION}\n\
         Elsewhere install clang and lld, or name a wasi-sdk with --wasi-sdk."
    )
}

/// Clang does not say which program it could not find.
fn lacks_linker(messages: &str) -> bool {
    let signs = ["unable to execute command: posix_spawn failed: No such", "\" doesn't exist!"];
    messages.contains("linker command failed") && signs.iter().any(|sign| messages.contains(sign))
}

fn version_of(clang: &Path) -> Option<u32> {
    let answer = Command::new(clang).arg("-dumpversion").output().ok()?;
    String::from_utf8_lossy(&answer.stdout).split('.').next()?.parse().ok()
}
