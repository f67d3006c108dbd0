//! The command's behaviour, as a user sees it.

#[path = "../support/mod.rs"]
mod support;

mod cache;
mod compiling;
mod debugging;
mod endings;
mod files;
mod folders;
mod gcc_habits;
mod refusals;
mod sandbox;
mod scheduling;
mod streams;
mod wrappers;
