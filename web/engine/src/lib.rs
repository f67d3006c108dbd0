//! The Rust half of the browser host, compiled to `engine.wasm`. It holds no MPI rule.
//!
//! Each rank is a Web Worker with an instance of this module, whose `rank` exports are the guest's
//! MPI imports, or serve the workers of its `threads`. One more worker, the *coordinator*, has an instance for the [`Monitor`] of each
//! node. The TypeScript half, in `web/src`, does what takes a browser's API, and gets the types
//! that both halves share from the declarations that `tsify` generates.

mod backoff;
mod compiler;
mod config;
mod diagnostics;
mod guest;
mod heap;
mod job;
mod monitor;
mod network;
mod output;
mod platform;
mod preopens;
mod rank;
mod spaces;
mod stack_trace;
mod threads;

pub use compiler::compile;
pub use diagnostics::TraceForms;
pub use job::TabJob;
pub use monitor::{Monitor, stopped_early};
pub use network::{Delivery, FrameKind, LocalSwitch, RelayClient};
pub use output::{Lines, notice_text};
pub use preopens::Preopens;
pub use rank::{
    await_turn, draw, has_overflowed, join, leave, pause, scheduled_processor_time, scheduled_time,
    time_asleep,
};
pub use threads::{
    ThreadStep, calling_thread, doorbell, end_thread, has_no_thread, job_command, serve_threads,
    site_offset, take_thread_step, thread_order, thread_wait_state,
};

// The two enums of `rmpi-engine` that the generated declarations name. That crate has no `tsify`.
#[wasm_bindgen::prelude::wasm_bindgen(typescript_custom_section)]
const ENGINE_ENUMS: &str = r#"
export type ArrowKind = "message" | "put" | "get" | "update";
export type Misuse = "typeMismatch" | "collectiveMismatch" | "bufferChanged" | "buffersOverlap"
    | "accessConflict" | "leftover" | "leak" | "threadLevel" | "invalidAccess" | "undefined";
"#;
