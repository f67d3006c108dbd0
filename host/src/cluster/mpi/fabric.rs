//! One process's share of the routing: its lines, its heartbeat, and on rank 0 the centre.

use std::collections::{BTreeMap, VecDeque};
use std::mem;

use bytes::Bytes;
use rmpi_wire::{
    FromRelay, JobId, PACKET_HEADER, SILENCE_LIMIT, SILENT_PULSES, address, decode, stamp,
};

use super::centre::{CENTRE, Centre};
use super::library::{Mpi, Transfer};
use super::post::{Message, Post, Tag, foreign};
use crate::cluster::LinkError;

#[derive(Default)]
pub struct Line {
    pub frames: VecDeque<Bytes>,
    /// Whether it has been told that there is no room.
    pub wants_room: bool,
}

/// This process's node of the launched job.
enum Own {
    Absent,
    /// With the packets of nodes that have heard of the start before this one.
    Waiting {
        line: u32,
        early: Vec<Message>,
    },
    Seated {
        line: u32,
        job: JobId,
    },
}

/// A process ends in these steps, so that `MPI_Finalize` finds no message on its way.
enum Stage {
    Open,
    /// Rank 0 stays here until no process needs it.
    Done,
    Sealed,
    InBarrier(Transfer),
    Quiet,
}

pub struct Fabric {
    pub post: Post,
    pub lines: BTreeMap<u32, Line>,
    newest: u32,
    own: Own,
    centre: Option<Centre>,
    /// Pulses since the centre was heard.
    silent: u32,
    stage: Stage,
}

impl Fabric {
    pub fn new(mpi: Mpi) -> Self {
        let centre = (mpi.rank == CENTRE).then(|| Centre::new(mpi.size));
        let (post, lines) = (Post::new(mpi), BTreeMap::new());
        Self { post, lines, newest: 0, own: Own::Absent, centre, silent: 0, stage: Stage::Open }
    }

    /// Opens a line, for this process's node of the launched job or for a job of its own.
    pub fn connect(&mut self, is_own: bool) -> Result<u32, LinkError> {
        if !self.is_open() || is_own && !matches!(self.own, Own::Absent) {
            return Err(LinkError::new("the cluster's MPI carries only one launched job"));
        }
        self.newest += 1;
        self.lines.insert(self.newest, Line::default());
        if is_own {
            self.own = Own::Waiting { line: self.newest, early: Vec::new() };
        }
        Ok(self.newest)
    }

    pub fn hang_up(&mut self, line: u32) -> Result<(), LinkError> {
        self.lines.remove(&line);
        self.post.send(CENTRE, Tag::HangUp, line.to_le_bytes().into())
    }

    pub fn send(&mut self, line: u32, mut frame: Vec<u8>) -> Result<(), LinkError> {
        if let (Own::Seated { line: own, job }, Some(to)) = (&self.own, address(&frame))
            && (*own, *job) == (line, to.job())
            && to.index() < self.post.mpi.size
        {
            return self.post.send(to.index(), Tag::Direct, frame);
        }
        frame.extend(line.to_le_bytes());
        self.post.send(CENTRE, Tag::Up, frame)
    }

    /// Advances what is being sent, and takes in one message. Returns whether there was one.
    pub fn advance(&mut self) -> Result<bool, LinkError> {
        self.post.flush()?;
        let Some(message) = self.post.receive()? else { return Ok(false) };
        if message.from == CENTRE {
            self.silent = 0;
        }
        self.accept(message).map(|()| true)
    }

    fn accept(&mut self, mut message: Message) -> Result<(), LinkError> {
        let from = message.from;
        let mut line = || {
            let line =
                u32::from_le_bytes(*message.bytes.last_chunk().ok_or_else(|| foreign(from))?);
            message.bytes.truncate(message.bytes.len() - size_of::<u32>());
            Ok(line)
        };
        let centre = self.centre.as_mut().and_then(|centre| centre.hear(from).then_some(centre));
        match (message.tag, centre) {
            (Tag::Direct, _) => self.accept_direct(message)?,
            (Tag::Down, _) => self.accept_down(line()?, message.bytes)?,
            (Tag::Up, Some(centre)) => centre.receive(from, line()?, message.bytes),
            (Tag::HangUp, Some(centre)) => centre.hang_up(from, line()?),
            (Tag::Done, Some(centre)) => centre.dismiss(from, "has ended"),
            _ => {}
        }
        self.centre.as_mut().map_or(Ok(()), |centre| centre.deliver(&mut self.post))
    }

    fn accept_direct(&mut self, mut message: Message) -> Result<(), LinkError> {
        match self.own {
            Own::Absent => {}
            Own::Waiting { ref mut early, .. } => early.push(message),
            Own::Seated { line, job } => {
                let header = message.bytes.first_chunk_mut::<PACKET_HEADER>();
                *header.ok_or_else(|| foreign(message.from))? = stamp(job.node(message.from));
                self.deliver(line, message.bytes);
            }
        }
        Ok(())
    }

    fn accept_down(&mut self, line: u32, frame: Vec<u8>) -> Result<(), LinkError> {
        let mut held = Vec::new();
        if let Own::Waiting { line: own, early } = &mut self.own
            && *own == line
            && let Ok((FromRelay::Start(seat), _)) = decode(&frame)
        {
            held = mem::take(early);
            self.own = Own::Seated { line, job: seat.node.job() };
        }
        self.deliver(line, frame);
        held.into_iter().try_for_each(|message| self.accept_direct(message))
    }

    fn deliver(&mut self, line: u32, frame: Vec<u8>) {
        if let Some(line) = self.lines.get_mut(&line) {
            line.frames.push_back(self.post.buffers.lend(frame));
        }
    }

    /// Sends and counts a pulse. They go between the centre and each process, rank 0 included.
    pub fn tick(&mut self) -> Result<(), LinkError> {
        self.silent += 1;
        if self.silent > SILENT_PULSES {
            let seconds = SILENCE_LIMIT.as_secs();
            return Err(LinkError::new(format!("node {CENTRE} has been silent for {seconds} s")));
        }
        match (&self.stage, &mut self.centre) {
            (Stage::Open | Stage::Done, Some(centre)) => {
                centre.tick();
                centre.deliver(&mut self.post)?;
                (0..self.post.mpi.size)
                    .try_for_each(|to| self.post.send(to, Tag::Pulse, Vec::new()))
            }
            (Stage::Open, None) => self.post.send(CENTRE, Tag::Pulse, Vec::new()),
            _ => Ok(()),
        }
    }

    pub fn is_open(&self) -> bool {
        matches!(self.stage, Stage::Open)
    }

    /// Begins to end, if it has not yet.
    pub fn close(&mut self) -> Result<(), LinkError> {
        if self.is_open() {
            self.stage = Stage::Done;
            self.post.send(CENTRE, Tag::Done, Vec::new())?;
        }
        Ok(())
    }

    /// Takes the next step of ending if it can, and returns whether MPI may now be finalized.
    pub fn wind_down(&mut self) -> Result<bool, LinkError> {
        match &mut self.stage {
            Stage::Done if !self.centre.as_ref().is_some_and(Centre::is_needed) => {
                if self.centre.as_ref().is_some_and(|centre| centre.has_lost_process) {
                    return Err(LinkError::new("a node has been lost"));
                }
                self.post.seal()?;
                self.stage = Stage::Sealed;
            }
            Stage::Sealed if self.post.is_idle() => {
                self.stage = Stage::InBarrier(self.post.mpi.barrier()?);
            }
            Stage::InBarrier(barrier) => {
                self.stage = match self.post.mpi.finish(barrier)? {
                    Some(_) => Stage::Quiet,
                    None => return Ok(false),
                };
            }
            _ => {}
        }
        Ok(matches!(self.stage, Stage::Quiet) && self.post.is_idle())
    }
}
