use rmpi_wire::{NAME_LIMIT, NodeId};

use crate::comm::join::join;
use crate::error::Result;
use crate::far::talk::{AppContext, PortName, Question};
use crate::guest::List;
use crate::node::SLOT_LIMIT;
use crate::request::{Outcome, Purpose};
use crate::wit::{Processes, Program};
use crate::{Class, Engine, Error, abi};

/// The most programs in a spawned job, and the most bytes in all their names and arguments.
const PROGRAM_LIMIT: usize = 1 << 10;
const WORDS_LIMIT: usize = 256 << 10;

impl Engine {
    fn text(&self, text: List<u8>, limit: usize, class: Class, what: &str) -> Result<String> {
        if text.len() > limit {
            return Err(Error::new(class, format_args!("{what} is longer than {limit} bytes")));
        }
        String::from_utf8(self.rank.read_list(text)?)
            .map_err(|_| Error::new(class, format_args!("{what} is not UTF-8")))
    }

    fn port(&self, name: List<u8>) -> Result<String> {
        self.text(name, NAME_LIMIT, Class::Port, "the port's name")
    }

    fn service(&self, name: List<u8>, class: Class) -> Result<String> {
        self.text(name, NAME_LIMIT, class, "the service's name")
    }

    /// A request for an agent's answer, which is written to the guest as far as it has room.
    fn consult(
        &mut self,
        node: NodeId,
        question: Question,
        (into, room): (u32, u32),
    ) -> Result<u32> {
        self.lifecycle.ensure_open()?;
        let (rank, into) = (self.rank.clone(), self.rank.guest_bytes(into, room.into())?);
        self.spawn(abi::COMM_NULL, Purpose::Local("an answer about a port"), async move {
            let answer =
                rank.ask(node, question).await.map_err(|error| error.unless_lost(Class::Port))?;
            let bytes = into.len().min(answer.len() as u64);
            into.write(&*rank.seams, 0, &answer[..bytes as usize]);
            Ok(Outcome { bytes, ..Outcome::EMPTY })
        })
    }

    /// Starts a call whose `question`, given the caller's group, only its root asks.
    fn join_others(
        &mut self,
        (handle, root): (u32, i32),
        (name, class): (&'static str, Class),
        question: impl FnOnce(&Self, Vec<u64>) -> Result<(NodeId, Question)>,
    ) -> Result<u32> {
        let comm = self.comm(handle)?.clone();
        comm.ensure_intra()?;
        let size = comm.size();
        ensure!(
            (root as u32) < size,
            Root,
            "the root {root} is not in a communicator of {size} ranks"
        );
        let question =
            (comm.rank == root as u32).then(|| question(self, comm.group.encode().collect()));
        self.construct(handle, comm, name, |channel| join(channel, root as u32, question, class))
    }

    fn launches(&self, programs: List<Program>, words: List<u8>) -> Result<Vec<AppContext>> {
        ensure!(
            (1..=PROGRAM_LIMIT).contains(&programs.len()),
            Arg,
            "from 1 to {PROGRAM_LIMIT} programs can be spawned at once"
        );
        let text = self.text(words, WORDS_LIMIT, Class::Spawn, "the text of the commands")?;
        let (mut words, mut total) = (text.split_terminator('\0').map(String::from), 0);
        let launch = |Program { words: count, ranks }| {
            ensure!(ranks > 0, Arg, "{ranks} processes cannot be spawned");
            total += ranks as u32;
            ensure!(
                total < SLOT_LIMIT,
                Spawn,
                "a spawned job must have fewer than {SLOT_LIMIT} ranks"
            );
            let mut words = words.by_ref().take(count as usize);
            let command = words.next().ok_or_else(|| error!(Arg, "a program has no command"))?;
            Ok(AppContext { command, arguments: words.collect(), ranks: ranks as u32 })
        };
        self.rank.read_list(programs)?.into_iter().map(launch).collect()
    }
}

const NOWHERE: (u32, u32) = (0, 0);

impl Processes for Engine {
    fn open_port(&mut self, into: u32, capacity: u32) -> Result<u32> {
        self.consult(self.rank.node.id(), Question::OpenPort, (into, capacity))
    }

    fn close_port(&mut self, port: List<u8>) -> Result<u32> {
        let PortName { node, key } = self.port(port)?.parse()?;
        self.consult(node, Question::ClosePort(key), NOWHERE)
    }

    fn meet(
        &mut self,
        comm: u32,
        root: i32,
        port: List<u8>,
        accepting: bool,
        timeout: f64,
    ) -> Result<u32> {
        let name = if accepting { "MPI_Comm_accept" } else { "MPI_Comm_connect" };
        self.join_others((comm, root), (name, Class::Port), |engine, group| {
            ensure!(!timeout.is_nan(), InfoValue, "the timeout is not a number of seconds");
            let PortName { node, key } = engine.port(port)?.parse()?;
            let seconds = (0.0..f64::INFINITY).contains(&timeout).then_some(timeout);
            Ok((node, Question::Meet { port: key, accepting, seconds, group }))
        })
    }

    fn publish(&mut self, service: List<u8>, port: List<u8>) -> Result<u32> {
        let (service, port) = (self.service(service, Class::Service)?, self.port(port)?);
        self.consult(self.rank.node.id(), Question::Publish { service, port }, NOWHERE)
    }

    fn unpublish(&mut self, service: List<u8>, port: List<u8>) -> Result<u32> {
        let (service, port) = (self.service(service, Class::Service)?, self.port(port)?);
        self.consult(self.rank.node.id(), Question::Unpublish { service, port }, NOWHERE)
    }

    fn lookup(&mut self, service: List<u8>, into: u32, capacity: u32) -> Result<u32> {
        let service = self.service(service, Class::Name)?;
        self.consult(self.rank.node.id(), Question::Lookup { service }, (into, capacity))
    }

    fn spawn(
        &mut self,
        comm: u32,
        root: i32,
        programs: List<Program>,
        words: List<u8>,
    ) -> Result<u32> {
        self.join_others((comm, root), ("MPI_Comm_spawn", Class::Spawn), |engine, group| {
            let programs = engine.launches(programs, words)?;
            Ok((engine.rank.node.id(), Question::Spawn { programs, group }))
        })
    }
}
