//! The connection between the service and a node of a job on a cluster.
//!
//! A node opens it by an HTTP upgrade. Each frame is then its length, a message in JSON, a line
//! break and a payload. An empty frame is a heartbeat.

use std::marker::PhantomData;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, ReadHalf};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::codec::{FramedRead, FramedWrite, LengthDelimitedCodec};
use tokio_util::task::AbortOnDropHandle;

use crate::Limits;
use crate::protocol::json_line;
use crate::result::{JobResult, Usage};
use crate::store::TenantId;
use crate::store::jobs::StoredSubmission;

/// The name in the `Upgrade` header. A node must be of the service's own release.
pub const PROTOCOL: &str = concat!("rmpi-wasm-node/", env!("CARGO_PKG_VERSION"));
/// The variables that a node starts with: the service's URL, the credential for its job, and any
/// authorities to trust, in PEM form.
pub const URL_VARIABLE: &str = "RMPI_WASM_SERVER";
pub const CREDENTIAL_VARIABLE: &str = "RMPI_WASM_NODE_TOKEN";
pub const AUTHORITIES_VARIABLE: &str = "RMPI_WASM_NODE_CA";
/// The most bytes of a file, or of input, in one frame.
pub const CHUNK: usize = 64 << 10;
/// How long one end may be silent before the other counts it as lost.
pub const SILENCE_LIMIT: Duration = Duration::from_secs(10);

const HEARTBEAT_PERIOD: Duration = Duration::from_secs(1);

pub type Stream = TokioIo<Upgraded>;

/// How far a job has come on all its nodes.
#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Phase {
    /// Nothing runs, so the job can still be placed elsewhere.
    Gathering,
    Compiling,
    Running,
    Stopping,
}

/// What the service tells a node.
#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Comes first, and then the modules and inputs.
    Job {
        plan: Box<StoredSubmission>,
        limits: Limits,
        tenant: TenantId,
        allocation: String,
    },
    /// The `Data` that follows is this module's.
    Module(usize),
    /// Or that of this input file.
    File(String),
    Folder(String),
    Data,
    AllSent,
    Phase(Phase),
    /// Standard input, or with no payload its end. More comes only after `InputTaken`.
    Input,
    /// Asks for the files that have changed, and then `Synced` with this number.
    Sync(u64),
}

/// What a node tells the service.
#[derive(Serialize, Deserialize)]
pub enum Report {
    /// It has its modules and inputs.
    Ready,
    Compiled,
    /// Whole lines for the log.
    Log,
    Trace,
    Used(Usage),
    InputTaken,
    /// A file is `FileStart`, any `Data`, and `FileEnd` with its path.
    FileStart,
    Data,
    FileEnd(String),
    /// A file that it has sent is there no longer.
    Removed(String),
    Synced(u64),
    /// Comes last, after its files.
    Ended(NodeEnd),
}

/// How one node of a job has ended.
#[derive(Serialize, Deserialize)]
pub enum NodeEnd {
    /// With the result of the whole job, as its worker saw it.
    Reported(JobResult),
    /// On the service's order.
    Stopped,
    /// Past a limit, or by a fault. The cause is for the service's log.
    Failed { result: JobResult, cause: String },
    /// By the cluster's doing. This says what has happened to the node.
    Lost(String),
}

impl NodeEnd {
    pub fn failed(error: &anyhow::Error) -> Self {
        Self::Failed { result: JobResult::of_error(error), cause: format!("{error:#}") }
    }
}

pub struct Sender<T>(mpsc::Sender<Bytes>, PhantomData<fn(T)>);

/// Dropping it closes the connection in both directions.
pub struct Receiver<T> {
    frames: FramedRead<ReadHalf<Stream>, LengthDelimitedCodec>,
    _writer: AbortOnDropHandle<()>,
    message: PhantomData<fn() -> T>,
}

pub fn open<S, R>(stream: Stream) -> (Sender<S>, Receiver<R>) {
    // A frame of the log holds up to 64 of a worker's reports.
    let most = 65 * crate::worker::MAX_REPORT_BYTES;
    let codec = || LengthDelimitedCodec::builder().max_frame_length(most).new_codec();
    let (reading, writing) = tokio::io::split(stream);
    let mut writing = FramedWrite::new(writing, codec());
    let (sender, mut queue) = mpsc::channel(2);
    let writer = tokio::spawn(async move {
        while let Some(frame) =
            timeout(HEARTBEAT_PERIOD, queue.recv()).await.unwrap_or(Some(Bytes::new()))
            && writing.send(frame).await.is_ok()
        {}
    });
    let receiver = Receiver {
        frames: FramedRead::new(reading, codec()),
        _writer: AbortOnDropHandle::new(writer),
        message: PhantomData,
    };
    (Sender(sender, PhantomData), receiver)
}

impl<T: Serialize> Sender<T> {
    pub async fn send(&self, message: T) -> Result<()> {
        self.send_with(message, &[]).await
    }

    pub async fn send_with(&self, message: T, payload: &[u8]) -> Result<()> {
        let mut frame = json_line(&message);
        frame.extend(payload);
        self.0.send(frame.into()).await.map_err(|_| anyhow!("the connection has closed"))
    }

    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    /// Sends all that there is to read, as payloads of this message.
    pub async fn send_all(
        &self,
        data: fn() -> T,
        mut source: impl AsyncRead + Unpin,
    ) -> Result<()> {
        let mut chunk = vec![0; CHUNK];
        while let count @ 1.. = source.read(&mut chunk).await? {
            self.send_with(data(), &chunk[..count]).await?;
        }
        Ok(())
    }
}

impl<T: DeserializeOwned> Receiver<T> {
    /// The next message and its payload. Silence and the connection's end are errors.
    pub async fn receive(&mut self) -> Result<(T, Bytes)> {
        loop {
            let before = self.frames.read_buffer().len();
            let Ok(frame) = timeout(SILENCE_LIMIT, self.frames.next()).await else {
                // A long frame on a slow network is no silence.
                anyhow::ensure!(
                    self.frames.read_buffer().len() != before,
                    "the connection has been silent for {} s",
                    SILENCE_LIMIT.as_secs()
                );
                continue;
            };
            let mut frame = frame.and_then(Result::ok).context("the connection has closed")?;
            if let Some(end) = frame.iter().position(|&byte| byte == b'\n') {
                return Ok((serde_json::from_slice(&frame.split_to(end + 1))?, frame.freeze()));
            }
        }
    }
}
