//! Creating, freeing and querying windows (MPI-5 section 12.2).

use rmpi_sys::windows::{self, Span};

use super::prelude::*;
use crate::attributes;
use crate::info::{self, Pairs};
use crate::window::{self, Segment, Window};

/// Creates a window, and returns the base address of this rank's segment.
fn create(
    comm: Comm,
    hints: Info,
    into: Out<Win>,
    make: impl FnOnce(&Pairs) -> Result<Window>,
) -> Result<Address> {
    into.set(MPI_WIN_NULL);
    let window = make(&info::hints(hints)?)?;
    let base = window.base();
    let object = Object { kind: Kind::Win, handle: window.expose(comm)? };
    // Errors are raised only on objects that have metadata, so create it.
    object.edit(|_| ());
    object.set_hints(hints)?;
    into.set(object.handle);
    Ok(base)
}

pub fn MPI_Win_create<C: Width>(
    base: Address,
    size: Aint,
    disp_unit: Displacement<C>,
    info: Info,
    comm: Comm,
    win: Out<Win>,
) -> Result {
    let own = Segment { base, size, disp_unit: i32::exactly(disp_unit.into())? };
    create(comm, info, win, |_| Window::over(comm, MPI_WIN_FLAVOR_CREATE, own)).map(drop)
}

family! {
    [$name, $constructor]
    [MPI_Win_allocate, allocated]
    [MPI_Win_allocate_shared, shared]
    =>
    pub fn $name<C: Width>(
        size: Aint, disp_unit: Displacement<C>, info: Info, comm: Comm,
        baseptr: AddressOut, win: Out<Win>,
    ) -> Result {
        let own = Segment { size, disp_unit: i32::exactly(disp_unit.into())?, ..Segment::EMPTY };
        store(baseptr, create(comm, info, win, |hints| Window::$constructor(comm, own, hints))?)
    }
}

pub fn MPI_Win_shared_query<C: Width>(
    win: Win,
    rank: i32,
    size: Out<Aint>,
    disp_unit: Out<Displacement<C>>,
    baseptr: AddressOut,
) -> Result {
    let segment = window::shared_segment(win, rank)?;
    size.set(segment.size);
    disp_unit.set(segment.disp_unit.into());
    store(baseptr, segment.base)
}

pub fn MPI_Win_create_dynamic(info: Info, comm: Comm, win: Out<Win>) -> Result {
    create(comm, info, win, |_| Window::over(comm, MPI_WIN_FLAVOR_DYNAMIC, Segment::EMPTY))
        .map(drop)
}

pub fn MPI_Win_attach(win: Win, base: Address, size: Aint) -> Result {
    Ok(windows::attach(win, Span { address: base, size })?)
}

pub fn MPI_Win_detach(win: Win, base: Input) -> Result {
    Ok(windows::detach(win, base)?)
}

pub fn MPI_Win_free(win: Out<Win>) -> Result {
    let object = Object::new(Kind::Win, win.get())?;
    let free = || {
        attributes::delete_all(object)?;
        let outcome = window::free(object.handle)?;
        object.mark_freed();
        win.set(MPI_WIN_NULL);
        outcome
    };
    free().map_err(|error| error.on(RaisedOn::Operation(object.handle)))
}

pub fn MPI_Win_get_group(win: Win, group: Out<Group>) -> Result {
    store(group, windows::group_of(win)?)
}
