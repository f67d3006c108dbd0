//! The world model, and environmental inquiries (MPI-5 chapter 9 and section 11.2).

use rmpi_sys::threads::{self, ThreadLevel};
use rmpi_sys::{WORLD_MODEL, environment};

use super::communicators::SHARED_MEMORY;
use super::prelude::*;
use crate::attributes;
use crate::global::Global;
use crate::info::{self, Pairs};
use crate::libc;

/// The level that was required, and so provided.
static THREAD_LEVEL: Global<i32> = Global::new(MPI_THREAD_SINGLE);
/// The thread that has initialized the world model.
static MAIN_THREAD: Global<isize> = Global::new(0);

pub fn MPI_Init(_argc: Nullable<i32>, _argv: Nullable<Argv>) -> Result {
    open_world(MPI_THREAD_SINGLE, ThreadLevel::Single)
}

fn open_world(required: i32, level: ThreadLevel) -> Result {
    environment::open(WORLD_MODEL)?;
    threads::require(level)?;
    THREAD_LEVEL.with(|level| *level = required);
    MAIN_THREAD.with(|main| *main = libc::thread_id());
    // Errors are raised only on objects that have metadata, so create it.
    Object::WORLD.edit(|_| ());
    Object::SELF.edit(|_| ());
    Ok(())
}

pub fn MPI_Init_thread(
    _argc: Nullable<i32>,
    _argv: Nullable<Argv>,
    required: i32,
    provided: Out<i32>,
) -> Result {
    let is_too_high = required == MPI_THREAD_MULTIPLE && !libc::HAS_LOCK;
    let required = if is_too_high { MPI_THREAD_SERIALIZED } else { required };
    let level = match required {
        MPI_THREAD_SINGLE => ThreadLevel::Single,
        MPI_THREAD_FUNNELED => ThreadLevel::Funneled,
        MPI_THREAD_SERIALIZED => ThreadLevel::Serialized,
        MPI_THREAD_MULTIPLE => ThreadLevel::Multiple,
        _ => return Err(error!(MPI_ERR_ARG, "{required} is not a thread level")),
    };
    open_world(required, level)?;
    MPI_Query_thread(provided)
}

pub fn MPI_Query_thread(provided: Out<i32>) -> Result {
    store(provided, THREAD_LEVEL.with(|level| *level))
}

pub fn MPI_Is_thread_main(flag: Out<i32>) -> Result {
    store(flag, MAIN_THREAD.with(|main| *main == libc::thread_id()).into())
}

pub fn MPI_Finalize() -> Result {
    attributes::delete_all(Object::SELF)?;
    attributes::delete_all(Object::WORLD)?;
    wait(environment::close(WORLD_MODEL)?, None)?;
    Object::SELF.forget();
    Object::WORLD.forget();
    Ok(())
}

pub fn MPI_Initialized(flag: Out<i32>) -> Result {
    store(flag, environment::locate().initialized.into())
}

pub fn MPI_Finalized(flag: Out<i32>) -> Result {
    store(flag, environment::locate().finalized.into())
}

pub fn MPI_Abort(_comm: Comm, errorcode: i32) -> Result {
    libc::flush_output();
    environment::abort(errorcode);
    unreachable!("the host has ended the job")
}

pub fn MPI_Wtime() -> f64 {
    environment::time()
}

pub fn MPI_Wtick() -> f64 {
    environment::tick()
}

pub fn MPI_Get_version(version: Out<i32>, subversion: Out<i32>) -> Result {
    version.set(MPI_VERSION);
    store(subversion, MPI_SUBVERSION)
}

pub fn MPI_Get_library_version(version: TextOut, resultlen: Out<i32>) -> Result {
    let text = concat!("rmpi-wasm ", env!("CARGO_PKG_VERSION"));
    store(resultlen, version.write(text.as_bytes(), MPI_MAX_LIBRARY_VERSION_STRING)?)
}

pub fn MPI_Get_processor_name(name: TextOut, resultlen: Out<i32>) -> Result {
    let text = rmpi_sys::text(environment::processor_name)?;
    store(resultlen, name.write(text.as_bytes(), MPI_MAX_PROCESSOR_NAME)?)
}

pub fn MPI_Get_hw_resource_info(hw_info: Out<Info>) -> Result {
    store(hw_info, info::create(Pairs::from(&[(SHARED_MEMORY, "true")][..])))
}

pub fn MPI_Alloc_mem(size: Aint, info: Info, baseptr: AddressOut) -> Result {
    ensure!(size >= 0, MPI_ERR_ARG, "the size is {size}");
    let block = libc::allocate(size as usize, info::hints(info)?.alignment());
    ensure!(block != 0, MPI_ERR_NO_MEM, "there is no memory for {size} more bytes");
    store(baseptr, block)
}

pub fn MPI_Free_mem(base: Address) -> Result {
    // SAFETY: the standard requires memory from `MPI_Alloc_mem`.
    unsafe { libc::release(base) };
    Ok(())
}

/// A hook for profilers, which the standard defines to do nothing in the library itself.
pub fn MPI_Pcontrol(_level: i32, _rest: Variadic) -> Result {
    Ok(())
}
