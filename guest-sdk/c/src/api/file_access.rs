//! Reading and writing files (MPI-5 section 14.4).
//!
//! A nonblocking or split form does all of its work in its first call.

use core::cell::Cell;

use rmpi_sys::types::Buffer;

use super::prelude::*;
use crate::agreement::together;
use crate::file::Direction::{self, Read, Write};
use crate::file::{self, Place, Split};
use crate::{grequest, status};

fn report(bytes: i64, form: Form) -> Result {
    match form {
        Form::Blocking(status) => status::store_bytes(status, bytes),
        Form::Nonblocking(request) | Form::Persistent(request) => {
            request.set(grequest::finished(bytes)?)
        }
    }
    Ok(())
}

fn independent(fh: File, direction: Direction, place: Place, data: Buffer, form: Form) -> Result {
    report(file::find(fh)?.access(direction, place, data)?, form)
}

/// The blocking form returns when all ranks are done. A nonblocking one may wait for nobody.
fn collective(fh: File, direction: Direction, place: Place, data: Buffer, form: Form) -> Result {
    let file = file::find(fh)?;
    let moved = file.access(direction, place, data);
    report(if let Form::Blocking(_) = form { together(file.comm, moved) } else { moved }?, form)
}

fn begin(fh: File, name: &'static str, access: impl FnOnce(StatusOut) -> Result) -> Result {
    let (file, status) = (file::find(fh)?, Cell::new(Status::EMPTY));
    if let Some(Split { name, .. }) = file.split.get() {
        return Err(error!(MPI_ERR_IO, "MPI_File_{name}_end must come first"));
    }
    access(Some(&status))?;
    file.split.set(Some(Split { name, bytes: status.get().bytes }));
    Ok(())
}

fn end(fh: File, name: &str, status: StatusOut) -> Result {
    let file = file::find(fh)?;
    let split = file.split.get().filter(|split| split.name == name);
    let split =
        split.ok_or_else(|| error!(MPI_ERR_IO, "MPI_File_{name}_begin has not been called"))?;
    file.split.set(None);
    report(split.bytes, Form::Blocking(status))
}

pub fn MPI_File_read_at<C: Width>(
    fh: File,
    offset: Offset,
    buf: Address,
    count: C,
    datatype: Datatype,
    form: FileForm,
) -> Result {
    independent(fh, Read, Place::Offset(offset), buffer(buf, count, datatype), form)
}

pub fn MPI_File_write_at<C: Width>(
    fh: File,
    offset: Offset,
    buf: Input,
    count: C,
    datatype: Datatype,
    form: FileForm,
) -> Result {
    independent(fh, Write, Place::Offset(offset), buffer(buf, count, datatype), form)
}

pub fn MPI_File_read_at_all<C: Width>(
    fh: File,
    offset: Offset,
    buf: Address,
    count: C,
    datatype: Datatype,
    form: FileForm,
) -> Result {
    collective(fh, Read, Place::Offset(offset), buffer(buf, count, datatype), form)
}

pub fn MPI_File_write_at_all<C: Width>(
    fh: File,
    offset: Offset,
    buf: Input,
    count: C,
    datatype: Datatype,
    form: FileForm,
) -> Result {
    collective(fh, Write, Place::Offset(offset), buffer(buf, count, datatype), form)
}

pub fn MPI_File_read<C: Width>(
    fh: File,
    buf: Address,
    count: C,
    datatype: Datatype,
    form: FileForm,
) -> Result {
    independent(fh, Read, Place::Individual, buffer(buf, count, datatype), form)
}

pub fn MPI_File_write<C: Width>(
    fh: File,
    buf: Input,
    count: C,
    datatype: Datatype,
    form: FileForm,
) -> Result {
    independent(fh, Write, Place::Individual, buffer(buf, count, datatype), form)
}

pub fn MPI_File_read_all<C: Width>(
    fh: File,
    buf: Address,
    count: C,
    datatype: Datatype,
    form: FileForm,
) -> Result {
    collective(fh, Read, Place::Individual, buffer(buf, count, datatype), form)
}

pub fn MPI_File_write_all<C: Width>(
    fh: File,
    buf: Input,
    count: C,
    datatype: Datatype,
    form: FileForm,
) -> Result {
    collective(fh, Write, Place::Individual, buffer(buf, count, datatype), form)
}

pub fn MPI_File_read_shared<C: Width>(
    fh: File,
    buf: Address,
    count: C,
    datatype: Datatype,
    form: FileForm,
) -> Result {
    independent(fh, Read, Place::Shared, buffer(buf, count, datatype), form)
}

pub fn MPI_File_write_shared<C: Width>(
    fh: File,
    buf: Input,
    count: C,
    datatype: Datatype,
    form: FileForm,
) -> Result {
    independent(fh, Write, Place::Shared, buffer(buf, count, datatype), form)
}

pub fn MPI_File_read_ordered<C: Width>(
    fh: File,
    buf: Address,
    count: C,
    datatype: Datatype,
    status: StatusOut,
) -> Result {
    collective(fh, Read, Place::Ordered, buffer(buf, count, datatype), Form::Blocking(status))
}

pub fn MPI_File_write_ordered<C: Width>(
    fh: File,
    buf: Input,
    count: C,
    datatype: Datatype,
    status: StatusOut,
) -> Result {
    collective(fh, Write, Place::Ordered, buffer(buf, count, datatype), Form::Blocking(status))
}

pub fn MPI_File_read_at_all_begin<C: Width>(
    fh: File,
    offset: Offset,
    buf: Address,
    count: C,
    datatype: Datatype,
) -> Result {
    begin(fh, "read_at_all", |status| {
        MPI_File_read_at_all(fh, offset, buf, count, datatype, Form::Blocking(status))
    })
}

pub fn MPI_File_read_at_all_end(fh: File, _buf: Address, status: StatusOut) -> Result {
    end(fh, "read_at_all", status)
}

pub fn MPI_File_write_at_all_begin<C: Width>(
    fh: File,
    offset: Offset,
    buf: Input,
    count: C,
    datatype: Datatype,
) -> Result {
    begin(fh, "write_at_all", |status| {
        MPI_File_write_at_all(fh, offset, buf, count, datatype, Form::Blocking(status))
    })
}

pub fn MPI_File_write_at_all_end(fh: File, _buf: Input, status: StatusOut) -> Result {
    end(fh, "write_at_all", status)
}

pub fn MPI_File_read_all_begin<C: Width>(
    fh: File,
    buf: Address,
    count: C,
    datatype: Datatype,
) -> Result {
    begin(fh, "read_all", |status| {
        MPI_File_read_all(fh, buf, count, datatype, Form::Blocking(status))
    })
}

pub fn MPI_File_read_all_end(fh: File, _buf: Address, status: StatusOut) -> Result {
    end(fh, "read_all", status)
}

pub fn MPI_File_write_all_begin<C: Width>(
    fh: File,
    buf: Input,
    count: C,
    datatype: Datatype,
) -> Result {
    begin(fh, "write_all", |status| {
        MPI_File_write_all(fh, buf, count, datatype, Form::Blocking(status))
    })
}

pub fn MPI_File_write_all_end(fh: File, _buf: Input, status: StatusOut) -> Result {
    end(fh, "write_all", status)
}

pub fn MPI_File_read_ordered_begin<C: Width>(
    fh: File,
    buf: Address,
    count: C,
    datatype: Datatype,
) -> Result {
    begin(fh, "read_ordered", |status| MPI_File_read_ordered(fh, buf, count, datatype, status))
}

pub fn MPI_File_read_ordered_end(fh: File, _buf: Address, status: StatusOut) -> Result {
    end(fh, "read_ordered", status)
}

pub fn MPI_File_write_ordered_begin<C: Width>(
    fh: File,
    buf: Input,
    count: C,
    datatype: Datatype,
) -> Result {
    begin(fh, "write_ordered", |status| MPI_File_write_ordered(fh, buf, count, datatype, status))
}

pub fn MPI_File_write_ordered_end(fh: File, _buf: Input, status: StatusOut) -> Result {
    end(fh, "write_ordered", status)
}
