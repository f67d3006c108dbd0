//! Clocks and random numbers, which in a job with a seed are its schedule's.

use wasmtime::{Caller, Linker, Result};
use wasmtime_wasi::p1::types::{Clockid, Errno, Error};
use wasmtime_wasi::p1::wasi_snapshot_preview1::WasiSnapshotPreview1;
use wiggle::{GuestMemory, GuestPtr};

use super::{Rank, WASI, errno, split};

pub fn add_to(linker: &mut Linker<Rank>) -> Result<()> {
    let time = |mut caller: Caller<'_, Rank>, clock: i32, _precision: u64, result: u32| {
        let (mut memory, rank) = split(&mut caller)?;
        let time = Clockid::try_from(clock)
            .map_err(Error::from)
            .and_then(|clock| now(rank, &mut memory, clock));
        errno(time.and_then(|time| Ok(memory.write(GuestPtr::new(result), time)?)))
    };
    linker.func_wrap(WASI, "clock_time_get", time)?;
    let resolution = |mut caller: Caller<'_, Rank>, clock: i32, result: u32| {
        let (mut memory, rank) = split(&mut caller)?;
        let step = Clockid::try_from(clock).map_err(Error::from).and_then(|clock| {
            // The clocks of processor time count in the same steps.
            let clock = if clock == Clockid::Realtime { clock } else { Clockid::Monotonic };
            rank.wasi.context.clock_res_get(&mut memory, clock)
        });
        errno(step.and_then(|step| Ok(memory.write(GuestPtr::new(result), step)?)))
    };
    linker.func_wrap(WASI, "clock_res_get", resolution)?;
    let random = |mut caller: Caller<'_, Rank>, address: u32, len: u32| {
        let (mut memory, rank) = split(&mut caller)?;
        // Wasmtime's own traps on a buffer that ends at 4 GiB.
        memory.as_slice(GuestPtr::<[u8]>::new((address, len)))?;
        let mut piece = [0; 4096];
        for done in (0..len).step_by(piece.len()) {
            let bytes = &mut piece[..(len - done).min(4096) as usize];
            match rank.state.schedule {
                Some(schedule) => bytes.fill_with(|| schedule.draw(&rank.platform) as u8),
                None if getrandom::fill(bytes).is_err() => return errno(Err(Errno::Io.into())),
                None => {}
            }
            memory.copy_from_slice(bytes, GuestPtr::new((address + done, bytes.len() as u32)))?;
        }
        errno(Ok(()))
    };
    linker.func_wrap(WASI, "random_get", random)?;
    Ok(())
}

/// A clock's nanoseconds.
pub fn now(rank: &mut Rank, memory: &mut GuestMemory, clock: Clockid) -> Result<u64, Error> {
    match (rank.state.schedule, clock) {
        (Some(schedule), Clockid::Realtime | Clockid::Monotonic) => {
            Ok(schedule.now(&rank.platform, clock == Clockid::Realtime))
        }
        (Some(schedule), _) => Ok(schedule.processor_time(&rank.platform, rank.slot())),
        (None, Clockid::Realtime) => rank.wasi.context.clock_time_get(memory, clock, 0),
        (None, Clockid::Monotonic) => Ok(rank.state.spaces.began.elapsed().as_nanos() as u64),
        (None, _) if let Some(thread) = &rank.thread => {
            Ok(thread.processor_time(clock == Clockid::ProcessCputimeId))
        }
        (None, _) => Ok(rank.state.cpu_clocks[rank.slot() as usize].read(&rank.state.ticks)),
    }
}
