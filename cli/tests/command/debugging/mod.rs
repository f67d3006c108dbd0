//! Reports, checks, seeds and traces.

mod debuggers;
mod faulty;
mod seeds;
mod traces;
