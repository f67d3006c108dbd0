//! Point-to-point and partitioned communication (MPI-5 chapters 3 and 4).

use rmpi_sys::messages::{self, Envelope, Mode};
use rmpi_sys::partitions;

use super::prelude::*;
use crate::completion::{on_request, poll};
use crate::{info, status};

family! {
    [$name, $mode]
    [MPI_Send, Standard]
    [MPI_Bsend, Buffered]
    [MPI_Ssend, Synchronous]
    [MPI_Rsend, Ready]
    =>
    #[inline(always)]
    pub fn $name<C: Width>(
        buf: Input, count: C, datatype: Datatype, dest: i32, tag: i32, comm: Comm, form: SendForm,
    ) -> Result {
        let (data, to) = (buffer(buf, count, datatype), Envelope { rank: dest, tag });
        form.run(|form| messages::send(comm, data, to, Mode::$mode, form))
    }
}

#[inline(always)]
pub fn MPI_Recv<C: Width>(
    buf: Address,
    count: C,
    datatype: Datatype,
    source: i32,
    tag: i32,
    comm: Comm,
    form: ReceiveForm,
) -> Result {
    let (data, origin) = (buffer(buf, count, datatype), Envelope { rank: source, tag });
    let Form::Blocking(into) = form else {
        return form.run(|form| messages::receive(comm, data, origin, form));
    };
    // The fast path, and then the general one, which returns a request if it has to wait long.
    if let Some(status) = rmpi_sys::progress::try_receive(comm, data, origin) {
        status::store(into, &status);
        return Ok(());
    }
    let delivered = messages::receive_soon(comm, data, origin)?;
    if delivered.request != MPI_REQUEST_NULL {
        return wait(delivered.request, into).map(drop);
    }
    status::store(into, &delivered.status);
    Ok(())
}

pub fn MPI_Sendrecv<C: Width>(
    sendbuf: Input,
    sendcount: C,
    sendtype: Datatype,
    dest: i32,
    sendtag: i32,
    recvbuf: Address,
    recvcount: C,
    recvtype: Datatype,
    source: i32,
    recvtag: i32,
    comm: Comm,
    form: OneShotForm,
) -> Result {
    let (outgoing, to) =
        (buffer(sendbuf, sendcount, sendtype), Envelope { rank: dest, tag: sendtag });
    let (incoming, origin) =
        (buffer(recvbuf, recvcount, recvtype), Envelope { rank: source, tag: recvtag });
    form.run(|_| messages::exchange(comm, outgoing, to, incoming, origin, false))
}

pub fn MPI_Sendrecv_replace<C: Width>(
    buf: Address,
    count: C,
    datatype: Datatype,
    dest: i32,
    sendtag: i32,
    source: i32,
    recvtag: i32,
    comm: Comm,
    form: OneShotForm,
) -> Result {
    let data = buffer(buf, count, datatype);
    let (to, origin) =
        (Envelope { rank: dest, tag: sendtag }, Envelope { rank: source, tag: recvtag });
    form.run(|_| messages::exchange(comm, data, to, data, origin, true))
}

pub fn MPI_Probe(source: i32, tag: i32, comm: Comm, status: StatusOut) -> Result {
    wait(messages::probe(comm, Envelope { rank: source, tag }, false)?, status).map(drop)
}

pub fn MPI_Mprobe(
    source: i32,
    tag: i32,
    comm: Comm,
    message: Out<Message>,
    status: StatusOut,
) -> Result {
    store(message, wait(messages::probe(comm, Envelope { rank: source, tag }, true)?, status)?)
}

/// `MPI_Iprobe`, or with a `message` argument `MPI_Improbe`.
fn try_probe(
    origin: Envelope,
    comm: Comm,
    flag: Out<i32>,
    message: Nullable<Message>,
    status: StatusOut,
) -> Result {
    let probed = messages::try_probe(comm, origin, message.is_some())?;
    flag.set(probed.found.into());
    if let Some(message) = message {
        message.set(if probed.found { probed.status.made } else { MPI_MESSAGE_NULL });
    }
    if !probed.found {
        return poll();
    }
    status::store(status, &probed.status);
    Ok(())
}

pub fn MPI_Iprobe(source: i32, tag: i32, comm: Comm, flag: Out<i32>, status: StatusOut) -> Result {
    try_probe(Envelope { rank: source, tag }, comm, flag, None, status)
}

pub fn MPI_Improbe(
    source: i32,
    tag: i32,
    comm: Comm,
    flag: Out<i32>,
    message: Out<Message>,
    status: StatusOut,
) -> Result {
    try_probe(Envelope { rank: source, tag }, comm, flag, Some(message), status)
}

pub fn MPI_Mrecv<C: Width>(
    buf: Address,
    count: C,
    datatype: Datatype,
    message: Out<Message>,
    form: OneShotForm,
) -> Result {
    let request = messages::receive_claimed(message.get(), buffer(buf, count, datatype))?;
    message.set(MPI_MESSAGE_NULL);
    form.run(|_| Ok(request))
}

family! {
    [$name, $import, $Buf, $peer]
    [MPI_Psend_init, send, Input, dest]
    [MPI_Precv_init, receive, Address, source]
    =>
    pub fn $name(
        buf: $Buf, partitions: i32, count: Count, datatype: Datatype,
        $peer: i32, tag: i32, comm: Comm, info: Info, request: Out<Request>,
    ) -> Result {
        info::check_hints(info)?;
        let (each, envelope) = (buffer(buf, count, datatype), Envelope { rank: $peer, tag });
        store(request, partitions::$import(comm, each, partitions, envelope)?)
    }
}

pub fn MPI_Pready(partition: i32, request: Request) -> Result {
    MPI_Pready_range(partition, partition, request)
}

pub fn MPI_Pready_range(low: i32, high: i32, request: Request) -> Result {
    on_request(request, partitions::ready(request, low, high))
}

pub fn MPI_Pready_list(count: i32, partitions: Array<i32>, request: Request) -> Result {
    partitions.items(count)?.iter().try_for_each(|&partition| MPI_Pready(partition, request))
}

pub fn MPI_Parrived(request: Request, partition: i32, flag: Out<i32>) -> Result {
    let arrived = request == MPI_REQUEST_NULL
        || on_request(request, partitions::arrived(request, partition))?;
    flag.set(arrived.into());
    if arrived { Ok(()) } else { poll() }
}
