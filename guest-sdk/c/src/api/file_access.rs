//! Reading and writing files (MPI-5 section 14.4).
//!
//! A nonblocking or split collective access does all of its work in the call that starts it.

use rmpi_sys::types::Buffer;

use super::prelude::*;
use crate::agreement::agree;
use crate::file::Direction::{self, Read, Write};
use crate::file::{self, Positioning, Split};
use crate::{grequest, status};

fn report(bytes: i64, form: Form) -> Result {
    match form {
        Form::Blocking(status) => status::store_bytes(status, bytes),
        Form::Nonblocking(request) | Form::Persistent(request) => {
            request.set(grequest::for_file_access(bytes)?)
        }
    }
    Ok(())
}

fn independent(
    fh: File,
    direction: Direction,
    at: Positioning,
    data: Buffer,
    form: Form,
) -> Result {
    report(file::find(fh)?.access(direction, at, data)?, form)
}

/// The blocking form agrees on errors with all ranks. The nonblocking form must not wait for other
/// ranks, so it is an independent access.
fn collective(fh: File, direction: Direction, at: Positioning, data: Buffer, form: Form) -> Result {
    let file = file::find(fh)?;
    let moved = file.access(direction, at, data);
    report(if let Form::Blocking(_) = form { agree(file.comm, moved) } else { moved }?, form)
}

/// `name` is that of the `_end` function that must follow.
fn begin(
    fh: File,
    name: &'static str,
    direction: Direction,
    at: Positioning,
    data: Buffer,
) -> Result {
    let file = file::find(fh)?;
    if let Some(Split { name, .. }) = file.split.get() {
        return Err(error!(MPI_ERR_IO, "{name} must come first"));
    }
    let bytes = agree(file.comm, file.access(direction, at, data))?;
    file.split.set(Some(Split { name, bytes }));
    Ok(())
}

fn end(fh: File, name: &str, status: StatusOut) -> Result {
    let file = file::find(fh)?;
    let (split, stem) =
        (file.split.get().filter(|it| it.name == name), name.trim_end_matches("_end"));
    let split = split.ok_or_else(|| error!(MPI_ERR_IO, "{stem}_begin has not been called"))?;
    file.split.set(None);
    report(split.bytes, Form::Blocking(status))
}

// Explicit offsets
family! {
    [$name, $access, $direction, $Buf]
    [MPI_File_read_at, independent, Read, Address]
    [MPI_File_write_at, independent, Write, Input]
    [MPI_File_read_at_all, collective, Read, Address]
    [MPI_File_write_at_all, collective, Write, Input]
    =>
    pub fn $name<C: Width>(
        fh: File, offset: Offset, buf: $Buf, count: C, datatype: Datatype, form: FileForm,
    ) -> Result {
        $access(fh, $direction, Positioning::Explicit(offset), buffer(buf, count, datatype), form)
    }
}

// File pointers
family! {
    [$name, $access, $direction, $Buf, $pointer]
    [MPI_File_read, independent, Read, Address, Individual]
    [MPI_File_write, independent, Write, Input, Individual]
    [MPI_File_read_all, collective, Read, Address, Individual]
    [MPI_File_write_all, collective, Write, Input, Individual]
    [MPI_File_read_shared, independent, Read, Address, Shared]
    [MPI_File_write_shared, independent, Write, Input, Shared]
    =>
    pub fn $name<C: Width>(
        fh: File, buf: $Buf, count: C, datatype: Datatype, form: FileForm,
    ) -> Result {
        $access(fh, $direction, Positioning::$pointer, buffer(buf, count, datatype), form)
    }
}

// The ordered accesses have no nonblocking version.
family! {
    [$name, $direction, $Buf]
    [MPI_File_read_ordered, Read, Address]
    [MPI_File_write_ordered, Write, Input]
    =>
    pub fn $name<C: Width>(
        fh: File, buf: $Buf, count: C, datatype: Datatype, status: StatusOut,
    ) -> Result {
        let data = buffer(buf, count, datatype);
        collective(fh, $direction, Positioning::Ordered, data, Form::Blocking(status))
    }
}

// Split collectives with explicit offsets
family! {
    [$begin, $end, $direction, $Buf]
    [MPI_File_read_at_all_begin, MPI_File_read_at_all_end, Read, Address]
    [MPI_File_write_at_all_begin, MPI_File_write_at_all_end, Write, Input]
    =>
    pub fn $begin<C: Width>(
        fh: File, offset: Offset, buf: $Buf, count: C, datatype: Datatype,
    ) -> Result {
        let data = buffer(buf, count, datatype);
        begin(fh, stringify!($end), $direction, Positioning::Explicit(offset), data)
    }

    pub fn $end(fh: File, _buf: $Buf, status: StatusOut) -> Result {
        end(fh, stringify!($end), status)
    }
}

// Split collectives with file pointers
family! {
    [$begin, $end, $direction, $Buf, $pointer]
    [MPI_File_read_all_begin, MPI_File_read_all_end, Read, Address, Individual]
    [MPI_File_write_all_begin, MPI_File_write_all_end, Write, Input, Individual]
    [MPI_File_read_ordered_begin, MPI_File_read_ordered_end, Read, Address, Ordered]
    [MPI_File_write_ordered_begin, MPI_File_write_ordered_end, Write, Input, Ordered]
    =>
    pub fn $begin<C: Width>(fh: File, buf: $Buf, count: C, datatype: Datatype) -> Result {
        begin(fh, stringify!($end), $direction, Positioning::$pointer, buffer(buf, count, datatype))
    }

    pub fn $end(fh: File, _buf: $Buf, status: StatusOut) -> Result {
        end(fh, stringify!($end), status)
    }
}
