//! Serves WebSocket connections, each in one task from its handshake to its close.

use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::{Arc, Mutex, Weak};
use std::task::Waker;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use rmpi_wire::{Connection, FromRelay, Resume, parse_hello};
use tokio::io::{self, AsyncRead, AsyncWrite};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Control, OpCode};

use crate::connection::{CloseReason, Incoming, Node, classify, lock};
use crate::namespace::Namespace;
use crate::send_queue::SendQueue;
use crate::{Limits, NamespaceKey, websocket_config};

/// A relay without its listener, for use inside another server too.
pub struct Hub {
    limits: Limits,
    permits: Arc<Semaphore>,
    namespaces: Mutex<HashMap<NamespaceKey, Weak<Mutex<Namespace>>>>,
}

enum Admission {
    New(OwnedSemaphorePermit),
    Resumed(Connection),
}

impl Hub {
    /// A relay with no connections yet.
    pub fn new(limits: Limits) -> Self {
        let permits = Arc::new(Semaphore::new(limits.connections.min(Semaphore::MAX_PERMITS)));
        Self { limits, permits, namespaces: Mutex::default() }
    }

    /// Serves a stream that has just been upgraded to a WebSocket, until its node has left, is lost,
    /// or has resumed on another. `admit` takes the node's token, and gives its namespace or why it
    /// is refused.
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
        let mut queue = Some(SendQueue::new(Box::pin(writing)));

        let first = self.first_frame(&mut messages).await;
        match first.and_then(|frame| self.join(frame, admit, &mut queue)) {
            Ok(mut node) => {
                let reason = poll_fn(|context| node.poll(&mut messages, context)).await;
                if node.awaits_resumption(&reason) {
                    drop(messages);
                    // This ends with the node's silence, or when another task has taken over.
                    poll_fn(|context| node.poll(&mut stream::pending(), context)).await;
                    node.end(reason);
                    return;
                }
                queue = node.end(reason);
            }
            Err(why) => queue.iter_mut().for_each(|it| it.say(&FromRelay::Refused(why.clone()))),
        }
        let Some(mut queue) = queue else { return };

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
                match classify(messages.next().await).map_err(CloseReason::into_text)? {
                    Message::Binary(frame) => return Ok(frame),
                    _ => continue,
                }
            }
        };
        let limit = self.limits.handshake;
        let late = |_| format!("it did not introduce itself within {} s", limit.as_secs_f32());
        timeout(limit, first).await.map_err(late)?
    }

    /// Starts or resumes a node's session. It takes the queue, unless it refuses the node.
    fn join(
        &self,
        hello_frame: Bytes,
        admit: impl FnOnce(Option<&str>) -> Result<NamespaceKey, String>,
        queue: &mut Option<SendQueue>,
    ) -> Result<Node, String> {
        let hello = parse_hello(&hello_frame)?;
        let shared = self.namespace(admit(hello.token.as_deref())?);
        let mut namespace = lock(&shared);
        let admission = self.admission(&mut namespace, hello.resume)?;
        let queue = queue.take().expect("a connection joins once");
        let (connection, generation) = match admission {
            Admission::Resumed(connection) => (connection, namespace.resume(connection, queue)),
            Admission::New(permit) => {
                let connection = namespace.add(queue, hello.resume.map(|it| it.session), permit);
                namespace.receive(connection, hello_frame, Waker::noop());
                (connection, 0)
            }
        };
        drop(namespace);
        Ok(Node::new(shared, connection, generation, hello.resume.is_some(), self.limits))
    }

    fn admission(
        &self,
        namespace: &mut Namespace,
        resume: Option<Resume>,
    ) -> Result<Admission, String> {
        if let Some(resume) = resume {
            match namespace.find(resume).map_err(|error| error.to_string())? {
                Some(connection) => return Ok(Admission::Resumed(connection)),
                None if resume.received > 0 => {
                    return Err("it came back too late, or the relay has been restarted".into());
                }
                None => {}
            }
        }
        let full = |_| format!("the relay is full, with {} connections", self.limits.connections);
        self.permits.clone().try_acquire_owned().map(Admission::New).map_err(full)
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
