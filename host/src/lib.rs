//! Runs MPI programs compiled to WebAssembly: as a whole in this process, as one node of a job that
//! spans [a relay or a cluster](cluster), or in a tab of [a headless browser](Browser). This is the
//! library behind the `rmpi-wasm` command.
//!
//! Load a [`Program`] once, describe a [`Job`], run it, and read its [`Outcome`].
//!
//! ```no_run
//! use std::time::Duration;
//! use rmpi_wasm::{Capture, Job, Program};
//!
//! let program = Program::load("app.wasm")?;
//! let output = Capture::new();
//! let outcome = Job::new(&program)
//!     .ranks(8)
//!     .args(["--steps", "100"])
//!     .timeout(Duration::from_secs(10))
//!     .output(output.clone())
//!     .run()?;
//! println!("{}", output.stdout());
//! if !outcome.is_success() {
//!     eprintln!("{outcome}");
//! }
//! # Ok::<(), rmpi_wasm::Error>(())
//! ```
//!
//! A job sees no file, variable or input that it was not given, and no network.

mod browser;
mod cache;
pub mod cluster;
mod grant;
mod input;
mod job;
mod native;
mod output;
mod program;
mod python;
mod recorder;
mod signals;
mod sink;

pub use browser::Browser;
pub use cache::CodeCache;
pub use grant::Grant;
pub use job::{Canceller, Job};
pub use program::Program;
pub use python::PythonScript;
pub use recorder::Recorder;
pub use rmpi_engine::custom_collectives as collective;
pub use rmpi_engine::debug::{Choices, Exploration, Misuse};
pub use rmpi_engine::{Cluster, Kill};
pub use rmpi_report::{
    Backtrace, Cause, Choice, Deadlock, Error, Failure, Finding, Flaw, Frame, Group, Matches,
    Mention, Notice, Outcome, Reason, ReasonKind, Sources, Stream, TimeSpent, Wait, trace,
};
pub use signals::{Signal, Signaller};
pub use sink::{Capture, Console, Sink};
