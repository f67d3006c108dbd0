//! Room for buffered sends (MPI-5 section 3.6).

use rmpi_sys::messages::{self, Attachment, Owner};

use super::prelude::*;

const PROCESS: Owner = 0;

fn of_comm(comm: Comm) -> Result<Owner> {
    Ok(Object::new(Kind::Comm, comm)?.handle)
}

fn of_session(session: Session) -> Result<Owner> {
    Ok(Object::new(Kind::Session, session)?.handle)
}

fn attach(owner: Owner, address: Address, size: impl Width) -> Result {
    let size = if address == MPI_BUFFER_AUTOMATIC { 0 } else { size.into() };
    Ok(messages::attach(owner, Attachment { address, size })?)
}

fn flush(owner: Owner) -> Result {
    finish(messages::flush(owner)?, None).map(drop)
}

fn detach<C: Width>(owner: Owner, address: AddressOut, size: Out<C>) -> Result {
    flush(owner)?;
    let room = messages::detach(owner)?;
    address.set(room.address);
    give(size, C::or_undefined(room.size))
}

pub fn MPI_Buffer_attach<C: Width>(buffer: Address, size: C) -> Result {
    attach(PROCESS, buffer, size)
}

pub fn MPI_Buffer_detach<C: Width>(buffer_addr: AddressOut, size: Out<C>) -> Result {
    detach(PROCESS, buffer_addr, size)
}

pub fn MPI_Buffer_flush() -> Result {
    flush(PROCESS)
}

pub fn MPI_Buffer_iflush(request: Out<Request>) -> Result {
    give(request, messages::flush(PROCESS)?)
}

pub fn MPI_Comm_attach_buffer<C: Width>(comm: Comm, buffer: Address, size: C) -> Result {
    attach(of_comm(comm)?, buffer, size)
}

pub fn MPI_Comm_detach_buffer<C: Width>(
    comm: Comm,
    buffer_addr: AddressOut,
    size: Out<C>,
) -> Result {
    detach(of_comm(comm)?, buffer_addr, size)
}

pub fn MPI_Comm_flush_buffer(comm: Comm) -> Result {
    flush(of_comm(comm)?)
}

pub fn MPI_Comm_iflush_buffer(comm: Comm, request: Out<Request>) -> Result {
    give(request, messages::flush(of_comm(comm)?)?)
}

pub fn MPI_Session_attach_buffer<C: Width>(session: Session, buffer: Address, size: C) -> Result {
    attach(of_session(session)?, buffer, size)
}

pub fn MPI_Session_detach_buffer<C: Width>(
    session: Session,
    buffer_addr: AddressOut,
    size: Out<C>,
) -> Result {
    detach(of_session(session)?, buffer_addr, size)
}

pub fn MPI_Session_flush_buffer(session: Session) -> Result {
    flush(of_session(session)?)
}

pub fn MPI_Session_iflush_buffer(session: Session, request: Out<Request>) -> Result {
    give(request, messages::flush(of_session(session)?)?)
}
