//! Serves WebSocket connections, each in one task from its handshake to its close.

use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use rmpi_wire::{Connection, FRAME_LIMIT, FromRelay, MAX_MISSED_HEARTBEATS, encode, parse_hello};
use tokio::io::{self, AsyncRead, AsyncWrite};
use tokio::sync::Semaphore;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::error::ProtocolError;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Control, OpCode};
use tokio_tungstenite::tungstenite::{self, Message};

use crate::limits::MAX_STALLED_HEARTBEATS;
use crate::namespace::Namespace;
use crate::send_queue::{BINARY, SendQueue};
use crate::{Limits, NamespaceKey, websocket_config};

/// A relay without its listener, for use inside another server too.
pub struct Hub {
    limits: Limits,
    permits: Semaphore,
    namespaces: Mutex<HashMap<NamespaceKey, Weak<Mutex<Namespace>>>>,
}

/// Why a connection ends.
enum CloseReason {
    /// The node violated the protocol, and is told how.
    Refused(String),
    /// What happened, as a text that follows the node's name: "closed its connection".
    Lost(String),
}

type Incoming = tungstenite::Result<Message>;

impl Hub {
    /// A relay with no connections yet.
    pub fn new(limits: Limits) -> Self {
        let permits = Semaphore::new(limits.connections.min(Semaphore::MAX_PERMITS));
        Self { limits, permits, namespaces: Mutex::default() }
    }

    /// Serves a stream that has just been upgraded to a WebSocket, until it closes. `admit` takes
    /// the node's token, and gives its namespace or why it is refused.
    pub async fn serve(
        &self,
        stream: impl AsyncRead + AsyncWrite + Send + 'static,
        admit: impl FnOnce(Option<&str>) -> Result<NamespaceKey, String>,
    ) {
        let (reading, writing) = io::split(stream);
        // All writes go through the send queue, so tungstenite's own pongs are discarded.
        let reading = io::join(reading, io::sink());
        let mut messages =
            WebSocketStream::from_raw_socket(reading, Role::Server, Some(websocket_config())).await;
        let mut queue = SendQueue::new(writing);

        let admitted = self.first_frame(&mut messages).await.and_then(|frame| {
            let key = admit(parse_hello(&frame)?.token.as_deref())?;
            let full =
                |_| format!("the relay is full, with {} connections", self.limits.connections);
            Ok((frame, key, self.permits.try_acquire().map_err(full)?))
        });
        match admitted {
            Ok((frame, key, _permit)) => {
                let mut node = Node::new(self.namespace(key), self.limits, queue, frame);
                let reason = poll_fn(|context| node.poll(&mut messages, context)).await;
                queue = node.end(reason);
            }
            Err(why) => queue.push(BINARY, &[], &encode(&FromRelay::Refused(why), Vec::new())),
        }

        // Closing a socket with unread input would reset it, and the peer could lose our last
        // frames.
        queue.push(OpCode::Control(Control::Close), &[], &[]);
        let (mut rest, mut nowhere) = (messages.into_inner(), io::sink());
        let closing = poll_fn(|context| queue.poll_close(context));
        let both = async { tokio::join!(closing, io::copy(&mut rest, &mut nowhere)) };
        timeout(self.limits.handshake, both).await.ok();
    }

    async fn first_frame(
        &self,
        messages: &mut (impl Stream<Item = Incoming> + Unpin),
    ) -> Result<Bytes, String> {
        let first = async {
            loop {
                match classify(messages.next().await) {
                    Ok(Message::Binary(frame)) => return Ok(frame),
                    Ok(_) => {}
                    Err(CloseReason::Refused(why) | CloseReason::Lost(why)) => return Err(why),
                }
            }
        };
        let limit = self.limits.handshake;
        let late = |_| format!("it did not introduce itself within {} s", limit.as_secs_f32());
        timeout(limit, first).await.map_err(late)?
    }

    fn namespace(&self, key: NamespaceKey) -> Arc<Mutex<Namespace>> {
        let mut namespaces = lock(&self.namespaces);
        namespaces.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let namespace = Arc::default();
            namespaces.retain(|_, namespace| namespace.strong_count() > 0);
            namespaces.insert(key, Arc::downgrade(&namespace));
            namespace
        })
    }
}

/// A connection that has been admitted to a namespace.
struct Node {
    namespace: Arc<Mutex<Namespace>>,
    connection: Connection,
    heartbeats: Interval,
    /// Heartbeat periods since the node last showed that it is alive.
    silent: u32,
    /// Back-pressure: the connection whose full send queue keeps this one from being read.
    blocked_by: Option<Connection>,
}

impl Node {
    fn new(
        namespace: Arc<Mutex<Namespace>>,
        limits: Limits,
        queue: SendQueue,
        hello_frame: Bytes,
    ) -> Self {
        let mut heartbeats = interval_at(Instant::now() + limits.heartbeat, limits.heartbeat);
        // After a pause of the relay itself, a burst of ticks would time out every node.
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let connection = lock(&namespace).add(queue);
        lock(&namespace).receive(connection, hello_frame, Waker::noop());
        Self { namespace, connection, heartbeats, silent: 0, blocked_by: None }
    }

    fn poll(
        &mut self,
        messages: &mut (impl Stream<Item = Incoming> + Unpin),
        context: &mut Context,
    ) -> Poll<CloseReason> {
        let mut step = || {
            // Heartbeats and writes come first, since reading may use up the task's Tokio budget.
            while self.heartbeats.poll_tick(context).is_ready() {
                self.heartbeat()?;
            }
            let written = lock(&self.namespace).queue(self.connection).poll_flush(context);
            self.read(messages, context)?;
            match written {
                Poll::Ready(Err(error)) => Err(lost(error)),
                _ => Ok(()),
            }
        };
        step().err().map_or(Poll::Pending, Poll::Ready)
    }

    fn read(
        &mut self,
        messages: &mut (impl Stream<Item = Incoming> + Unpin),
        context: &mut Context,
    ) -> Result<(), CloseReason> {
        loop {
            let namespace = lock(&self.namespace);
            if namespace.switch.is_closing(self.connection) {
                return Err(CloseReason::Lost("has left".into()));
            }
            self.blocked_by =
                self.blocked_by.filter(|&blocker| namespace.blocks(blocker, self.connection));
            drop(namespace);
            if self.blocked_by.is_some() {
                return Ok(());
            }
            let Poll::Ready(message) = messages.poll_next_unpin(context) else { return Ok(()) };
            self.silent = 0;
            let mut namespace = lock(&self.namespace);
            match classify(message)? {
                Message::Binary(frame) => {
                    self.blocked_by = namespace.receive(self.connection, frame, context.waker())
                }
                Message::Ping(data) => {
                    let (own, queue) = (self.connection, namespace.queue(self.connection));
                    queue.push(OpCode::Control(Control::Pong), &[], &data);
                    self.blocked_by = queue.block(own, context.waker()).then_some(own);
                }
                _ => {}
            }
        }
    }

    fn heartbeat(&mut self) -> Result<(), CloseReason> {
        let mut namespace = lock(&self.namespace);
        let queue = namespace.queue(self.connection);
        let stalled = queue.tick();
        queue.push(BINARY, &[], &encode(&FromRelay::Heartbeat, Vec::new()));
        // Under back-pressure we do not read the node's heartbeats. It counts as alive while it
        // reads.
        self.silent = if self.blocked_by.is_some() { stalled } else { self.silent + 1 };
        let (fault, periods) = if self.silent > MAX_MISSED_HEARTBEATS {
            let fault =
                if self.blocked_by.is_some() { "has read nothing" } else { "has been silent" };
            (fault, MAX_MISSED_HEARTBEATS)
        } else if stalled > MAX_STALLED_HEARTBEATS {
            ("has read nothing", MAX_STALLED_HEARTBEATS)
        } else {
            return Ok(());
        };
        let why = format!("{fault} for {} s", (self.heartbeats.period() * periods).as_secs_f32());
        queue.push(BINARY, &[], &encode(&FromRelay::Refused(format!("it {why}")), Vec::new()));
        Err(CloseReason::Lost(why))
    }

    fn end(self, reason: CloseReason) -> SendQueue {
        let mut namespace = lock(&self.namespace);
        if let CloseReason::Refused(why) = &reason {
            namespace.switch.refuse(self.connection, why);
        }
        let (CloseReason::Refused(why) | CloseReason::Lost(why)) = reason;
        namespace.remove(self.connection, &why).expect("a connection ends once")
    }
}

/// The task may be dropped at any point, as when its server shuts down.
impl Drop for Node {
    fn drop(&mut self) {
        lock(&self.namespace).remove(self.connection, "was dropped by the relay");
    }
}

/// Passes binary messages, pings and pongs, and turns all else into a reason to close.
fn classify(message: Option<Incoming>) -> Result<Message, CloseReason> {
    use tungstenite::Error::{Capacity, Io, Protocol};
    Err(match message {
        None
        | Some(
            Ok(Message::Close(_)) | Err(Protocol(ProtocolError::ResetWithoutClosingHandshake)),
        ) => CloseReason::Lost("closed its connection".into()),
        Some(Ok(Message::Text(_))) => {
            CloseReason::Refused("it sent text, and frames are binary".into())
        }
        Some(Ok(message)) => return Ok(message),
        Some(Err(Io(error))) => lost(error),
        Some(Err(Capacity(_))) => {
            CloseReason::Refused(format!("a frame is longer than {FRAME_LIMIT} bytes"))
        }
        Some(Err(error)) => CloseReason::Refused(error.to_string()),
    })
}

fn lost(error: io::Error) -> CloseReason {
    CloseReason::Lost(format!("lost its connection: {}", error.kind()))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
