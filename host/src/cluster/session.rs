//! The client's side of the relay's protocol, over a transport that neither drops nor falls silent.
//! It joins the job, and passes on only the frames that are for the node's agent.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use rmpi_wire::{Client, Event, Hello, NodeIdentity};

use super::{Doorbell, Link, LinkError};

/// How often a node that waits for its job asks whether to stop.
const STOP_PERIOD: Duration = Duration::from_millis(20);

/// Takes events until the job starts or `stop` says so, and tells `waiting` for whom it waits.
pub fn await_start(
    mut next: impl FnMut() -> Result<Option<Event>, LinkError>,
    doorbell: &dyn Doorbell,
    waiting: &mut dyn FnMut(String),
    stop: &dyn Fn() -> bool,
) -> Result<NodeIdentity, LinkError> {
    while !stop() {
        match next()? {
            Some(Event::Start(identity)) => return Ok(identity),
            Some(Event::Waiting(text)) => waiting(text),
            Some(_) => {}
            None => doorbell.wait(STOP_PERIOD),
        }
    }
    Err(LinkError::new("the job was stopped before it had started"))
}

pub struct Session {
    transport: Box<dyn Link>,
    client: Client,
    /// The first error, which every later call repeats.
    health: Result<(), LinkError>,
}

impl Session {
    pub fn join(
        transport: impl Link + 'static,
        hello: &Hello,
        waiting: &mut dyn FnMut(String),
        stop: &dyn Fn() -> bool,
    ) -> Result<(NodeIdentity, Box<dyn Link>), LinkError> {
        let (client, hello_frame) = Client::new(hello, Duration::ZERO);
        let doorbell = transport.doorbell();
        let mut session = Self { transport: Box::new(transport), client, health: Ok(()) };
        session.send(hello_frame)?;
        let next = || {
            session.flush()?;
            Ok(session.next()?.map(|(event, _)| event))
        };
        Ok((await_start(next, &*doorbell, waiting, stop)?, Box::new(session)))
    }

    fn next(&mut self) -> Result<Option<(Event, Bytes)>, LinkError> {
        let Some(frame) = self.transport.receive()? else { return Ok(None) };
        let event = self.client.receive(&frame, Duration::ZERO).map_err(LinkError::new)?;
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
