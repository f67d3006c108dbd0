//! The interface `threads`. A rank has one engine, which its host lets one thread call at a time.
//!
//! Every wait of a thread is known here, whether for MPI or for another thread. That is how a deadlock
//! among threads is found, and how a seed decides their order. `table.rs` holds what each thread waits
//! for, and `scheduling.rs` decides which may go on.

mod own_stores;
mod scheduling;
mod table;

pub use scheduling::ThreadOrder;
pub use table::{MOST_THREADS, ThreadId, ThreadTable};

use self::table::{Wait, WaitEnd};
use super::debugging::RequiredLevel;
use crate::guest::Address;
use crate::wit::{ThreadLevel, Threads};
use crate::{Class, Engine, Error, Stop};

fn fatal(message: String) -> Stop {
    Stop::Fatal { code: Class::Other as i32, message }
}

impl Engine {
    fn thread_table(&mut self) -> Result<&mut ThreadTable, Stop> {
        let table = self.threads.as_deref_mut();
        table.ok_or_else(|| fatal("it uses threads, but its memory is not shared".into()))
    }

    /// Blocks while the bytes at `word` are `expected`.
    fn wait_on<const N: usize>(
        &mut self,
        word: Address,
        expected: [u8; N],
        nanoseconds: i64,
    ) -> Result<u32, Stop> {
        let threads = self.thread_table()?;
        if let Some(end) = threads.take_wait_end() {
            return Ok(end as u32);
        }
        if threads.take_interruption() {
            return Ok(WaitEnd::Woken as u32);
        }
        let place = self.rank.guest_bytes(word, N as u64);
        let place = place.map_err(|error| fatal(format!("a thread cannot wait: {error}")))?;
        let mut found = [0; N];
        place.read(&*self.rank.host, 0, &mut found);
        if found != expected {
            return Ok(WaitEnd::Differs as u32);
        }
        let due = (nanoseconds >= 0).then(|| self.due_in(nanoseconds as f64 / 1e9));
        self.thread_table()?.await_word(word, due);
        Err(Stop::Park)
    }
}

impl Threads for Engine {
    fn spawn(&mut self, argument: u32) -> Result<u32, Stop> {
        let limit = self.most_threads;
        let threads = self.thread_table()?;
        if threads.count() >= limit {
            return Err(Stop::TooManyThreads(limit));
        }
        let thread = threads.add(argument);
        self.observer.observe_thread(thread);
        Ok(thread)
    }

    fn exit(&mut self, word: Address) -> Result<(), Stop> {
        if word != Address::NULL {
            let cleared = self.rank.write_bytes(word, &[0; 4]);
            cleared.map_err(|error| fatal(format!("a thread cannot exit: {error}")))?;
        }
        self.thread_table()?.wake(word, 1);
        Err(Stop::ExitThread)
    }

    fn wait(&mut self, word: Address, expected: u32, nanoseconds: i64) -> Result<u32, Stop> {
        self.wait_on(word, expected.to_le_bytes(), nanoseconds)
    }

    fn wait_wide(&mut self, word: Address, expected: u64, nanoseconds: i64) -> Result<u32, Stop> {
        self.wait_on(word, expected.to_le_bytes(), nanoseconds)
    }

    fn wake(&mut self, word: Address, count: u32) -> Result<u32, Stop> {
        Ok(self.thread_table()?.wake(word, count))
    }

    fn interrupt(&mut self, thread: u32) -> Result<(), Stop> {
        self.is_interruptible = true;
        self.thread_table().map(|threads| threads.interrupt(thread))
    }

    fn pause(&mut self, nanoseconds: u64) -> Result<(), Stop> {
        if self.thread_table()?.take_wait_end().is_some() {
            return Ok(());
        }
        if nanoseconds == 0 && self.observer.schedule.is_none() {
            return Err(Stop::Yield);
        }
        // On modelled time a thread that yields must let some pass, or others would never get to run.
        let is_instant = nanoseconds == 0 && self.rank.simulation.is_none();
        let due = if is_instant { 0 } else { self.due_in(nanoseconds as f64 / 1e9) };
        self.thread_table()?.begin_wait(Wait::Time(due));
        Err(Stop::Park)
    }

    fn cores(&mut self) -> Result<u32, Stop> {
        Ok(self
            .threads
            .as_ref()
            .map_or(1, |_| self.rank.node.cores_per_rank.min(self.most_threads)))
    }

    fn require(&mut self, level: ThreadLevel) -> Result<(), Error> {
        let main = self.threads.as_ref().map_or(0, |threads| threads.caller);
        let required = self.required_level.get_or_insert(RequiredLevel { level, main });
        if level as u8 > required.level as u8 {
            required.level = level;
        }
        Ok(())
    }
}
