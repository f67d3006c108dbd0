//! Reports, checks, seeds and traces.

mod faulty;
mod seeds;
mod traces;
