//! Making, freeing and asking about windows (MPI-5 section 12.2).

#![allow(clippy::extra_unused_type_parameters, reason = "they ask for the large-count twins")]

use rmpi_sys::windows::{self, Span};

use super::prelude::*;
use crate::attributes;
use crate::info::{self, Pairs};
use crate::window::{self, Part, Window};

/// Makes a window, and returns the address of this rank's part.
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
    // Having labels is what marks a window as one that takes its own errors.
    object.edit(|_| ());
    object.set_hints(hints)?;
    into.set(object.handle);
    Ok(base)
}

pub fn MPI_Win_create<C: Width>(
    base: Address,
    size: Aint,
    disp_unit: Displacement,
    info: Info,
    comm: Comm,
    win: Out<Win>,
) -> Result {
    let own = Part { base, size, unit: disp_unit };
    create(comm, info, win, |_| Window::over(comm, MPI_WIN_FLAVOR_CREATE, own)).map(drop)
}

family! {
    [$name, $constructor]
    [MPI_Win_allocate, allocated]
    [MPI_Win_allocate_shared, shared]
    =>
    pub fn $name<C: Width>(
        size: Aint, disp_unit: Displacement, info: Info, comm: Comm,
        baseptr: AddressOut, win: Out<Win>,
    ) -> Result {
        let own = Part { size, unit: disp_unit, ..Part::EMPTY };
        give(baseptr, create(comm, info, win, |hints| Window::$constructor(comm, own, hints))?)
    }
}

pub fn MPI_Win_shared_query<C: Width>(
    win: Win,
    rank: i32,
    size: Out<Aint>,
    disp_unit: Out<Displacement>,
    baseptr: AddressOut,
) -> Result {
    let part = window::reachable_part(win, rank)?;
    size.set(part.size);
    disp_unit.set(part.unit);
    give(baseptr, part.base)
}

pub fn MPI_Win_create_dynamic(info: Info, comm: Comm, win: Out<Win>) -> Result {
    create(comm, info, win, |_| Window::over(comm, MPI_WIN_FLAVOR_DYNAMIC, Part::EMPTY)).map(drop)
}

pub fn MPI_Win_attach(win: Win, base: Address, size: Aint) -> Result {
    Ok(windows::attach(win, Span { address: base, size: size.into() })?)
}

pub fn MPI_Win_detach(win: Win, base: Input) -> Result {
    Ok(windows::detach(win, base)?)
}

pub fn MPI_Win_free(win: Out<Win>) -> Result {
    let object = Object::new(Kind::Win, win.get())?;
    let free = || {
        attributes::delete_all(object)?;
        let settled = window::free(object.handle)?;
        object.retire();
        win.set(MPI_WIN_NULL);
        settled
    };
    free().map_err(|error| error.on(RaisedOn::Operation(object.handle)))
}

pub fn MPI_Win_get_group(win: Win, group: Out<Group>) -> Result {
    give(group, windows::group_of(win)?)
}
