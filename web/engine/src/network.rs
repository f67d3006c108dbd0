//! Both ends of the relay's protocol: a node's, and that of a switch inside the tab.

use std::time::Duration;

use js_sys::Uint8Array;
use rmpi_wire::{Client, Event, Hello, Resume, Switch};
use wasm_bindgen::prelude::*;

use crate::job::TabJob;
use crate::platform::random;

/// A node's end of its session. Times are in milliseconds since its first connection opened.
#[wasm_bindgen]
pub struct RelayClient {
    client: Client,
    /// The first frame to send.
    #[wasm_bindgen(readonly, getter_with_clone)]
    pub hello: Vec<u8>,
    /// The text that says which nodes are still missing.
    #[wasm_bindgen(readonly, getter_with_clone)]
    pub waiting: String,
    /// The node's address on the network, for its [`Monitor`](crate::Monitor), once the job starts.
    #[wasm_bindgen(readonly, getter_with_clone)]
    pub identity: String,
}

/// What a frame means to a node.
#[wasm_bindgen]
pub enum FrameKind {
    /// The relay is alive, and that is all.
    Heartbeat,
    /// There is a new `waiting`.
    Waiting,
    /// There is an `identity`.
    Start,
    /// It is for the node's agent.
    Traffic,
}

fn time(milliseconds: f64) -> Duration {
    Duration::from_millis(milliseconds as u64)
}

#[wasm_bindgen]
impl RelayClient {
    /// For the node of `job` with this index, or with any.
    #[wasm_bindgen(constructor)]
    pub fn new(job: &TabJob, token: Option<String>, index: Option<u32>) -> Self {
        let session = u128::from(random()) << 64 | u128::from(random());
        let (job_info, resume) = (job.spec.job_info(index), Some(Resume { session, received: 0 }));
        let hello = Hello { token, job_info, label: "a browser tab".into(), resume };
        let (client, hello) = Client::new(&hello, Duration::ZERO);
        Self { client, hello, waiting: String::new(), identity: String::new() }
    }

    /// Takes a frame. The error says why the connection is of no more use.
    pub fn receive(&mut self, frame: &[u8], now: f64) -> Result<FrameKind, JsError> {
        Ok(match self.client.receive(frame, time(now))? {
            // A tab makes no direct links.
            Event::Heartbeat | Event::Route(..) => FrameKind::Heartbeat,
            Event::Traffic => FrameKind::Traffic,
            Event::Waiting(text) => {
                self.waiting = text;
                FrameKind::Waiting
            }
            Event::Start(identity) => {
                self.identity = serde_json::to_string(&identity)?;
                FrameKind::Start
            }
        })
    }

    /// Queues a frame for [`transmit`](Self::transmit).
    pub fn send(&mut self, frame: Vec<u8>) {
        self.client.send(frame.into());
    }

    /// The next frame to write to the connection.
    pub fn transmit(&mut self) -> Option<Uint8Array> {
        self.client.transmit().map(|frame| Uint8Array::from(&frame[..]))
    }

    /// Whether the relay has acknowledged all that was sent.
    #[wasm_bindgen(js_name = isFlushed)]
    pub fn is_flushed(&self) -> bool {
        self.client.is_flushed()
    }

    /// The connection has ended, for this reason. Unless this fails, open another.
    pub fn dropped(&mut self, cause: String, now: f64) -> Result<(), JsError> {
        Ok(self.client.dropped(cause, time(now))?)
    }

    /// The first frame for a connection that replaces another.
    pub fn resume(&mut self) -> Vec<u8> {
        self.client.resume()
    }

    /// Fails if the relay has been silent for too long, and else says whether to open another
    /// connection.
    pub fn check(&mut self, now: f64) -> Result<bool, JsError> {
        Ok(self.client.check(time(now))?)
    }
}

/// Stands in for a relay, among the jobs and nodes of one tab.
#[wasm_bindgen]
pub struct LocalSwitch(Switch);

/// A frame for a connection.
#[wasm_bindgen(getter_with_clone)]
pub struct Delivery {
    /// The connection's number.
    pub connection: u32,
    /// The frame.
    pub frame: Vec<u8>,
}

#[wasm_bindgen]
impl LocalSwitch {
    /// A switch with no connections.
    pub fn empty() -> Self {
        Self(Switch::new(random))
    }

    /// Takes a connection's frame, or with none its end, and gives what to send.
    pub fn receive(&mut self, connection: u32, frame: Option<Vec<u8>>) -> Vec<Delivery> {
        match frame {
            Some(frame) => self.0.receive(connection.into(), frame),
            None => self.0.disconnect(connection.into(), "could not start"),
        }
        let deliveries = std::iter::from_fn(|| self.0.poll());
        deliveries
            .map(|(to, frame)| Delivery { connection: to as u32, frame: frame.into() })
            .collect()
    }
}
