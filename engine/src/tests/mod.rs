//! Seeded property tests of whole engines, joined by in-memory seams.

mod collectives;
mod custom_collectives;
mod datatypes;
mod deadlocks;
mod hostile;
#[cfg(feature = "interleavings")]
mod interleavings;
mod messages;
mod network;
mod seams;
mod simulation;
mod windows;
