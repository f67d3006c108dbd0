//! The protocol's client, on top of a *carrier*: a link that passes every kind of frame.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use rmpi_wire::{Client, Event, Hello, Seat};

use super::{Doorbell, Link, LinkError};

/// How often a node that waits for its job asks whether to stop.
const STOP_PERIOD: Duration = Duration::from_millis(20);

pub struct Session {
    carrier: Box<dyn Link>,
    client: Client,
    has_pulses: bool,
    began: Instant,
    /// The first error, which every later call repeats.
    health: Result<(), LinkError>,
}

impl Session {
    pub fn join(
        carrier: Box<dyn Link>,
        has_pulses: bool,
        hello: &Hello,
        waiting: &mut dyn FnMut(String),
        stop: &dyn Fn() -> bool,
    ) -> Result<(Seat, Box<dyn Link>), LinkError> {
        let (client, greeting) = Client::new(hello, Duration::ZERO);
        let doorbell = carrier.doorbell();
        let mut session =
            Self { carrier, client, has_pulses, began: Instant::now(), health: Ok(()) };
        session.send(greeting)?;
        while !stop() {
            session.flush()?;
            match session.next()? {
                Some((Event::Start(seat), _)) => return Ok((seat, Box::new(session))),
                Some((Event::Waiting(words), _)) => waiting(words),
                Some(_) => {}
                None => doorbell.wait(STOP_PERIOD),
            }
        }
        Err(LinkError::new("the job was stopped before it had started"))
    }

    fn next(&mut self) -> Result<Option<(Event, Bytes)>, LinkError> {
        let Some(frame) = self.carrier.receive()? else {
            if self.has_pulses {
                self.client.check(self.began.elapsed()).map_err(LinkError::new)?;
            }
            return Ok(None);
        };
        let event = self.client.receive(&frame, self.began.elapsed()).map_err(LinkError::new)?;
        if let Some(reply) = self.client.reply().filter(|_| self.has_pulses) {
            self.carrier.send(reply)?;
            self.carrier.flush()?;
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
        self.carrier.used_buffer(capacity)
    }

    fn send(&mut self, frame: Vec<u8>) -> Result<(), LinkError> {
        self.attempt(|session| session.carrier.send(frame))
    }

    fn flush(&mut self) -> Result<(), LinkError> {
        self.attempt(|session| session.carrier.flush())
    }

    fn has_room(&self) -> bool {
        self.carrier.has_room()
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
        self.carrier.doorbell()
    }

    fn close(self: Box<Self>) {
        if self.health.is_ok() {
            self.carrier.close();
        }
    }
}
