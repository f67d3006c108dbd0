//! Seeded property tests of whole engines on a simulated platform, and the test of the layers.

mod collectives;
mod custom_collectives;
mod data_models;
mod datatypes;
mod deadlocks;
mod failures;
mod fast_path;
mod flows;
mod hostile;
#[cfg(feature = "interleavings")]
mod interleavings;
mod layers;
mod messages;
mod mixed_models;
mod network;
mod platform;
mod simulation;
#[cfg(feature = "interleavings")]
mod thread_interleavings;
mod windows;
