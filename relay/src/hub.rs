//! Serves WebSocket connections, each in one task from its greeting to its end.

use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use rmpi_wire::{Connection, FRAME_LIMIT, FromRelay, SILENT_PULSES, encode, greeting};
use tokio::io::{self, AsyncRead, AsyncWrite};
use tokio::sync::Semaphore;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::error::ProtocolError;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Control, OpCode};
use tokio_tungstenite::tungstenite::{self, Message};

use crate::limits::STALLED_PULSES;
use crate::outbox::{BINARY, Outbox};
use crate::space::Space;
use crate::{Limits, SpaceKey, websocket_config};

/// A relay without its listener.
pub struct Hub {
    limits: Limits,
    places: Semaphore,
    spaces: Mutex<HashMap<SpaceKey, Weak<Mutex<Space>>>>,
}

/// Why a connection ends.
enum Ending {
    /// The node broke a rule, and is told which.
    Refused(String),
    /// What the node did, to follow its name.
    Gone(String),
}

type Incoming = tungstenite::Result<Message>;

impl Hub {
    /// A hub with no connections.
    pub fn new(limits: Limits) -> Self {
        let places = Semaphore::new(limits.connections.min(Semaphore::MAX_PERMITS));
        Self { limits, places, spaces: Mutex::default() }
    }

    /// Serves a stream that has just been upgraded to a WebSocket, until it ends. `admit` takes the
    /// node's token, and gives its name space or why it is refused.
    pub async fn serve(
        &self,
        stream: impl AsyncRead + AsyncWrite + Send + 'static,
        admit: impl FnOnce(Option<&str>) -> Result<SpaceKey, String>,
    ) {
        let (reading, writing) = io::split(stream);
        // All writing is the outbox's, that of pongs too.
        let reading = io::join(reading, io::sink());
        let mut messages =
            WebSocketStream::from_raw_socket(reading, Role::Server, Some(websocket_config())).await;
        let mut outbox = Outbox::new(writing);

        let admitted = self.first_frame(&mut messages).await.and_then(|frame| {
            let key = admit(greeting(&frame)?.token.as_deref())?;
            let full =
                |_| format!("the relay is full, with {} connections", self.limits.connections);
            Ok((frame, key, self.places.try_acquire().map_err(full)?))
        });
        match admitted {
            Ok((frame, key, _place)) => {
                let mut node = Node::new(self.space(key), self.limits, outbox, frame);
                let ending = poll_fn(|context| node.poll(&mut messages, context)).await;
                outbox = node.end(ending);
            }
            Err(why) => outbox.push(BINARY, &[], &encode(&FromRelay::Refused(why), Vec::new())),
        }

        // Closing a socket with unread input would reset it, and could lose our last words.
        outbox.push(OpCode::Control(Control::Close), &[], &[]);
        let (mut rest, mut nowhere) = (messages.into_inner(), io::sink());
        let closing = poll_fn(|context| outbox.poll_close(context));
        let both = async { tokio::join!(closing, io::copy(&mut rest, &mut nowhere)) };
        timeout(self.limits.handshake, both).await.ok();
    }

    async fn first_frame(
        &self,
        messages: &mut (impl Stream<Item = Incoming> + Unpin),
    ) -> Result<Bytes, String> {
        let first = async {
            loop {
                match sift(messages.next().await) {
                    Ok(Message::Binary(frame)) => return Ok(frame),
                    Ok(_) => {}
                    Err(Ending::Refused(why) | Ending::Gone(why)) => return Err(why),
                }
            }
        };
        let limit = self.limits.handshake;
        let late = |_| format!("it did not introduce itself within {} s", limit.as_secs_f32());
        timeout(limit, first).await.map_err(late)?
    }

    fn space(&self, key: SpaceKey) -> Arc<Mutex<Space>> {
        let mut spaces = lock(&self.spaces);
        spaces.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let space = Arc::default();
            spaces.retain(|_, space| space.strong_count() > 0);
            spaces.insert(key, Arc::downgrade(&space));
            space
        })
    }
}

/// A connection that has been admitted to a name space.
struct Node {
    space: Arc<Mutex<Space>>,
    connection: Connection,
    pulses: Interval,
    /// Pulses since it last showed that it lives.
    silent: u32,
    /// A connection with a full queue, for whose sake this one is not read.
    held_by: Option<Connection>,
}

impl Node {
    fn new(space: Arc<Mutex<Space>>, limits: Limits, outbox: Outbox, greeting: Bytes) -> Self {
        let mut pulses = interval_at(Instant::now() + limits.pulse, limits.pulse);
        // A relay that was itself held up must not blame its nodes.
        pulses.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let connection = lock(&space).add(outbox);
        lock(&space).receive(connection, greeting, Waker::noop());
        Self { space, connection, pulses, silent: 0, held_by: None }
    }

    fn poll(
        &mut self,
        messages: &mut (impl Stream<Item = Incoming> + Unpin),
        context: &mut Context,
    ) -> Poll<Ending> {
        let mut step = || {
            // Pulses and writing come first, since reading may use up the task's turn.
            while self.pulses.poll_tick(context).is_ready() {
                self.beat()?;
            }
            let written = lock(&self.space).outbox(self.connection).poll_flush(context);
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
    ) -> Result<(), Ending> {
        loop {
            let space = lock(&self.space);
            if space.switch.has_dismissed(self.connection) {
                return Err(Ending::Gone("has left".into()));
            }
            self.held_by = self.held_by.filter(|&holder| space.holds(holder, self.connection));
            drop(space);
            if self.held_by.is_some() {
                return Ok(());
            }
            let Poll::Ready(message) = messages.poll_next_unpin(context) else { return Ok(()) };
            self.silent = 0;
            let mut space = lock(&self.space);
            match sift(message)? {
                Message::Binary(frame) => {
                    self.held_by = space.receive(self.connection, frame, context.waker())
                }
                Message::Ping(data) => {
                    let (own, outbox) = (self.connection, space.outbox(self.connection));
                    outbox.push(OpCode::Control(Control::Pong), &[], &data);
                    self.held_by = outbox.hold(own, context.waker()).then_some(own);
                }
                _ => {}
            }
        }
    }

    fn beat(&mut self) -> Result<(), Ending> {
        let mut space = lock(&self.space);
        let outbox = space.outbox(self.connection);
        let stalled = outbox.tick();
        outbox.push(BINARY, &[], &encode(&FromRelay::Pulse, Vec::new()));
        // A node that we do not read cannot be heard. It shows that it lives by reading.
        self.silent = if self.held_by.is_some() { stalled } else { self.silent + 1 };
        let (fault, pulses) = match (self.silent > SILENT_PULSES, stalled > STALLED_PULSES) {
            (false, false) => return Ok(()),
            (true, _) if self.held_by.is_some() => ("has read nothing", SILENT_PULSES),
            (true, _) => ("has been silent", SILENT_PULSES),
            (false, true) => ("has read nothing", STALLED_PULSES),
        };
        let why = format!("{fault} for {} s", (self.pulses.period() * pulses).as_secs_f32());
        outbox.push(BINARY, &[], &encode(&FromRelay::Refused(format!("it {why}")), Vec::new()));
        Err(Ending::Gone(why))
    }

    fn end(self, ending: Ending) -> Outbox {
        let mut space = lock(&self.space);
        if let Ending::Refused(why) = &ending {
            space.switch.refuse(self.connection, why);
        }
        let (Ending::Refused(why) | Ending::Gone(why)) = ending;
        space.remove(self.connection, &why).expect("a connection ends once")
    }
}

/// The task may be dropped at any point, as when its server shuts down.
impl Drop for Node {
    fn drop(&mut self) {
        lock(&self.space).remove(self.connection, "was dropped by the relay");
    }
}

/// Lets binary messages, pings and pongs through.
fn sift(message: Option<Incoming>) -> Result<Message, Ending> {
    use tungstenite::Error::{Capacity, Io, Protocol};
    Err(match message {
        None
        | Some(
            Ok(Message::Close(_)) | Err(Protocol(ProtocolError::ResetWithoutClosingHandshake)),
        ) => Ending::Gone("closed its connection".into()),
        Some(Ok(Message::Text(_))) => Ending::Refused("it sent text, and frames are binary".into()),
        Some(Ok(message)) => return Ok(message),
        Some(Err(Io(error))) => lost(error),
        Some(Err(Capacity(_))) => {
            Ending::Refused(format!("a frame is longer than {FRAME_LIMIT} bytes"))
        }
        Some(Err(error)) => Ending::Refused(error.to_string()),
    })
}

fn lost(error: io::Error) -> Ending {
    Ending::Gone(format!("lost its connection: {}", error.kind()))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
