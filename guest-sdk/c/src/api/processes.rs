//! Dynamic processes: spawning, ports and name publishing (MPI-5 sections 11.8 and 11.9).

use alloc::borrow::Cow;
use alloc::string::String;
use core::cell::Cell;

use rmpi_sys::processes::{self, Program};
use rmpi_sys::{address, communicators};

use super::communicators::create_child;
use super::prelude::*;
use crate::global::Global;
use crate::info;

/// The result of `MPI_Comm_get_parent`, from its first call on.
static PARENT: Global<Option<Comm>> = Global::new(None);

/// After the parent intercommunicator is freed, `MPI_Comm_get_parent` returns `MPI_COMM_NULL`.
pub fn forget_parent(freed: Comm) {
    PARENT.with(|parent| {
        *parent = parent.map(|comm| if comm == freed { MPI_COMM_NULL } else { comm })
    });
}

fn make_parent() -> Result<Comm> {
    let comm = communicators::parent()?;
    if comm != MPI_COMM_NULL {
        Object::new(Kind::Comm, comm)?.rename(b"MPI_COMM_PARENT");
    }
    Ok(comm)
}

pub fn MPI_Comm_get_parent(parent: Out<Comm>) -> Result {
    let comm = PARENT.with(|parent| *parent).map_or_else(make_parent, Ok)?;
    PARENT.with(|parent| *parent = Some(comm));
    store(parent, comm)
}

/// Creates a communicator from arguments that are significant only at the root, which gets them
/// from `read`. If they are invalid the root still takes part, with empty ones that the host
/// refuses, so that the call fails on all ranks and none hangs.
fn create_at_root<T: Default>(
    comm: Comm,
    root: i32,
    into: Out<Comm>,
    read: impl FnOnce() -> Result<T>,
    start: impl FnOnce(&T) -> core::result::Result<Request, i32>,
) -> Result {
    create_child(comm, MPI_INFO_NULL, into, || {
        let arguments =
            if communicators::describe(comm)?.rank == root { read() } else { Ok(T::default()) };
        let made = wait(start(arguments.as_ref().unwrap_or(&T::default()))?, None);
        arguments.and(made)
    })
}

/// A port name. One that is null or not UTF-8 matches no port, which the host reports.
fn name(text: Text<'_>) -> Cow<'_, str> {
    String::from_utf8_lossy(text.bytes.unwrap_or_default())
}

/// A service name, escaped if it is not UTF-8 so that different names stay different.
fn service(text: Text) -> Result<String> {
    let bytes = text.get()?;
    Ok(str::from_utf8(bytes)
        .map_or_else(|_| alloc::format!("{}", bytes.escape_ascii()), String::from))
}

/// Runs an operation in which the host writes a port name, and returns that as a C string.
fn write_port(
    into: TextOut,
    start: impl FnOnce(Address, u32) -> core::result::Result<Request, i32>,
) -> Result {
    let bytes = [const { Cell::new(0) }; MPI_MAX_PORT_NAME as usize];
    wait(start(address(bytes.as_ptr()), MPI_MAX_PORT_NAME as u32 - 1)?, None)?;
    let port: Vec<u8> = bytes.iter().map(Cell::get).take_while(|&byte| byte != 0).collect();
    into.write(&port, MPI_MAX_PORT_NAME).map(drop)
}

pub fn MPI_Open_port(info: Info, port_name: TextOut) -> Result {
    info::check_hints(info)?;
    write_port(port_name, processes::open_port)
}

pub fn MPI_Close_port(port_name: Text) -> Result {
    wait(processes::close_port(&name(port_name))?, None).map(drop)
}

/// The `timeout` hint in seconds, or a negative number if there is none.
fn timeout(info: Info) -> Result<f64> {
    let hints = info::hints(info)?;
    let Some(text) = hints.get("timeout") else { return Ok(-1.0) };
    let seconds = str::from_utf8(text).ok().and_then(|text| text.trim().parse().ok());
    seconds.filter(|&seconds: &f64| seconds >= 0.0).ok_or_else(|| {
        let text = text.escape_ascii();
        error!(MPI_ERR_INFO_VALUE, "the timeout \"{text}\" is not a number of seconds")
    })
}

family! {
    [$name, $accepting]
    [MPI_Comm_accept, true]
    [MPI_Comm_connect, false]
    =>
    pub fn $name(port_name: Text, info: Info, root: i32, comm: Comm, newcomm: Out<Comm>) -> Result {
        let read = || Ok((name(port_name), timeout(info)?));
        create_at_root(comm, root, newcomm, read, |(port, seconds)| {
            processes::meet(comm, root, port, $accepting, *seconds)
        })
    }
}

pub fn MPI_Publish_name(service_name: Text, info: Info, port_name: Text) -> Result {
    info::check_hints(info)?;
    port_name.within(MPI_MAX_PORT_NAME, MPI_ERR_PORT)?;
    wait(processes::publish(&service(service_name)?, &name(port_name))?, None).map(drop)
}

pub fn MPI_Unpublish_name(service_name: Text, info: Info, port_name: Text) -> Result {
    info::check_hints(info)?;
    wait(processes::unpublish(&service(service_name)?, &name(port_name))?, None).map(drop)
}

pub fn MPI_Lookup_name(service_name: Text, info: Info, port_name: TextOut) -> Result {
    info::check_hints(info)?;
    let service = service(service_name)?;
    write_port(port_name, |into, capacity| processes::lookup(&service, into, capacity))
}

/// The programs of a job to spawn, and their commands and arguments, each followed by a NUL.
#[derive(Default)]
struct Commands(Vec<Program>, String);

impl Commands {
    fn with(mut self, command: Text, argv: Strings, ranks: i32, info: Info) -> Result<Self> {
        info::check_hints(info)?;
        let arguments = argv.until_null()?;
        for word in [command.get()?].iter().chain(&arguments) {
            let word = str::from_utf8(word)
                .map_err(|_| error!(MPI_ERR_SPAWN, "a command or an argument is not UTF-8"))?;
            self.1.extend([word, "\0"]);
        }
        self.0.push(Program { words: arguments.len() as u32 + 1, ranks });
        Ok(self)
    }
}

fn spawn(
    (comm, root): (Comm, i32),
    into: Out<Comm>,
    codes: ArrayOut<i32>,
    read: impl FnOnce() -> Result<Commands>,
) -> Result {
    let requested = CCell::new(0);
    let result = create_at_root(comm, root, into, read, |Commands(programs, words)| {
        let ranks = programs.iter().map(|program| program.ranks.max(0));
        requested.set(ranks.fold(0, i32::saturating_add));
        processes::spawn(comm, root, programs, words)
    });
    // After a failure only the root knows how many processes were requested.
    let (count, code) = match &result {
        Ok(()) => (communicators::describe(into.get())?.remote_size, MPI_SUCCESS),
        Err(error) => (requested.get(), error.code),
    };
    if let (Ok(cells), true) = (codes.cells(count), codes.address() != 0) {
        cells.iter().for_each(|cell| cell.set(code));
    }
    result
}

pub fn MPI_Comm_spawn(
    command: Text,
    argv: Strings,
    maxprocs: i32,
    info: Info,
    root: i32,
    comm: Comm,
    intercomm: Out<Comm>,
    array_of_errcodes: ArrayOut<i32>,
) -> Result {
    spawn((comm, root), intercomm, array_of_errcodes, || {
        Commands::default().with(command, argv, maxprocs, info)
    })
}

pub fn MPI_Comm_spawn_multiple(
    count: i32,
    array_of_commands: Strings,
    array_of_argv: StringLists,
    array_of_maxprocs: Array<i32>,
    array_of_info: Array<Info>,
    root: i32,
    comm: Comm,
    intercomm: Out<Comm>,
    array_of_errcodes: ArrayOut<i32>,
) -> Result {
    spawn((comm, root), intercomm, array_of_errcodes, || {
        let (ranks, infos) = (array_of_maxprocs.items(count)?, array_of_info.handles(count)?);
        (0..ranks.len()).try_fold(Commands::default(), |commands, at| {
            let (command, argv) = (array_of_commands.text(at)?, array_of_argv.list(at)?);
            commands.with(command, argv, ranks[at], infos[at])
        })
    })
}
