//! A connection that has been admitted to a namespace: its frames, its heartbeat and its end.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use rmpi_wire::{
    Connection, FRAME_LIMIT, FromRelay, MAX_MISSED_HEARTBEATS, RESEND_WINDOW, ToRelay, address,
    decode, window_cost,
};
use tokio::io;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};
use tokio_tungstenite::tungstenite::error::ProtocolError;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::{self, Message};

use crate::Limits;
use crate::limits::{GOING_AWAY_HEARTBEATS, MAX_STALLED_HEARTBEATS};
use crate::namespace::Namespace;
use crate::send_queue::SendQueue;

/// Why a connection ends. But for a refusal's, its text follows the node's name: "closed its
/// connection".
pub enum CloseReason {
    /// The node violated the protocol, and is told how.
    Refused(String),
    /// The node has gone.
    Lost(String),
    /// The node may resume its session within so many heartbeat periods.
    Dropped(String, u32),
}

impl CloseReason {
    pub fn into_text(self) -> String {
        let (Self::Refused(text) | Self::Lost(text) | Self::Dropped(text, _)) = self;
        text
    }
}

pub type Incoming = tungstenite::Result<Message>;

pub struct Node {
    namespace: Arc<Mutex<Namespace>>,
    connection: Connection,
    generation: u64,
    is_resumable: bool,
    heartbeats: Interval,
    /// Heartbeat periods since the node last showed that it is alive.
    silent: u32,
    /// Back-pressure: the connection whose full send queue keeps this one's frames from being handled.
    blocked_by: Option<Connection>,
    /// The frames that have been read meanwhile, to get at the acknowledgements behind them. Two
    /// nodes that block each other would otherwise never make room in their queues.
    held: VecDeque<Bytes>,
    held_bytes: usize,
}

impl Node {
    pub fn new(
        namespace: Arc<Mutex<Namespace>>,
        connection: Connection,
        generation: u64,
        is_resumable: bool,
        limits: Limits,
    ) -> Self {
        let mut heartbeats = interval_at(Instant::now() + limits.heartbeat, limits.heartbeat);
        // After a pause of the relay itself, a burst of ticks would time out every node.
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (silent, blocked_by, held, held_bytes) = Default::default();
        Self {
            namespace,
            connection,
            generation,
            is_resumable,
            heartbeats,
            silent,
            blocked_by,
            held,
            held_bytes,
        }
    }

    /// Locks the namespace, unless the node has resumed on another connection.
    fn enter<'a>(
        &self,
        shared: &'a Mutex<Namespace>,
    ) -> Result<MutexGuard<'a, Namespace>, CloseReason> {
        let namespace =
            Some(lock(shared)).filter(|it| it.is_current(self.connection, self.generation));
        namespace.ok_or_else(|| CloseReason::Lost("has resumed".into()))
    }

    pub fn poll(
        &mut self,
        messages: &mut (impl Stream<Item = Incoming> + Unpin),
        context: &mut Context,
    ) -> Poll<CloseReason> {
        let shared = self.namespace.clone();
        let mut step = || {
            // Heartbeats and writes come first, since reading may use up the task's Tokio budget.
            while self.heartbeats.poll_tick(context).is_ready() {
                self.heartbeat(self.enter(&shared)?.queue(self.connection))?;
            }
            let written = self.enter(&shared)?.queue(self.connection).poll_flush(context);
            self.read(&shared, messages, context)?;
            match written {
                Poll::Ready(Err(error)) => Err(dropped(error)),
                _ => Ok(()),
            }
        };
        step().err().map_or(Poll::Pending, Poll::Ready)
    }

    /// A node that keeps to its window never has more than this limit held.
    fn is_read(&self) -> bool {
        self.blocked_by.is_none()
            || self.is_resumable && self.held_bytes <= RESEND_WINDOW + 2 * FRAME_LIMIT
    }

    fn read(
        &mut self,
        shared: &Mutex<Namespace>,
        messages: &mut (impl Stream<Item = Incoming> + Unpin),
        context: &mut Context,
    ) -> Result<(), CloseReason> {
        loop {
            let mut namespace = self.enter(shared)?;
            if namespace.switch.is_closing(self.connection) {
                return Err(CloseReason::Lost("has left".into()));
            }
            self.blocked_by =
                self.blocked_by.filter(|&blocker| namespace.blocks(blocker, self.connection));
            if let Some(frame) = self.held.pop_front_if(|_| self.blocked_by.is_none()) {
                self.held_bytes -= window_cost(&frame);
                self.handle(&mut namespace, frame, context);
                continue;
            }
            drop(namespace);
            if !self.is_read() {
                return Ok(());
            }
            let Poll::Ready(message) = messages.poll_next_unpin(context) else { return Ok(()) };
            self.silent = 0;
            let mut namespace = self.enter(shared)?;
            match classify(message)? {
                Message::Binary(frame) => self.take(&mut namespace, frame, context)?,
                Message::Ping(data) => namespace.queue(self.connection).pong(&data),
                _ => {}
            }
        }
    }

    fn take(
        &mut self,
        namespace: &mut Namespace,
        frame: Bytes,
        context: &Context,
    ) -> Result<(), CloseReason> {
        match address(&frame).is_none().then(|| decode(&frame)) {
            Some(Ok((ToRelay::Heartbeat, _))) => {}
            Some(Ok((ToRelay::Ack(count), _))) => {
                let taken = namespace.queue(self.connection).take_ack(count);
                taken.map_err(|error| CloseReason::Refused(error.to_string()))?;
            }
            _ if self.blocked_by.is_some() => {
                self.held_bytes += window_cost(&frame);
                // A copy, since a part of the read buffer would keep all of that alive.
                self.held.push_back(Bytes::copy_from_slice(&frame));
            }
            _ => self.handle(namespace, frame, context),
        }
        Ok(())
    }

    fn handle(&mut self, namespace: &mut Namespace, frame: Bytes, context: &Context) {
        namespace.queue(self.connection).count(&frame);
        self.blocked_by = namespace.receive(self.connection, frame, context.waker());
    }

    fn heartbeat(&mut self, queue: &mut SendQueue) -> Result<(), CloseReason> {
        let stalled = queue.tick();
        queue.say(&FromRelay::Heartbeat);
        queue.send_ack();
        // While we do not read the node's heartbeats, it counts as alive as long as it reads.
        self.silent = if self.is_read() { self.silent + 1 } else { stalled };
        let (fault, periods) = if self.silent > MAX_MISSED_HEARTBEATS {
            let fault = if self.is_read() { "has been silent" } else { "has read nothing" };
            (fault, MAX_MISSED_HEARTBEATS)
        } else if stalled > MAX_STALLED_HEARTBEATS {
            ("has read nothing", MAX_STALLED_HEARTBEATS)
        } else {
            return Ok(());
        };
        let why = format!("{fault} for {} s", (self.heartbeats.period() * periods).as_secs_f32());
        queue.say(&FromRelay::Refused(format!("it {why}")));
        Err(CloseReason::Lost(why))
    }

    /// Whether the session outlives a connection that has ended so. If it does, go on polling.
    pub fn awaits_resumption(&mut self, reason: &CloseReason) -> bool {
        let (&CloseReason::Dropped(_, periods), true) = (reason, self.is_resumable) else {
            return false;
        };
        let Ok(mut namespace) = self.enter(&self.namespace) else { return false };
        namespace.queue(self.connection).disconnect();
        drop(namespace);
        // What was held has not been acknowledged, so it comes again.
        (self.held, self.held_bytes) = Default::default();
        self.silent = MAX_MISSED_HEARTBEATS - periods;
        true
    }

    /// Ends the session and gives its queue, unless the node has resumed on another connection.
    pub fn end(self, reason: CloseReason) -> Option<SendQueue> {
        let mut namespace = self.enter(&self.namespace).ok()?;
        if let CloseReason::Refused(why) = &reason {
            namespace.switch.refuse(self.connection, why);
        }
        let mut queue = namespace.remove(self.connection, &reason.into_text())?;
        queue.send_ack();
        Some(queue)
    }
}

/// The task may be dropped at any point, as when its server shuts down.
impl Drop for Node {
    fn drop(&mut self) {
        if let Ok(mut namespace) = self.enter(&self.namespace) {
            namespace.remove(self.connection, "was dropped by the relay");
        }
    }
}

/// Passes binary messages, pings and pongs, and turns all else into a reason to close.
pub fn classify(message: Option<Incoming>) -> Result<Message, CloseReason> {
    use tungstenite::Error::{Capacity, Io, Protocol};
    let closed = || "closed its connection".into();
    Err(match message {
        Some(Ok(Message::Close(frame))) => match frame.map(|frame| frame.code) {
            None | Some(CloseCode::Normal) => CloseReason::Lost(closed()),
            Some(CloseCode::Away) => CloseReason::Dropped(closed(), GOING_AWAY_HEARTBEATS),
            Some(_) => CloseReason::Dropped(closed(), MAX_MISSED_HEARTBEATS),
        },
        None | Some(Err(Protocol(ProtocolError::ResetWithoutClosingHandshake))) => {
            CloseReason::Dropped(closed(), MAX_MISSED_HEARTBEATS)
        }
        Some(Ok(Message::Text(_))) => {
            CloseReason::Refused("it sent text, and frames are binary".into())
        }
        Some(Ok(message)) => return Ok(message),
        Some(Err(Io(error))) => dropped(error),
        Some(Err(Capacity(_))) => {
            CloseReason::Refused(format!("a frame is longer than {FRAME_LIMIT} bytes"))
        }
        Some(Err(error)) => CloseReason::Refused(error.to_string()),
    })
}

fn dropped(error: io::Error) -> CloseReason {
    CloseReason::Dropped(format!("lost its connection: {}", error.kind()), MAX_MISSED_HEARTBEATS)
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
