//! Binds the `rmpi:mpi` imports to a rank's engine. Those that block do so here.

use std::future::{poll_fn, ready};
use std::task::{Poll, Waker};

use rmpi_engine::{Arena, Engine, Sleep, Stop};
use rmpi_executor::linger;
use wasmtime::{Caller, Linker, Result, WasmBacktrace};

use super::backtrace;
use super::rank::{Accused, Ending, Rank};
use crate::Cause;

pub fn add_to(linker: &mut Linker<Rank>) -> Result<()> {
    macro_rules! bind {
        (plain $module:literal $name:literal $function:ident ($($arg:ident: $type:ty),*) -> $result:ty) => {
            linker.func_wrap($module, $name, |mut caller: Caller<'_, Rank>, $($arg: $type),*| -> Result<$result> {
                rmpi_engine::imports::$function(Rank::enter(&mut caller), $($arg),*).map_err(ending)
            })?
        };
        ($waits:ident $module:literal $name:literal $function:ident ($($arg:ident: $type:ty),*) -> $result:ty) => {
            linker.func_wrap_async($module, $name, |caller, ($($arg,)*): ($($type,)*)| {
                block(caller, move |engine| rmpi_engine::imports::$function(engine, $($arg),*))
            })?
        };
    }
    rmpi_engine::for_each_import!(bind);
    Ok(())
}

/// Binds anew the imports that need not wait, for ranks with a worker each. Those gain nothing by
/// giving way early, and a call that may do so costs 250 instructions more.
pub fn shadow_for_own_workers(linker: &mut Linker<Rank>) -> Result<()> {
    linker.allow_shadowing(true);
    macro_rules! bind {
        (willing $module:literal $name:literal $function:ident ($($arg:ident: $type:ty),*) -> $result:ty) => {
            linker.func_wrap($module, $name, |mut caller: Caller<'_, Rank>, $($arg: $type),*| -> Result<$result> {
                // The wait that follows notices the job's end.
                if caller.data().job.executor.is_stopped() {
                    return Ok(0);
                }
                let call = |engine: &mut Engine| rmpi_engine::imports::$function(engine, $($arg),*);
                Ok(match attempt(&mut caller, &call)? {
                    Next::Return(answer) | Next::YieldAndReturn(answer) => answer,
                    _ => 0,
                })
            })?
        };
        ($($other:tt)*) => {};
    }
    rmpi_engine::for_each_import!(bind);
    Ok(())
}

#[cold]
fn ending(stop: Stop) -> wasmtime::Error {
    wasmtime::Error::new(Ending(match stop {
        Stop::Misuse(finding) => return wasmtime::Error::new(Accused(*finding)),
        Stop::Abort(code) => Cause::Abort(code),
        Stop::Fatal { code, message } => Cause::Error { code, message },
        Stop::Park | Stop::Yield => unreachable!("only a blocking import gives way"),
    }))
}

type Call<'a, T> = Box<dyn Future<Output = Result<T>> + Send + 'a>;

/// Calls `wait` until it has an answer.
#[inline(always)]
fn block<'a, T: Answer>(
    mut caller: Caller<'a, Rank>,
    wait: impl Fn(&mut Engine) -> Result<T, Stop> + Send + Sync + 'a,
) -> Call<'a, T> {
    let mut next = match attempt(&mut caller, &wait) {
        Ok(Next::Return(answer)) => return answer.at_once(),
        Ok(next) => next,
        Err(error) => return Box::new(ready(Err(error))),
    };
    // Not `async`, whose nested states cost a twentieth of a switch between ranks.
    Box::new(poll_fn(move |context| {
        loop {
            let rank = caller.data();
            next = match next {
                Next::Return(answer) => return Poll::Ready(Ok(answer)),
                Next::YieldAndReturn(answer) => {
                    next = Next::Return(answer);
                    context.waker().wake_by_ref();
                    return Poll::Pending;
                }
                Next::Linger if rank.lingers(context.waker()) => {
                    next = Next::Look;
                    return Poll::Pending;
                }
                Next::Look if rank.engine().has_work() => Next::Attempt,
                Next::Linger | Next::Look => {
                    let sleep = rank.engine().prepare_to_sleep();
                    sleep.map_or(Next::Attempt, |sleep| Next::Sleep { sleep, described: false })
                }
                Next::Sleep { sleep, .. } if rank.seams.load(sleep.word) != sleep.value => {
                    Next::Attempt
                }
                Next::Sleep { ref mut described, .. } => {
                    if rank.job.ledger.is_questioned() && !std::mem::replace(described, true) {
                        describe(&caller);
                    }
                    // The rank's waker never changes, and `Arena::wake` has it already.
                    return Poll::Pending;
                }
                Next::Attempt => attempt(&mut caller, &wait)?,
            };
        }
    }))
}

enum Next<T> {
    Attempt,
    Return(T),
    YieldAndReturn(T),
    Linger,
    /// For the news that may have ended the lingering.
    Look,
    Sleep {
        sleep: Sleep,
        described: bool,
    },
}

/// Gets as far as it can without leaving the fiber.
#[inline(always)]
fn attempt<T: Answer>(
    caller: &mut Caller<'_, Rank>,
    wait: &impl Fn(&mut Engine) -> Result<T, Stop>,
) -> Result<Next<T>> {
    loop {
        let answer = wait(Rank::enter(caller));
        let (engine, executor) = (caller.data().engine(), &caller.data().job.executor);
        return Ok(match answer {
            // Two ranks that keep each other busy would never notice the job's end.
            Ok(answer) if executor.is_stopped() => Next::YieldAndReturn(answer),
            Ok(answer) => Next::Return(answer),
            Err(Stop::Yield) if executor.has_other_work() => Next::YieldAndReturn(T::default()),
            Err(Stop::Yield) => Next::Return(T::default()),
            Err(Stop::Park) if executor.spin_until(|| engine.has_work()) => continue,
            Err(Stop::Park) => Next::Linger,
            Err(stop) => return Err(ending(stop)),
        });
    }
}

impl Rank {
    /// Asks to linger, if that may pay.
    #[inline]
    fn lingers(&self, task: &Waker) -> bool {
        let signs = self.job.executor.allows_lingering().then(|| self.engine().wake_words());
        let Some(Some(signs)) = signs else { return false };
        linger(signs.map(|sign| (sign.word as usize / 8, sign.value)), task);
        true
    }
}

#[cold]
fn describe(caller: &Caller<'_, Rank>) {
    let rank = caller.data();
    let stack = backtrace::convert(&WasmBacktrace::force_capture(caller));
    let stuck = rank.engine().wait_state();
    rank.job.ledger.entries().stuck.add(stuck, stack);
    rank.job.executor.wake_monitor();
}

/// What a blocking import returns.
trait Answer: Copy + Default + Send + 'static {
    /// A finished call. It has no size, so boxing it allocates nothing.
    fn at_once(self) -> Call<'static, Self>;
}

impl Answer for () {
    fn at_once(self) -> Call<'static, Self> {
        Box::new(poll_fn(|_| Poll::Ready(Ok(()))))
    }
}

/// A `bool`.
impl Answer for i32 {
    fn at_once(self) -> Call<'static, Self> {
        match self {
            0 => Box::new(poll_fn(|_| Poll::Ready(Ok(0)))),
            _ => Box::new(poll_fn(|_| Poll::Ready(Ok(1)))),
        }
    }
}
