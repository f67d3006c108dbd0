//! Seeded property tests of whole engines, joined by in-memory seams.

mod collectives;
mod datatypes;
mod messages;
mod network;
mod simulation;
mod windows;
