//! Packing and unpacking (MPI-5 sections 5.2 and 5.3).

use rmpi_sys::datatypes::{self, Conversion, Packed};

use super::prelude::*;

fn native<C: Width>(comm: Comm, address: Address, size: C, position: Out<C>) -> Result<Packed> {
    Object::new(Kind::Comm, comm)?;
    Ok(Packed { address, size: size.into(), position: position.get().into(), external: false })
}

fn external(datarep: Text, address: Address, size: Bytes, position: Out<Bytes>) -> Result<Packed> {
    check_external(datarep)?;
    Ok(Packed { address, size, position: position.get(), external: true })
}

fn check_external(datarep: Text) -> Result {
    let name = datarep.get()?;
    ensure!(
        name == b"external32",
        MPI_ERR_UNSUPPORTED_DATAREP,
        "\"{}\" is not \"external32\"",
        name.escape_ascii()
    );
    Ok(())
}

pub fn MPI_Pack<C: Width>(
    inbuf: Input,
    incount: C,
    datatype: Datatype,
    outbuf: Address,
    outsize: C,
    position: Out<C>,
    comm: Comm,
) -> Result {
    let into = native(comm, outbuf, outsize, position)?;
    store(position, C::exactly(datatypes::pack(buffer(inbuf, incount, datatype), into)?)?)
}

pub fn MPI_Unpack<C: Width>(
    inbuf: Input,
    insize: C,
    position: Out<C>,
    outbuf: Address,
    outcount: C,
    datatype: Datatype,
    comm: Comm,
) -> Result {
    let out_of = native(comm, inbuf, insize, position)?;
    store(position, C::exactly(datatypes::unpack(buffer(outbuf, outcount, datatype), out_of)?)?)
}

pub fn MPI_Pack_size<C: Width>(incount: C, datatype: Datatype, comm: Comm, size: Out<C>) -> Result {
    Object::new(Kind::Comm, comm)?;
    let bytes = datatypes::convert(datatype, Conversion::ItemsToBytes, length(incount)?)?;
    store(size, C::or_undefined(bytes))
}

pub fn MPI_Pack_external<C: Width>(
    datarep: Text,
    inbuf: Input,
    incount: C,
    datatype: Datatype,
    outbuf: Address,
    outsize: Bytes,
    position: Out<Bytes>,
) -> Result {
    let into = external(datarep, outbuf, outsize, position)?;
    store(position, datatypes::pack(buffer(inbuf, incount, datatype), into)?)
}

pub fn MPI_Unpack_external<C: Width>(
    datarep: Text,
    inbuf: Input,
    insize: Bytes,
    position: Out<Bytes>,
    outbuf: Address,
    outcount: C,
    datatype: Datatype,
) -> Result {
    let out_of = external(datarep, inbuf, insize, position)?;
    store(position, datatypes::unpack(buffer(outbuf, outcount, datatype), out_of)?)
}

pub fn MPI_Pack_external_size<C: Width>(
    datarep: Text,
    incount: C,
    datatype: Datatype,
    size: Out<Bytes>,
) -> Result {
    check_external(datarep)?;
    let bytes = datatypes::convert(datatype, Conversion::ItemsToExternalBytes, length(incount)?)?;
    store(size, bytes)
}
