//! Seeded property tests of whole engines, joined by in-memory seams.

mod collectives;
mod datatypes;
mod deadlocks;
mod messages;
mod network;
mod simulation;
mod windows;
