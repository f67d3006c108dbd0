//! The `rmpi-wasm` command.

mod browser;
mod compile;
mod debugging;
mod explore;
mod installed;
mod nodes;
mod options;
mod playground;
mod relay;
mod run;
mod service;
mod signals;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use compile::{Compile, Language};
use run::RunOptions;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The status for whatever keeps a job or the compiler from starting, as for a usage error.
const CANNOT_START: u8 = 2;

/// Compiles MPI programs to WebAssembly, and runs them.
#[derive(Parser)]
#[command(version, arg_required_else_help = true)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a program on some ranks
    Run(RunOptions),
    /// Compile and link C, with a compiler's usual arguments
    Cc(Compile),
    /// Compile and link C++, with a compiler's usual arguments
    #[command(name = "c++")]
    Cxx(Compile),
    /// Run a relay, through which the nodes of jobs meet
    Relay(relay::RelayOptions),
    /// Serve the page on which MPI programs are written, compiled and run
    Playground(playground::PlaygroundOptions),
    #[command(flatten)]
    Service(service::Command),
}

fn main() -> ExitCode {
    let result = match Arguments::parse().command {
        Command::Run(options) => run::run(options),
        Command::Cc(compile) => compile.exec(Language::C),
        Command::Cxx(compile) => compile.exec(Language::Cxx),
        Command::Relay(options) => relay::serve(options),
        Command::Playground(options) => playground::start(options),
        Command::Service(command) => command.run(),
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        report(format_args!("{error:#}"));
        CANNOT_START
    }))
}

/// The usual 1024 descriptors are few for many ranks or connections. Where the system refuses more,
/// they stand.
fn allow_most_files() {
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).ok();
}

fn report(message: impl std::fmt::Display) {
    // With stderr closed there is nobody to tell, and the exit status still has to be right.
    std::io::stderr().write_all(format!("rmpi-wasm: {message}\n").as_bytes()).ok();
}
