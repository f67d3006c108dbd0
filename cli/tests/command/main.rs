//! The command's behaviour, as a user sees it.

#[path = "../support/mod.rs"]
mod support;

mod cache;
mod compiling;
mod crashes;
mod data_models;
mod debuggers;
mod debugging;
mod endings;
mod failures;
mod files;
mod folders;
mod fortran_builds;
mod fortran_reports;
mod gcc_habits;
mod grading;
mod lowering;
mod python;
mod refusals;
mod sandbox;
mod scaling;
mod scheduling;
mod simulation;
mod streams;
mod system;
mod threads;
mod type_tags;
mod wrappers;
