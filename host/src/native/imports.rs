//! Binds the `rmpi:mpi` imports to a rank's engine. The one that blocks does so here.

use std::future::{poll_fn, ready};
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_lite::future::yield_now;
use rmpi_engine::{Arena, Engine, Stop};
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
        (blocking $module:literal $name:literal $function:ident ($($arg:ident: $type:ty),*) -> $result:ty) => {
            linker.func_wrap_async($module, $name, |caller, ($($arg,)*): ($($type,)*)| {
                block(caller, move |engine| rmpi_engine::imports::$function(engine, $($arg),*))
            })?
        };
    }
    rmpi_engine::for_each_import!(bind);
    Ok(())
}

#[cold]
fn ending(stop: Stop) -> wasmtime::Error {
    wasmtime::Error::new(Ending(match stop {
        Stop::Misuse(accusation) => return wasmtime::Error::new(Accused(*accusation)),
        Stop::Abort(code) => Cause::Abort(code),
        Stop::Fatal { code, message } => Cause::Error { code, message },
        Stop::Park | Stop::Yield => unreachable!("only the blocking import gives way"),
    }))
}

/// Calls `wait` until it has an answer.
#[inline]
fn block<'a>(
    mut caller: Caller<'a, Rank>,
    wait: impl Fn(&mut Engine) -> Result<(), Stop> + Send + Sync + 'a,
) -> Box<dyn Future<Output = Result<()>> + Send + 'a> {
    let mut next = match attempt(&mut caller, &wait) {
        Ok(Next::Return) => return Box::new(Done),
        Ok(next) => next,
        Err(error) => return Box::new(ready(Err(error))),
    };
    Box::new(async move {
        loop {
            match next {
                Next::Return => return Ok(()),
                Next::YieldAndReturn => {
                    yield_now().await;
                    return Ok(());
                }
                Next::Sleep => sleep(&mut caller).await,
            }
            next = attempt(&mut caller, &wait)?;
        }
    })
}

enum Next {
    Return,
    YieldAndReturn,
    Sleep,
}

/// Gets as far as it can without leaving the fiber.
#[inline]
fn attempt(
    caller: &mut Caller<'_, Rank>,
    wait: &impl Fn(&mut Engine) -> Result<(), Stop>,
) -> Result<Next> {
    loop {
        let answer = wait(Rank::enter(caller));
        let (engine, executor) = (caller.data().engine(), &caller.data().job.executor);
        match answer {
            // Two ranks that keep each other busy would never notice the job's end.
            Ok(()) if executor.is_stopped() => return Ok(Next::YieldAndReturn),
            Err(Stop::Yield) if executor.has_other_work() => return Ok(Next::YieldAndReturn),
            Ok(()) | Err(Stop::Yield) => return Ok(Next::Return),
            Err(Stop::Park) if executor.spin_until(|| engine.has_news()) => {}
            Err(Stop::Park) => return Ok(Next::Sleep),
            Err(stop) => return Err(ending(stop)),
        }
    }
}

async fn sleep(caller: &mut Caller<'_, Rank>) {
    let rank = caller.data();
    if rank.job.executor.allows_lingering()
        && let Some(signs) = rank.engine().signs_of_news()
    {
        let words = rank.job.spaces.words();
        linger(signs.map(|sign| (&words[sign.word as usize / 8], sign.value))).await;
        if caller.data().engine().has_news() {
            return;
        }
    }
    let Some(sleep) = caller.data().engine().prepare_to_sleep() else { return };
    let mut described = false;
    poll_fn(move |_| {
        let rank = caller.data();
        if rank.seams.load(sleep.word) != sleep.value {
            return Poll::Ready(());
        }
        if rank.job.ledger.is_questioned() && !std::mem::replace(&mut described, true) {
            describe(caller);
        }
        // The rank's waker never changes, and `Arena::wake` has it already.
        Poll::Pending
    })
    .await
}

#[cold]
fn describe(caller: &Caller<'_, Rank>) {
    let rank = caller.data();
    let stack = backtrace::convert(&WasmBacktrace::force_capture(caller));
    let stuck = rank.engine().stuck();
    rank.job.ledger.entries().stuck.add(stuck, stack);
    rank.job.executor.wake_monitor();
}

/// A finished call. It has no size, so boxing it allocates nothing.
struct Done;

impl Future for Done {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, _: &mut Context) -> Poll<Self::Output> {
        Poll::Ready(Ok(()))
    }
}
