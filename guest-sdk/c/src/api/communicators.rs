//! Communicators (MPI-5 sections 7.4 and 7.6).

use alloc::string::{String, ToString};

use rmpi_sys::groups::ProcessSet;
use rmpi_sys::{communicators, environment, requests};

use super::prelude::*;
use super::sessions::process_set;
use crate::objects::Handler;
use crate::{attributes, errhandlers, info};

const RESOURCE_TYPE: &str = "mpi_hw_resource_type";
/// The hardware resource type for ranks that can share memory.
pub const SHARED_MEMORY: &str = "mpi_shared_memory";

fn object(handle: Comm) -> Object {
    Object { kind: Kind::Comm, handle }
}

/// Sets the error handler and the hints of a new communicator, which may be `MPI_COMM_NULL`.
fn initialize(made: Comm, handler: Handler, hints: Info) -> Result<Comm> {
    if made != MPI_COMM_NULL {
        object(made).edit(|metadata| metadata.handler = Some(handler));
        object(made).set_hints(hints)?;
    }
    Ok(made)
}

/// Creates a communicator with `make`. It inherits the error handler of `parent`.
pub fn create_child(
    parent: Comm,
    hints: Info,
    into: Out<Comm>,
    make: impl FnOnce() -> Result<Comm>,
) -> Result {
    into.set(MPI_COMM_NULL);
    info::check_hints(hints)?;
    store(into, initialize(make()?, errhandlers::of(object(parent)), hints)?)
}

/// Creates a communicator from groups alone. With no parent, the caller names the error handler.
fn create_from_groups(
    stringtag: Text,
    hints: Info,
    errhandler: Errhandler,
    into: Out<Comm>,
    start: impl FnOnce(&str) -> core::result::Result<Request, i32>,
) -> Result {
    into.set(MPI_COMM_NULL);
    let handler = errhandlers::find(Kind::Comm, errhandler)?;
    info::check_hints(hints)?;
    // Escaped, so that tags that are not UTF-8 stay distinct.
    let tag: String =
        stringtag.within(MPI_MAX_STRINGTAG_LEN, MPI_ERR_ARG)?.escape_ascii().to_string();
    let made =
        wait(start(&tag)?, None).map_err(|error| error.on(RaisedOn::Errhandler(errhandler)))?;
    store(into, initialize(made, handler, hints)?)
}

pub fn MPI_Comm_rank(comm: Comm, rank: Out<i32>) -> Result {
    store(rank, communicators::describe(comm)?.rank)
}

pub fn MPI_Comm_size(comm: Comm, size: Out<i32>) -> Result {
    store(size, communicators::describe(comm)?.size)
}

pub fn MPI_Comm_remote_size(comm: Comm, size: Out<i32>) -> Result {
    let remote_size = communicators::describe(comm)?.remote_size;
    ensure!(remote_size > 0, MPI_ERR_COMM, "the communicator is not an intercommunicator");
    store(size, remote_size)
}

pub fn MPI_Comm_test_inter(comm: Comm, flag: Out<i32>) -> Result {
    store(flag, (communicators::describe(comm)?.remote_size > 0).into())
}

pub fn MPI_Comm_compare(comm1: Comm, comm2: Comm, result: Out<i32>) -> Result {
    store(result, communicators::compare(comm1, comm2)?)
}

pub fn MPI_Comm_dup(comm: Comm, newcomm: Out<Comm>) -> Result {
    MPI_Comm_dup_with_info(comm, MPI_INFO_NULL, newcomm)
}

pub fn MPI_Comm_dup_with_info(comm: Comm, info: Info, newcomm: Out<Comm>) -> Result {
    create_child(comm, info, newcomm, || {
        let made = communicators::duplicate(comm)?;
        if let Err(error) = attributes::copy_all(object(comm), object(made)) {
            object(made).forget();
            communicators::free(made)?;
            return Err(error);
        }
        Ok(made)
    })
}

pub fn MPI_Comm_idup(comm: Comm, newcomm: Out<Comm>, request: Out<Request>) -> Result {
    MPI_Comm_idup_with_info(comm, MPI_INFO_NULL, newcomm, request)
}

pub fn MPI_Comm_idup_with_info(
    comm: Comm,
    info: Info,
    newcomm: Out<Comm>,
    request: Out<Request>,
) -> Result {
    // Duplication needs no messages here, so it is done at once and the request is complete.
    match MPI_Comm_dup_with_info(comm, info, newcomm) {
        // Running out of communicators is reported by the request, as the operation's error.
        Err(error) if error.code == MPI_ERR_NO_MEM && error.cause.is_none() => {
            newcomm.set(MPI_COMM_NULL);
            return store(request, requests::failed(comm)?);
        }
        other => other?,
    }
    request.set(requests::create()?);
    Ok(requests::complete(request.get())?)
}

fn split(comm: Comm, color: i32, key: i32) -> Result<Comm> {
    wait(communicators::split(comm, color, key)?, None)
}

pub fn MPI_Comm_split(comm: Comm, color: i32, key: i32, newcomm: Out<Comm>) -> Result {
    create_child(comm, MPI_INFO_NULL, newcomm, || split(comm, color, key))
}

pub fn MPI_Comm_split_type(
    comm: Comm,
    split_type: i32,
    key: i32,
    info: Info,
    newcomm: Out<Comm>,
) -> Result {
    create_child(comm, info, newcomm, || {
        let (shape, hints) = (communicators::describe(comm)?, info::hints(info)?);
        let domain = environment::locate().memory_domain;
        let by_memory = hints.get(RESOURCE_TYPE) == Some(SHARED_MEMORY.as_bytes());
        let color = match split_type {
            MPI_COMM_TYPE_SHARED | MPI_COMM_TYPE_HW_UNGUIDED => domain,
            MPI_COMM_TYPE_HW_GUIDED | MPI_COMM_TYPE_RESOURCE_GUIDED if by_memory => domain,
            MPI_COMM_TYPE_RESOURCE_GUIDED => match hints.get("mpi_pset_name").map(process_set) {
                Some(Ok(ProcessSet::Everyone)) => 0,
                Some(Ok(ProcessSet::Alone)) => shape.rank,
                _ => MPI_UNDEFINED,
            },
            MPI_COMM_TYPE_HW_GUIDED | MPI_UNDEFINED => MPI_UNDEFINED,
            _ => return Err(error!(MPI_ERR_ARG, "{split_type} is not a split type")),
        };
        let made = split(comm, color, key)?;
        // The standard has an unguided split return a strict subset and name its resource type in
        // `info`, or else return `MPI_COMM_NULL`.
        let unguided = split_type == MPI_COMM_TYPE_HW_UNGUIDED && made != MPI_COMM_NULL;
        if unguided && communicators::describe(made)?.size == shape.size {
            communicators::free(made)?;
            return Ok(MPI_COMM_NULL);
        }
        if unguided && !matches!(info, MPI_INFO_NULL | MPI_INFO_ENV) {
            info::edit(info, |pairs| {
                pairs.set(RESOURCE_TYPE, SHARED_MEMORY);
                Ok(())
            })?;
        }
        Ok(made)
    })
}

pub fn MPI_Comm_create(comm: Comm, group: Group, newcomm: Out<Comm>) -> Result {
    create_child(comm, MPI_INFO_NULL, newcomm, || wait(communicators::create(comm, group)?, None))
}

pub fn MPI_Comm_create_group(comm: Comm, group: Group, tag: i32, newcomm: Out<Comm>) -> Result {
    create_child(comm, MPI_INFO_NULL, newcomm, || {
        wait(communicators::create_among(comm, group, tag)?, None)
    })
}

pub fn MPI_Comm_create_from_group(
    group: Group,
    stringtag: Text,
    info: Info,
    errhandler: Errhandler,
    newcomm: Out<Comm>,
) -> Result {
    create_from_groups(stringtag, info, errhandler, newcomm, |tag| {
        communicators::from_group(group, tag)
    })
}

pub fn MPI_Intercomm_create(
    local_comm: Comm,
    local_leader: i32,
    peer_comm: Comm,
    remote_leader: i32,
    tag: i32,
    newintercomm: Out<Comm>,
) -> Result {
    create_child(local_comm, MPI_INFO_NULL, newintercomm, || {
        let request =
            communicators::bridge(local_comm, local_leader, peer_comm, remote_leader, tag)?;
        wait(request, None)
    })
}

pub fn MPI_Intercomm_create_from_groups(
    local_group: Group,
    local_leader: i32,
    remote_group: Group,
    remote_leader: i32,
    stringtag: Text,
    info: Info,
    errhandler: Errhandler,
    newintercomm: Out<Comm>,
) -> Result {
    create_from_groups(stringtag, info, errhandler, newintercomm, |tag| {
        communicators::bridge_groups(local_group, local_leader, remote_group, remote_leader, tag)
    })
}

pub fn MPI_Intercomm_merge(intercomm: Comm, high: i32, newintracomm: Out<Comm>) -> Result {
    create_child(intercomm, MPI_INFO_NULL, newintracomm, || {
        wait(communicators::merge(intercomm, high != 0)?, None)
    })
}

pub fn MPI_Comm_free(comm: Out<Comm>) -> Result {
    let handle = comm.get();
    let free = || {
        let object = Object::new(Kind::Comm, handle)?;
        ensure!(!object.is_predefined(), MPI_ERR_COMM, "a predefined communicator cannot be freed");
        attributes::delete_all(object)?;
        communicators::free(handle)?;
        object.mark_freed();
        super::processes::forget_parent(handle);
        store(comm, MPI_COMM_NULL)
    };
    free().map_err(|error| error.on(RaisedOn::Comm(handle)))
}

/// Frees the communicator after a barrier. It succeeds even if a peer has ended or failed.
pub fn MPI_Comm_disconnect(comm: Out<Comm>) -> Result {
    let handle = comm.get();
    if Object::new(Kind::Comm, handle)?.is_predefined() {
        return MPI_Comm_free(comm);
    }
    match super::collectives::MPI_Barrier(handle, Form::blocking()?) {
        Err(error)
            if !matches!(
                error.code,
                MPI_ERR_PROC_ABORTED | MPIX_ERR_PROC_FAILED | MPIX_ERR_REVOKED
            ) =>
        {
            Err(error.on(RaisedOn::Comm(handle)))
        }
        _ => MPI_Comm_free(comm),
    }
}
