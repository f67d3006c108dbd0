//! `poll_oneoff`, which is how guests sleep, on the executor's timers.

use std::future::{pending, poll_fn};
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_lite::future::{or, poll_once, yield_now};
use wasmtime::{Caller, Linker, Result};
use wasmtime_wasi::p1::types::{
    Clockid, Errno, Error, Event, EventFdReadwrite, Eventrwflags, Eventtype, Rights, Subclockflags,
    Subscription, SubscriptionU,
};
use wasmtime_wasi::p1::wasi_snapshot_preview1::WasiSnapshotPreview1;
use wiggle::GuestPtr;

use super::{Rank, WASI, errno, schedule, seeded, split, with_files};

const MOST_SUBSCRIPTIONS: u32 = 4096;
/// Stands for any longer sleep, which an `Instant` might not hold.
const A_CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// When a subscription's event happens.
#[derive(Clone, Copy, PartialEq)]
enum Due {
    /// Files, and output, are always ready.
    Now,
    After(Duration),
    OnInput,
}

pub fn add_to(linker: &mut Linker<Rank>) -> Result<()> {
    linker.func_wrap_async(
        WASI,
        "poll_oneoff",
        |mut caller, (subscriptions, events, count, stored): (u32, u32, u32, u32)| {
            Box::new(async move {
                let (events, stored) = (GuestPtr::new(events), GuestPtr::new(stored));
                let subscriptions = GuestPtr::new((subscriptions, count));
                errno(poll(&mut caller, subscriptions, events, stored).await)
            })
        },
    )?;
    Ok(())
}

async fn poll(
    caller: &mut Caller<'_, Rank>,
    subscriptions: GuestPtr<[Subscription]>,
    events: GuestPtr<Event>,
    stored: GuestPtr<u32>,
) -> Result<(), Error> {
    if !(1..=MOST_SUBSCRIPTIONS).contains(&subscriptions.len()) {
        return Err(Errno::Inval.into());
    }
    let mut awaited = Vec::new();
    for subscription in subscriptions.iter() {
        let subscription = split(caller).map_err(Error::trap)?.0.read(subscription?)?;
        let (type_, due) = examine(caller, &subscription.u).await?;
        let fd_readwrite = EventFdReadwrite { nbytes: 1, flags: Eventrwflags::empty() };
        awaited.push((
            due,
            Event { userdata: subscription.userdata, error: Errno::Success, type_, fd_readwrite },
        ));
    }

    let (mut memory, rank) = split(caller).map_err(Error::trap)?;
    let state = &*rank.state;
    let timer = rank.thread.as_ref().map_or(rank.slot(), |thread| thread.timer_key());
    let stdin =
        rank.wasi.stdin.as_ref().filter(|_| awaited.iter().any(|(due, _)| *due == Due::OnInput));
    let input =
        || poll_fn(|context| stdin.map_or(Poll::Pending, |stdin| stdin.poll_ready(context)));
    let times = awaited.iter().filter_map(|(due, _)| match *due {
        Due::Now => Some(Duration::ZERO),
        Due::After(pause) => Some(pause),
        Due::OnInput => None,
    });
    let (first, began) = (times.min(), Instant::now());
    // With a seed, a sleep takes no real time. A wait for input is real, and no other rank runs
    // meanwhile.
    let skipped = first.filter(|_| state.schedule.is_some() && stdin.is_none());
    let scheduled = skipped.map(|pause| schedule::pause(rank, pause.as_nanos() as u64));
    let time = async {
        match first.map(|pause| began + pause) {
            // A guest that polls must not keep the worker.
            Some(time) if time <= Instant::now() => yield_now().await,
            Some(time) => state.timers.sleep_until(&state.executor, timer, time).await,
            None => pending().await,
        }
    };
    match scheduled {
        Some(pause) => pause.await.map_err(Error::trap)?,
        None => or(input(), time).await,
    }

    let has_input = poll_once(input()).await.is_some();
    let passed = skipped.unwrap_or_else(|| began.elapsed());
    awaited.retain(|(due, _)| match *due {
        Due::Now => true,
        Due::After(pause) => pause <= passed,
        Due::OnInput => has_input,
    });
    memory.write(stored, awaited.len() as u32)?;
    (0..)
        .zip(awaited)
        .try_for_each(|(index, (_, event))| Ok(memory.write(events.add(index)?, event)?))
}

async fn examine(
    caller: &mut Caller<'_, Rank>,
    subject: &SubscriptionU,
) -> Result<(Eventtype, Due), Error> {
    let mut caller = with_files(caller).await.map_err(Error::trap)?;
    let (mut memory, rank) = split(&mut caller).map_err(Error::trap)?;
    let memory = &mut memory;
    Ok(match subject {
        SubscriptionU::Clock(clock) => {
            if !matches!(clock.id, Clockid::Realtime | Clockid::Monotonic) {
                return Err(Errno::Inval.into());
            }
            let absolute = clock.flags.contains(Subclockflags::SUBSCRIPTION_CLOCK_ABSTIME);
            let from = if absolute { seeded::now(rank, memory, clock.id)? } else { 0 };
            let length = Duration::from_nanos(clock.timeout.saturating_sub(from)).min(A_CENTURY);
            (Eventtype::Clock, Due::After(length))
        }
        SubscriptionU::FdRead(file) => {
            // Stdin may have any number, but nothing else has this right alone.
            let is_stdin =
                rank.wasi.context.fd_fdstat_get(memory, file.file_descriptor).await?.fs_rights_base
                    == Rights::FD_READ;
            (
                Eventtype::FdRead,
                if is_stdin && rank.wasi.stdin.is_some() { Due::OnInput } else { Due::Now },
            )
        }
        SubscriptionU::FdWrite(file) => {
            rank.wasi.context.fd_fdstat_get(memory, file.file_descriptor).await?;
            (Eventtype::FdWrite, Due::Now)
        }
    })
}
