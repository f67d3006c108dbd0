//! Reports, checks, seeds and traces.

mod faulty;
mod sanitized_loops;
mod seeds;
mod traces;
