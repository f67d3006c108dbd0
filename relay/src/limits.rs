//! A relay's limits and time-outs.

use std::time::Duration;

use rmpi_wire::{FRAME_LIMIT, HEARTBEAT_PERIOD, MAX_MISSED_HEARTBEATS};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

/// With this many bytes queued or unacknowledged for a node, the relay stops reading those who send to it.
pub const QUEUE_LIMIT: usize = 4 << 20;

/// For how many heartbeat periods a node may keep sending without reading anything.
pub const MAX_STALLED_HEARTBEATS: u32 = 3 * MAX_MISSED_HEARTBEATS;

/// How many heartbeat periods a node has to resume after a close with the code "going away". A
/// browser sends that for a closed tab, and some proxies do when they reload.
pub const GOING_AWAY_HEARTBEATS: u32 = 2;

/// The header in which a relay tells a node from which address its connection comes.
pub const PEER_HEADER: &str = "rmpi-peer";

/// The limits that can be changed.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most nodes at once.
    pub connections: usize,
    /// The time-out for TLS and the upgrade, and then again for the node's first frame.
    pub handshake: Duration,
    /// The time between heartbeats. A node that is silent for ten of them is lost.
    pub heartbeat: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { connections: 8192, handshake: Duration::from_secs(5), heartbeat: HEARTBEAT_PERIOD }
    }
}

/// How both ends set up their WebSockets.
pub fn websocket_config() -> WebSocketConfig {
    WebSocketConfig::default()
        // Tungstenite zeroes this much before each read, which adds to a small message's latency.
        .read_buffer_size(64 << 10)
        .max_frame_size(Some(FRAME_LIMIT))
        .max_message_size(Some(FRAME_LIMIT))
}
