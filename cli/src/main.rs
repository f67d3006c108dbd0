//! The `rmpi-wasm` command, which is also `mpicc`, `mpiexec` and their like under those names.

mod browser;
mod cluster;
mod compile;
mod debugging;
mod exercises;
mod explore;
mod grade;
mod installed;
mod mpiexec;
mod nodes;
mod options;
mod playground;
mod progress;
mod python;
mod relay;
mod replay;
mod run;
mod rust;
mod scale;
mod service;
mod setup;
mod signals;

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use compile::{Compile, Language};
use run::RunOptions;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The exit status when a job or the compiler cannot start. It is that of a usage error.
const CANNOT_START: u8 = 2;

/// Compiles MPI programs to WebAssembly, and runs them.
#[derive(Parser)]
#[command(name = "rmpi-wasm", version, arg_required_else_help = true)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a program on some ranks
    Run(Box<RunOptions>),
    /// Run a program on more and more ranks, and show its speed-up
    Scale(Box<scale::ScaleOptions>),
    /// Compile and link C, with a compiler's usual arguments
    Cc(Compile),
    /// Compile and link C++, with a compiler's usual arguments
    #[command(name = "c++")]
    Cxx(Compile),
    /// Compile and link Fortran, with gfortran's usual arguments
    Fortran(Compile),
    /// Print what a Cargo project needs
    #[command(subcommand)]
    Rust(rust::Query),
    /// Run a relay, through which the nodes of jobs connect
    Relay(relay::RelayOptions),
    /// Serve the page on which MPI programs are written, compiled and run
    Playground(playground::PlaygroundOptions),
    /// Check students' work on an exercise, and print the results
    Grade(grade::GradeOptions),
    #[command(flatten)]
    Service(Box<service::Command>),
    /// Complete a `cargo install` with the libraries, the compiler and the playground
    Setup(setup::SetupOptions),
    /// Print a script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    // The wheel's wrappers are scripts, which cannot set the name, and give it as `--as NAME`.
    let has_given_name = std::env::args_os().nth(1).is_some_and(|first| first == "--as");
    let mut args = std::env::args_os().skip(if has_given_name { 2 } else { 0 });
    let name = PathBuf::from(args.next().unwrap_or_default());
    let result = match name.file_name().and_then(OsStr::to_str).unwrap_or_default() {
        "mpicc" | "oshcc" => Compile::with(args.collect()).run(Language::C),
        "mpicxx" | "mpic++" | "oshc++" => Compile::with(args.collect()).run(Language::Cxx),
        "mpifort" | "mpif90" | "mpif77" => Compile::with(args.collect()).run(Language::Fortran),
        "mpiexec" | "mpirun" | "oshrun" => mpiexec::launch(args.collect()),
        // What `./a.out` runs. All that follows is the program's, even `--` and `--help`.
        _ if args.next().is_some_and(|it| it == "exec") => mpiexec::singleton(args.collect()),
        _ => dispatch(Arguments::parse().command),
    };
    let status = result.unwrap_or_else(|error| {
        report(format_args!("{error:#}"));
        CANNOT_START
    });
    rmpi_wasm::cluster::Network::abort_failed_mpi(status);
    ExitCode::from(status)
}

fn dispatch(command: Command) -> anyhow::Result<u8> {
    match command {
        Command::Run(options) => run::run(&[run::AppContext::load(*options)?]),
        Command::Scale(options) => scale::scale(&options),
        Command::Cc(compile) => compile.run(Language::C),
        Command::Cxx(compile) => compile.run(Language::Cxx),
        Command::Fortran(compile) => compile.run(Language::Fortran),
        Command::Rust(query) => query.answer(),
        Command::Relay(options) => relay::serve(options),
        Command::Playground(options) => playground::start(options),
        Command::Grade(options) => grade::grade(&options),
        Command::Service(command) => command.run(),
        Command::Setup(options) => setup::setup(&options),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "rmpi-wasm", &mut script);
            // For bash, the generator spells a name with a dash in two ways.
            let script = String::from_utf8(script)?.replace("rmpi__subcmd__wasm", "rmpi__wasm");
            print(script.trim_end()).map(|()| 0)
        }
    }
}

/// Raises the limit on open files as far as it may, since 1024 is too few for many ranks or
/// connections.
fn raise_file_limit() {
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).ok();
}

fn print(line: impl std::fmt::Display) -> anyhow::Result<()> {
    match writeln!(io::stdout(), "{line}") {
        // The reader has what it wanted, as with `| head`.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

fn report(message: impl std::fmt::Display) {
    // With stderr closed there is nobody to tell, and the exit status still has to be right.
    io::stderr().write_all(format!("rmpi-wasm: {message}\n").as_bytes()).ok();
}
