//! File manipulation, views, file pointers and consistency (MPI-5 sections 14.2 to 14.6).

use rmpi_sys::groups;

use super::prelude::*;
use crate::agreement::agree;
use crate::file::representation::{self, Registered, Representation};
use crate::file::{self, OwnedType};
use crate::{errhandlers, info};

fn object(handle: File) -> Object {
    Object { kind: Kind::File, handle }
}

/// An error in a call with no open file is raised on `MPI_FILE_NULL`.
fn without_file(work: impl FnOnce() -> Result) -> Result {
    work().map_err(|error| error.on(RaisedOn::File(MPI_FILE_NULL)))
}

pub fn MPI_File_open(comm: Comm, filename: Text, amode: i32, info: Info, fh: Out<File>) -> Result {
    without_file(|| {
        fh.set(MPI_FILE_NULL);
        let name = info::check_hints(info).and_then(|()| filename.path());
        let handle = file::open(comm, name, amode)?;
        let (handler, name) = (errhandlers::of(Object::NO_FILE), filename.get()?);
        object(handle).edit(|metadata| {
            metadata.handler = Some(handler);
            metadata.hints.set("collective_buffering", "false");
            if name.len() <= MPI_MAX_INFO_VAL as usize {
                metadata.hints.set("filename", name);
            }
        });
        store(fh, handle)
    })
}

pub fn MPI_File_close(fh: Out<File>) -> Result {
    let Ok(object) = Object::new(Kind::File, fh.get()) else {
        return without_file(|| file::close(fh.get()));
    };
    file::close(fh.replace(MPI_FILE_NULL))
        .map_err(|error| error.on(RaisedOn::ClosedFile(object.handle)))?;
    object.forget();
    Ok(())
}

pub fn MPI_File_delete(filename: Text, info: Info) -> Result {
    without_file(|| {
        info::check_hints(info)?;
        file::delete(&filename.path()?)
    })
}

pub fn MPI_File_set_size(fh: File, size: Offset) -> Result {
    file::find(fh)?.resize(size)
}

pub fn MPI_File_preallocate(fh: File, size: Offset) -> Result {
    file::find(fh)?.preallocate(size)
}

pub fn MPI_File_get_size(fh: File, size: Out<Offset>) -> Result {
    store(size, file::find(fh)?.size()?)
}

pub fn MPI_File_get_group(fh: File, group: Out<Group>) -> Result {
    store(group, groups::of_comm(file::find(fh)?.comm, false)?)
}

pub fn MPI_File_get_amode(fh: File, amode: Out<i32>) -> Result {
    store(amode, file::find(fh)?.mode)
}

pub fn MPI_File_set_info(fh: File, info: Info) -> Result {
    agree(file::find(fh)?.comm, object(fh).set_hints(info))
}

pub fn MPI_File_set_view(
    fh: File,
    disp: Offset,
    etype: Datatype,
    filetype: Datatype,
    datarep: Text,
    info: Info,
) -> Result {
    let representation =
        info::check_hints(info).and_then(|()| Representation::find(datarep.get()?));
    file::find(fh)?.set_view(disp, etype, filetype, representation)
}

pub fn MPI_File_get_view(
    fh: File,
    disp: Out<Offset>,
    etype: Out<Datatype>,
    filetype: Out<Datatype>,
    datarep: TextOut,
) -> Result {
    let view = file::find(fh)?.view();
    datarep.write(&view.representation.name, MPI_MAX_DATAREP_STRING)?;
    let copies =
        (OwnedType::copy_of(view.etype.handle)?, OwnedType::copy_of(view.filetype.handle)?);
    etype.set(copies.0.release());
    filetype.set(copies.1.release());
    store(disp, view.displacement)
}

pub fn MPI_File_seek(fh: File, offset: Offset, whence: i32) -> Result {
    file::find(fh)?.seek(offset, whence)
}

pub fn MPI_File_seek_shared(fh: File, offset: Offset, whence: i32) -> Result {
    file::find(fh)?.seek_shared(offset, whence)
}

pub fn MPI_File_get_position(fh: File, offset: Out<Offset>) -> Result {
    store(offset, file::find(fh)?.position()?)
}

pub fn MPI_File_get_position_shared(fh: File, offset: Out<Offset>) -> Result {
    store(offset, file::find(fh)?.shared_position()?)
}

pub fn MPI_File_get_byte_offset(fh: File, offset: Offset, disp: Out<Offset>) -> Result {
    store(disp, file::find(fh)?.view().byte_offset(offset)?)
}

pub fn MPI_File_get_type_extent<C: Width>(
    fh: File,
    datatype: Datatype,
    extent: Out<Bytes>,
) -> Result {
    let stored = file::find(fh)?.view().representation.stored(datatype)?;
    store(extent, stored.outline.extent)
}

pub fn MPI_File_set_atomicity(fh: File, flag: i32) -> Result {
    file::find(fh)?.set_atomic(flag != 0)
}

pub fn MPI_File_get_atomicity(fh: File, flag: Out<i32>) -> Result {
    store(flag, file::find(fh)?.is_atomic().into())
}

pub fn MPI_File_sync(fh: File) -> Result {
    file::find(fh)?.sync()
}

family! {
    [$name, $Function, $width]
    [MPI_Register_datarep, MPI_Datarep_conversion_function, Int]
    [MPI_Register_datarep_c, MPI_Datarep_conversion_function_c, Large]
    =>
    pub fn $name(
        datarep: Text, read_conversion_fn: $Function, write_conversion_fn: $Function,
        dtype_file_extent_fn: MPI_Datarep_extent_function, extra_state: Opaque,
    ) -> Result {
        without_file(|| {
            let name = datarep.within(MPI_MAX_DATAREP_STRING, MPI_ERR_ARG)?;
            let [read, write] = [read_conversion_fn, write_conversion_fn].map(Convert::$width);
            let extent = dtype_file_extent_fn.required()?;
            representation::register(name, Registered { read, write, extent, state: extra_state })
        })
    }
}
