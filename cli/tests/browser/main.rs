//! `run --browser`. The command's own tests of debugging, endings, folders, gcc's habits, grants, lowering,
//! simulation, streams and threads run here once more.

#[path = "../support/mod.rs"]
mod support;

#[path = "../command/debugging/mod.rs"]
mod debugging;
#[path = "../command/endings.rs"]
mod endings;
#[path = "../command/folders.rs"]
mod folders;
#[path = "../command/fortran_reports.rs"]
mod fortran_reports;
#[path = "../command/gcc_habits.rs"]
mod gcc_habits;
#[path = "../command/lowering.rs"]
mod lowering;
#[path = "../command/python.rs"]
mod python;
#[path = "../command/sandbox.rs"]
mod sandbox;
#[path = "../command/simulation.rs"]
mod simulation;
#[path = "../command/streams.rs"]
mod streams;
#[path = "../command/system.rs"]
mod system;
#[path = "../command/threads.rs"]
mod threads;

mod conflicts;
mod limits;
mod parity;
mod processes;
mod same_times;
mod warm_up;
