//! Binds the `rmpi:mpi` imports to a rank's engine. A blocking import waits in three stages, each
//! costlier to wake from: it spins, then lets its worker poll for it between other ranks, and then
//! sleeps.

use std::future::{poll_fn, ready};
use std::sync::atomic::Ordering;
use std::task::{Poll, Waker};
use std::time::Duration;

use rmpi_engine::{Arena, Engine, Sleep, Stop};
use rmpi_executor::poll_for;
use rmpi_node::Event;
use wasmtime::{Caller, Linker, Result, WasmBacktrace};

use super::NodeState;
use super::ending::{Unwind, stack_of};
use super::rank::Rank;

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

/// Binds again, as plain calls, the imports that may yield but need not. It is for ranks with a
/// worker each: they gain nothing by yielding early, and a call that can yield costs 250
/// instructions more.
pub fn shadow_for_dedicated_workers(linker: &mut Linker<Rank>) -> Result<()> {
    linker.allow_shadowing(true);
    macro_rules! bind {
        (willing $module:literal $name:literal $function:ident ($($arg:ident: $type:ty),*) -> $result:ty) => {
            linker.func_wrap($module, $name, |mut caller: Caller<'_, Rank>, $($arg: $type),*| -> Result<$result> {
                // The wait that follows notices the job's end.
                if caller.data().state.executor.is_stopped() {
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
    wasmtime::Error::new(Unwind(stop.into()))
}

type Call<'a, T> = Box<dyn Future<Output = Result<T>> + Send + 'a>;

/// Calls `wait` until it has an answer.
#[inline(always)]
fn block<'a, T: Answer>(
    mut caller: Caller<'a, Rank>,
    wait: impl Fn(&mut Engine) -> Result<T, Stop> + Send + Sync + 'a,
) -> Call<'a, T> {
    let prefetches = caller.data().state.prefetcher.is_active();
    if prefetches {
        caller.data().state.prefetcher.step();
    }
    let mut next = match attempt(&mut caller, &wait) {
        Ok(Next::Return(answer)) => return answer.at_once(),
        Ok(next) => next,
        Err(error) => return Box::new(ready(Err(error))),
    };
    if prefetches && caller.data().state.prefetcher.is_due(caller.data().slot()) {
        Rank::record_working_set(&mut caller);
    }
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
                Next::PollOnWorker if rank.starts_polling(context.waker()) => {
                    next = Next::Recheck;
                    return Poll::Pending;
                }
                Next::Recheck if rank.engine().has_work() => Next::Attempt,
                Next::PollOnWorker | Next::Recheck => {
                    let sleep = rank.engine().prepare_to_sleep();
                    sleep.map_or(Next::Attempt, |sleep| Next::Sleep { sleep, described: false })
                }
                Next::Sleep { sleep, .. } if rank.platform.load(sleep.word) != sleep.value => {
                    Next::Attempt
                }
                Next::Sleep { ref mut described, .. } => {
                    if rank.state.describe_waits.load(Ordering::SeqCst)
                        && !std::mem::replace(described, true)
                    {
                        describe_wait(&caller);
                    }
                    if let Some(due) = rank.engine().check_alarm() {
                        rank.wake_at(due, context.waker());
                    }
                    // The rank's waker never changes, and `Arena::wake` has it already.
                    return Poll::Pending;
                }
                Next::Attempt => {
                    if prefetches {
                        rank.state.prefetcher.step();
                    }
                    attempt(&mut caller, &wait)?
                }
            };
        }
    }))
}

/// The next step of a blocking import.
enum Next<T> {
    /// Call the engine again.
    Attempt,
    Return(T),
    YieldAndReturn(T),
    /// Have the worker poll for this rank, which is cheaper than a sleep if the wait is short.
    PollOnWorker,
    /// The worker has stopped polling, perhaps because the rank has work.
    Recheck,
    Sleep {
        sleep: Sleep,
        described: bool,
    },
}

/// Calls the engine, and spins, until the rank has an answer or must leave its fiber.
#[inline(always)]
fn attempt<T: Answer>(
    caller: &mut Caller<'_, Rank>,
    wait: &impl Fn(&mut Engine) -> Result<T, Stop>,
) -> Result<Next<T>> {
    loop {
        let answer = wait(Rank::enter(caller));
        let (engine, executor) = (caller.data().engine(), &caller.data().state.executor);
        return Ok(match answer {
            // Two ranks that keep each other busy would never notice the job's end.
            Ok(answer) if executor.is_stopped() => Next::YieldAndReturn(answer),
            Ok(answer) => Next::Return(answer),
            Err(Stop::Yield) if executor.has_other_work() => Next::YieldAndReturn(T::default()),
            Err(Stop::Yield) => Next::Return(T::default()),
            Err(Stop::Park) if executor.spin_until(|| engine.has_work()) => continue,
            Err(Stop::Park) => Next::PollOnWorker,
            Err(stop) => return Err(ending(stop)),
        });
    }
}

impl Rank {
    /// Asks the worker to poll the rank's wake-up words, if that may pay. The rank must then yield.
    #[inline]
    fn starts_polling(&self, task: &Waker) -> bool {
        let words = self.state.executor.allows_polling().then(|| self.engine().wake_words());
        let Some(Some(words)) = words else { return false };
        poll_for(words.map(|word| (word.word as usize / 8, word.value)), task);
        true
    }

    /// Has the rank woken so many seconds after the job began, and not at any time that it gave before.
    #[cold]
    fn wake_at(&self, seconds: f64, task: &Waker) {
        let NodeState { spaces, timers, executor, .. } = &*self.state;
        let due = spaces.began + Duration::from_secs_f64(seconds);
        if let Some(old) = self.alarm.replace(Some(due)).filter(|&old| old != due) {
            timers.withdraw(self.slot(), old);
        }
        timers.set(executor, self.slot(), due, task);
    }
}

#[cold]
fn describe_wait(caller: &Caller<'_, Rank>) {
    let rank = caller.data();
    let stack = stack_of(&WasmBacktrace::force_capture(caller));
    rank.state.events.send(Event::RankBlocked(rank.engine().wait_state(), stack));
}

/// What a blocking import returns.
trait Answer: Copy + Default + Send + 'static {
    /// A future that is ready with this answer. It has no size, so boxing it allocates nothing.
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
