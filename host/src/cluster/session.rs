//! The client's side of the relay's protocol, over any transport. It joins the job and answers
//! heartbeats, and passes on only the frames that are for the node's agent.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use rmpi_wire::{Client, Event, Hello, NodeIdentity};

use super::{Doorbell, Link, LinkError};

/// How often a node that waits for its job asks whether to stop.
const STOP_PERIOD: Duration = Duration::from_millis(20);

pub struct Session {
    transport: Box<dyn Link>,
    client: Client,
    has_heartbeats: bool,
    began: Instant,
    /// The first error, which every later call repeats.
    health: Result<(), LinkError>,
}

impl Session {
    pub fn join(
        transport: Box<dyn Link>,
        has_heartbeats: bool,
        hello: &Hello,
        waiting: &mut dyn FnMut(String),
        stop: &dyn Fn() -> bool,
    ) -> Result<(NodeIdentity, Box<dyn Link>), LinkError> {
        let (client, hello_frame) = Client::new(hello, Duration::ZERO);
        let doorbell = transport.doorbell();
        let mut session =
            Self { transport, client, has_heartbeats, began: Instant::now(), health: Ok(()) };
        session.send(hello_frame)?;
        while !stop() {
            session.flush()?;
            match session.next()? {
                Some((Event::Start(identity), _)) => return Ok((identity, Box::new(session))),
                Some((Event::Waiting(text), _)) => waiting(text),
                Some(_) => {}
                None => doorbell.wait(STOP_PERIOD),
            }
        }
        Err(LinkError::new("the job was stopped before it had started"))
    }

    fn next(&mut self) -> Result<Option<(Event, Bytes)>, LinkError> {
        let Some(frame) = self.transport.receive()? else {
            if self.has_heartbeats {
                self.client.check(self.began.elapsed()).map_err(LinkError::new)?;
            }
            return Ok(None);
        };
        let event = self.client.receive(&frame, self.began.elapsed()).map_err(LinkError::new)?;
        if let Some(reply) = self.client.reply().filter(|_| self.has_heartbeats) {
            self.transport.send(reply)?;
            self.transport.flush()?;
        }
        Ok(Some((event, frame)))
    }

    fn attempt<T>(
        &mut self,
        action: impl FnOnce(&mut Self) -> Result<T, LinkError>,
    ) -> Result<T, LinkError> {
        self.health.clone()?;
        action(self).inspect_err(|error| self.health = Err(error.clone()))
    }
}

impl Link for Session {
    fn used_buffer(&mut self, capacity: usize) -> Vec<u8> {
        self.transport.used_buffer(capacity)
    }

    fn send(&mut self, frame: Vec<u8>) -> Result<(), LinkError> {
        self.attempt(|session| session.transport.send(frame))
    }

    fn flush(&mut self) -> Result<(), LinkError> {
        self.attempt(|session| session.transport.flush())
    }

    fn has_room(&self) -> bool {
        self.transport.has_room()
    }

    fn receive(&mut self) -> Result<Option<Bytes>, LinkError> {
        loop {
            match self.attempt(Self::next)? {
                Some((Event::Traffic, frame)) => return Ok(Some(frame)),
                Some(_) => {}
                None => return Ok(None),
            }
        }
    }

    fn doorbell(&self) -> Arc<dyn Doorbell> {
        self.transport.doorbell()
    }

    fn close(self: Box<Self>) {
        if self.health.is_ok() {
            self.transport.close();
        }
    }
}
