//! The calls of `MPIX_Comm_ishrink` that are under way. Each has its communicator only when it completes.

use alloc::boxed::Box;

use rmpi_sys::abi::*;

use crate::table::Table;

struct Shrink {
    /// Gives the communicator what it inherits.
    initialize: Box<dyn FnOnce(Comm)>,
    /// The address of the program's handle. Only its low 32 bits change, which is all that Fortran has.
    into: usize,
}

static SHRINKS: Table<Shrink> = Table::empty();

#[inline]
pub fn any() -> bool {
    SHRINKS.with(|shrinks| !shrinks.is_empty())
}

pub fn add(request: Request, into: *mut Comm, initialize: impl FnOnce(Comm) + 'static) {
    let shrink = Shrink { initialize: Box::new(initialize), into: into.expose_provenance() };
    SHRINKS.with(|shrinks| shrinks.insert(request, shrink));
}

/// For Fortran, whose handle is not the one that C's function was given.
#[unsafe(no_mangle)]
extern "C" fn rmpi_fortran_redirect_shrink(request: Request, into: *mut Comm) {
    let redirect = |shrink: &mut Shrink| shrink.into = into.expose_provenance();
    SHRINKS.with(|shrinks| shrinks.get_mut(&request).map(redirect));
}

/// A request has completed, which may be one of these. `made` is 0 if it has made nothing.
#[cold]
pub fn complete_request(request: Request, made: Comm) {
    let shrink = SHRINKS.with(|shrinks| shrinks.remove(&request));
    if let Some(Shrink { initialize, into }) = shrink.filter(|_| made != 0) {
        initialize(made);
        // SAFETY: the program must keep the handle's variable until the request completes.
        unsafe { core::ptr::with_exposed_provenance_mut::<Comm>(into).write(made) };
    }
}
