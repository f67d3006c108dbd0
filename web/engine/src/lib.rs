//! The Rust half of the browser host, compiled to `engine.wasm`. It holds no MPI rule.
//!
//! Each rank is a Web Worker with an instance of this module, whose `rank` exports are the guest's
//! MPI imports. One more worker, the *coordinator*, has an instance for the [`Monitor`] of each
//! node. The TypeScript half, in `web/src`, does what takes a browser's API, and gets the types
//! that both halves share from the declarations that `tsify` generates.

mod backoff;
mod compiler;
mod config;
mod diagnostics;
mod guest;
mod job;
mod monitor;
mod network;
mod output;
mod platform;
mod preopens;
mod rank;
mod spaces;
mod stack_trace;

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

// The two enums of `rmpi-engine` that the generated declarations name. That crate has no `tsify`.
#[wasm_bindgen::prelude::wasm_bindgen(typescript_custom_section)]
const ENGINE_ENUMS: &str = r#"
export type ArrowKind = "message" | "put" | "get" | "update";
export type Misuse = "typeMismatch" | "collectiveMismatch" | "bufferChanged" | "buffersOverlap"
    | "accessConflict" | "leftover" | "leak";
"#;
