//! A rank's processor time, as its share of the clocks of the threads on which it has run.
//!
//! A thread's clock takes a system call to read, which would double the cost of a switch between
//! ranks. So it is sampled, as a kernel does: the first rank to leave a thread after a tick of the
//! monitor is charged for the time since that thread's last sample. Only a rank that has lately read
//! its clock has its turns measured exactly.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Instant;

/// For how many turns after a reading a rank is measured exactly.
const EXACT_TURNS: u32 = 256;

thread_local! {
    /// The tick of this thread's last sample.
    static SAMPLED: Cell<u32> = const { Cell::new(0) };
    /// How much of this thread's time has been charged to ranks.
    static CHARGED: Cell<u64> = const { Cell::new(0) };
}

/// Counts the rounds of a node's monitor, which are some milliseconds apart while any rank runs.
#[derive(Default)]
pub struct Ticks(AtomicU32);

impl Ticks {
    pub fn advance(&self) {
        self.0.fetch_add(1, Relaxed);
    }
}

/// Only the task of one rank, or of one of its threads, changes it. Times are nanoseconds.
#[derive(Default)]
pub struct CpuClock {
    used: AtomicU64,
    /// How many turns are still to be measured exactly, counting the present one.
    exact_turns: AtomicU32,
    /// During such a turn, the thread's time up to which `used` accounts for it.
    measured: AtomicU64,
    /// During such a turn, when that was, for other threads that read the clock.
    measured_at: Mutex<Option<Instant>>,
}

impl CpuClock {
    /// A clock whose turns are all measured exactly, as one of a rank's threads needs.
    pub fn exact() -> Self {
        Self { exact_turns: u32::MAX.into(), ..Self::default() }
    }

    /// For any thread. It takes all time since the latest measurement of a turn as used.
    pub fn estimate(&self) -> u64 {
        let unmeasured = self.measured_at.lock().unwrap().map(|then| then.elapsed());
        self.used.load(Relaxed) + unmeasured.unwrap_or_default().as_nanos() as u64
    }

    /// Runs the rank, and charges it for its turns.
    pub async fn meter<T>(&self, ticks: &Ticks, rank: impl Future<Output = T>) -> T {
        let mut rank = pin!(rank);
        poll_fn(|context| {
            if self.exact_turns.load(Relaxed) > 0 {
                self.measured.store(thread_time(), Relaxed);
                *self.measured_at.lock().unwrap() = Some(Instant::now());
            }
            let poll = rank.as_mut().poll(context);
            match self.exact_turns.load(Relaxed) {
                0 => self.sample(ticks),
                turns => {
                    self.measure(None);
                    self.exact_turns.store(turns - 1, Relaxed);
                    // Another rank must not be charged with a sample that fell into this turn.
                    SAMPLED.set(ticks.0.load(Relaxed));
                }
            }
            poll
        })
        .await
    }

    /// For the rank itself, during a turn. It is not inlined, since a fiber can change threads and
    /// must not keep the address of a thread-local.
    #[inline(never)]
    pub fn read(&self, ticks: &Ticks) -> u64 {
        if self.exact_turns.fetch_max(EXACT_TURNS, Relaxed) == 0 {
            self.sample(ticks);
            self.measured.store(thread_time(), Relaxed);
        }
        self.measure(Some(Instant::now()));
        self.used.load(Relaxed)
    }

    #[inline]
    fn sample(&self, ticks: &Ticks) {
        let tick = ticks.0.load(Relaxed);
        if SAMPLED.replace(tick) != tick {
            self.charge(thread_time().saturating_sub(CHARGED.get()));
        }
    }

    fn measure(&self, turn_goes_on_from: Option<Instant>) {
        *self.measured_at.lock().unwrap() = turn_goes_on_from;
        let now = thread_time();
        self.charge(now.saturating_sub(self.measured.swap(now, Relaxed)));
    }

    #[cold]
    fn charge(&self, time: u64) {
        self.used.fetch_add(time, Relaxed);
        CHARGED.set(CHARGED.get() + time);
    }
}

fn thread_time() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only fills in `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
