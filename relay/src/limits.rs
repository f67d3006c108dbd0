//! What a relay puts up with.

use std::time::Duration;

use rmpi_wire::{FRAME_LIMIT, PULSE_PERIOD, SILENT_PULSES};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

/// With this many bytes queued for a node, the relay stops reading those who send to it.
pub const QUEUE_LIMIT: usize = 4 << 20;

/// For how many pulses a node that is not silent may leave its queue untouched.
pub const STALLED_PULSES: u32 = 3 * SILENT_PULSES;

/// The limits that can be changed.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most nodes at once.
    pub connections: usize,
    /// The time for TLS and the upgrade, and then again for the greeting.
    pub handshake: Duration,
    /// The time between pulses. A node that is silent for ten of them is lost.
    pub pulse: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { connections: 8192, handshake: Duration::from_secs(5), pulse: PULSE_PERIOD }
    }
}

/// How both ends set up their WebSockets.
pub fn websocket_config() -> WebSocketConfig {
    WebSocketConfig::default()
        // The library clears this much before each read, which a small message has to wait for.
        .read_buffer_size(64 << 10)
        .max_frame_size(Some(FRAME_LIMIT))
        .max_message_size(Some(FRAME_LIMIT))
}
