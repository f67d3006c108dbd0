//! Buffers for sends in buffered mode (MPI-5 section 3.6).

use rmpi_sys::PROCESS;
use rmpi_sys::messages::{self, Attachment, Owner};

use super::prelude::*;

fn attach(owner: Owner, address: Address, size: impl Width) -> Result {
    let size = if address == MPI_BUFFER_AUTOMATIC { 0 } else { size.into() };
    Ok(messages::attach(owner, Attachment { address, size })?)
}

fn flush(owner: Owner) -> Result {
    wait(messages::flush(owner)?, None).map(drop)
}

fn detach<C: Width>(owner: Owner, address: AddressOut, size: Out<C>) -> Result {
    flush(owner)?;
    let attached = messages::detach(owner)?;
    address.set(attached.address);
    store(size, C::or_undefined(attached.size))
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
    store(request, messages::flush(PROCESS)?)
}

family! {
    [$Kind, $handle, $attach, $detach, $flush, $iflush]
    [Comm, comm, MPI_Comm_attach_buffer, MPI_Comm_detach_buffer,
        MPI_Comm_flush_buffer, MPI_Comm_iflush_buffer]
    [Session, session, MPI_Session_attach_buffer, MPI_Session_detach_buffer,
        MPI_Session_flush_buffer, MPI_Session_iflush_buffer]
    =>
    pub fn $attach<C: Width>($handle: $Kind, buffer: Address, size: C) -> Result {
        attach(Object::new(Kind::$Kind, $handle)?.handle, buffer, size)
    }

    pub fn $detach<C: Width>($handle: $Kind, buffer_addr: AddressOut, size: Out<C>) -> Result {
        detach(Object::new(Kind::$Kind, $handle)?.handle, buffer_addr, size)
    }

    pub fn $flush($handle: $Kind) -> Result {
        flush(Object::new(Kind::$Kind, $handle)?.handle)
    }

    pub fn $iflush($handle: $Kind, request: Out<Request>) -> Result {
        store(request, messages::flush(Object::new(Kind::$Kind, $handle)?.handle)?)
    }
}
