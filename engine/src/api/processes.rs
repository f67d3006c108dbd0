//! The interface `processes`: ports, published names, and spawning.

use rmpi_wire::{NAME_LIMIT, NodeId};

use crate::comm_create::dynamic::join;
use crate::error::Result;
use crate::guest::{Address, List};
use crate::node::SLOT_LIMIT;
use crate::query::{AppContext, PortName, Query};
use crate::request::Purpose;
use crate::transport::Outcome;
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

    /// Sends a query to an agent, and gives its request. As much of the reply as fits is written to the
    /// guest's buffer.
    fn query_agent(
        &mut self,
        node: NodeId,
        query: Query,
        (into, room): (Address, u32),
    ) -> Result<u32> {
        self.lifecycle.ensure_open()?;
        let (rank, into) = (self.rank.clone(), self.rank.guest_bytes(into, room.into())?);
        self.spawn(abi::COMM_NULL, Purpose::Local("an answer about a port"), async move {
            let answer = rank
                .query(node, query, &[])
                .await
                .map_err(|error| error.unless_lost(Class::Port))?;
            let bytes = into.len().min(answer.len() as u64);
            into.write(&*rank.host, 0, &answer[..bytes as usize]);
            Ok(Outcome { bytes, ..Outcome::EMPTY })
        })
    }

    /// Starts an accept, a connect or a spawn. Only the root calls `query`, with its encoded group, to
    /// say which agent to ask what.
    fn connect_or_spawn(
        &mut self,
        (handle, root): (u32, i32),
        (name, class): (&'static str, Class),
        query: impl FnOnce(&Self, Vec<u64>) -> Result<(NodeId, Query)>,
    ) -> Result<u32> {
        let comm = self.intracomm(handle)?;
        comm.check_root(root)?;
        let query =
            (comm.rank == root as u32).then(|| query(self, self.rank.encode_group(&comm.group)));
        self.construct(handle, comm, name, |channel| join(channel, root as u32, query, class))
    }

    fn app_contexts(&self, programs: List<Program>, words: List<u8>) -> Result<Vec<AppContext>> {
        ensure!(
            (1..=PROGRAM_LIMIT).contains(&programs.len()),
            Arg,
            "from 1 to {PROGRAM_LIMIT} programs can be spawned at once"
        );
        let text = self.text(words, WORDS_LIMIT, Class::Spawn, "the text of the commands")?;
        let (mut words, mut total) = (text.split_terminator('\0').map(String::from), 0);
        let app_context = |Program { words: count, ranks }| {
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
        self.rank.read_list(programs)?.into_iter().map(app_context).collect()
    }
}

const NOWHERE: (Address, u32) = (Address::NULL, 0);

impl Processes for Engine {
    fn open_port(&mut self, into: Address, capacity: u32) -> Result<u32> {
        self.query_agent(self.rank.node.id(), Query::OpenPort, (into, capacity))
    }

    fn close_port(&mut self, port: List<u8>) -> Result<u32> {
        let PortName { node, key } = self.port(port)?.parse()?;
        self.query_agent(node, Query::ClosePort(key), NOWHERE)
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
        self.connect_or_spawn((comm, root), (name, Class::Port), |engine, group| {
            ensure!(!timeout.is_nan(), InfoValue, "the timeout is not a number of seconds");
            let PortName { node, key } = engine.port(port)?.parse()?;
            let seconds = (0.0..f64::INFINITY).contains(&timeout).then_some(timeout);
            Ok((node, Query::Connect { port: key, accepting, seconds, group }))
        })
    }

    fn publish(&mut self, service: List<u8>, port: List<u8>) -> Result<u32> {
        let (service, port) = (self.service(service, Class::Service)?, self.port(port)?);
        self.query_agent(self.rank.node.id(), Query::Publish { service, port }, NOWHERE)
    }

    fn unpublish(&mut self, service: List<u8>, port: List<u8>) -> Result<u32> {
        let (service, port) = (self.service(service, Class::Service)?, self.port(port)?);
        self.query_agent(self.rank.node.id(), Query::Unpublish { service, port }, NOWHERE)
    }

    fn lookup(&mut self, service: List<u8>, into: Address, capacity: u32) -> Result<u32> {
        let service = self.service(service, Class::Name)?;
        self.query_agent(self.rank.node.id(), Query::Lookup { service }, (into, capacity))
    }

    fn spawn(
        &mut self,
        comm: u32,
        root: i32,
        programs: List<Program>,
        words: List<u8>,
    ) -> Result<u32> {
        self.connect_or_spawn((comm, root), ("MPI_Comm_spawn", Class::Spawn), |engine, group| {
            let programs = engine.app_contexts(programs, words)?;
            Ok((engine.rank.node.id(), Query::Spawn { programs, group }))
        })
    }
}
