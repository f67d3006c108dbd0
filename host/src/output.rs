//! Joins each rank's writes into lines, and carries them to the [`Sink`] on a thread of its own, so
//! that a slow reader holds back only the ranks that print.

use std::collections::BTreeMap;
use std::mem::{self, Discriminant};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{io, thread};

use rmpi_engine::debug::RawFinding;
use rmpi_report::{Lines, Warnings};

use crate::job::Limits;
use crate::recorder::Recorded;
use crate::{Error, Notice, Outcome, Recorder, Sink, Sources, Stream};

/// Ranks that print wait while this many bytes are queued.
const BACKLOG: usize = 256 << 10;
/// How long a job that is past its limits waits for a sink that is stuck.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

/// The queue between a job's ranks and its sink.
#[derive(Default)]
pub struct Output {
    state: Mutex<State>,
    work: Condvar,
    ended: Condvar,
    sources: Mutex<Sources>,
    warnings: Mutex<Warnings>,
}

#[derive(Default)]
struct State {
    lines: Lines,
    queue: Vec<Piece>,
    queued_bytes: usize,
    blocked_ranks: BTreeMap<u32, Waker>,
    notices_given: Vec<Discriminant<Notice>>,
    writer_waits: bool,
    closed: bool,
    ended: bool,
    error: Option<io::Error>,
}

enum Piece {
    Text(u32, Stream, Vec<u8>),
    Notice(Notice),
}

impl Output {
    /// Starts the thread that feeds `sink`, which lasts until [`finish`](Self::finish).
    pub fn start(mut sink: Box<dyn Sink>, sources: Sources) -> io::Result<Arc<Self>> {
        let output = Arc::new(Self { sources: sources.into(), ..Self::default() });
        let shared = output.clone();
        thread::Builder::new().name("rmpi-output".into()).spawn(move || {
            let result = catch_unwind(AssertUnwindSafe(|| shared.feed(&mut *sink)));
            drop(sink);
            let mut state = shared.state();
            state.error =
                result.unwrap_or_else(|_| Err(io::Error::other("the sink panicked"))).err();
            (state.closed, state.ended) = (true, true);
            shared.ended.notify_all();
        })?;
        Ok(output)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn feed(&self, sink: &mut dyn Sink) -> io::Result<()> {
        loop {
            let mut state = self.state();
            while state.queue.is_empty() && !state.closed {
                state.writer_waits = true;
                state = self.work.wait(state).unwrap();
            }
            let (pieces, blocked_ranks) =
                (mem::take(&mut state.queue), mem::take(&mut state.blocked_ranks));
            state.queued_bytes = 0;
            drop(state);
            if pieces.is_empty() {
                return Ok(());
            }
            blocked_ranks.into_values().for_each(Waker::wake);
            for piece in pieces {
                match piece {
                    Piece::Text(rank, stream, text) => sink.write(rank, stream, &text)?,
                    Piece::Notice(mut notice) => {
                        self.sources.lock().unwrap().quote_notice(&mut notice);
                        sink.notice(&notice)?
                    }
                }
            }
            sink.flush()?;
        }
    }

    fn enqueue(&self, state: &mut State, piece: Piece) {
        if state.closed {
            return;
        }
        state.queued_bytes += size_of::<Piece>();
        if let Piece::Text(.., text) = &piece {
            state.queued_bytes += text.len();
        }
        state.queue.push(piece);
        if mem::take(&mut state.writer_waits) {
            self.work.notify_one();
        }
    }

    /// Ready when the queue has room for `rank` to write, which after the job's end is never.
    pub fn poll_room(&self, rank: u32, context: &Context) -> Poll<()> {
        let mut state = self.state();
        if state.queued_bytes < BACKLOG && !state.closed {
            return Poll::Ready(());
        }
        state.blocked_ranks.insert(rank, context.waker().clone());
        Poll::Pending
    }

    pub fn write(&self, rank: u32, stream: Stream, bytes: &[u8]) {
        let mut state = self.state();
        if let Some(text) = state.lines.write(rank, stream, bytes) {
            self.enqueue(&mut state, Piece::Text(rank, stream, text));
        }
    }

    /// Passes on the lines that `rank` has begun, because it is prompting or has ended.
    pub fn show_unfinished(&self, rank: u32) {
        let mut state = self.state();
        for stream in [Stream::Stdout, Stream::Stderr] {
            if let Some(text) = state.lines.take_unfinished(rank, stream) {
                self.enqueue(&mut state, Piece::Text(rank, stream, text));
            }
        }
    }

    pub fn remark(&self, text: String) {
        self.notice(Notice::Remark(text));
    }

    /// Passes on an engine's warning against `module`, once for each place.
    pub fn warn(&self, finding: RawFinding, module: &[u8]) {
        let notice = self.warnings.lock().unwrap().admit(finding, module);
        notice.into_iter().for_each(|notice| self.notice(notice));
    }

    pub fn quote(&self, outcome: &mut Outcome) {
        self.sources.lock().unwrap().quote_outcome(outcome);
    }

    /// Hands a trace over, with its lines quoted.
    pub fn record(&self, mut trace: Recorded, recorder: &Recorder) {
        let mut sources = self.sources.lock().unwrap();
        match &mut trace {
            Recorded::Native(trace) => sources.quote_node_trace(trace),
            Recorded::Tab(trace) => sources.quote_trace(trace),
        }
        recorder.put(trace);
    }

    /// Passes on a notice, unless the sink is far behind: the engine cannot wait for room.
    pub fn notice(&self, notice: Notice) {
        let mut state = self.state();
        if state.queued_bytes < 16 * BACKLOG {
            self.enqueue(&mut state, Piece::Notice(notice));
        }
    }

    /// Passes on a notice if it is the job's first of its kind.
    pub fn notice_once(&self, notice: Notice) {
        let mut state = self.state();
        if !state.notices_given.contains(&mem::discriminant(&notice)) {
            state.notices_given.push(mem::discriminant(&notice));
            self.enqueue(&mut state, Piece::Notice(notice));
        }
    }

    /// Passes on all unfinished lines, and takes no more.
    fn close(&self) {
        let mut state = self.state();
        for ((rank, stream), text) in mem::take(&mut state.lines) {
            self.enqueue(&mut state, Piece::Text(rank, stream, text));
        }
        state.closed = true;
        self.work.notify_one();
    }

    /// Closes the output and waits for the sink to take the rest, which may turn success into failure.
    pub fn finish(
        &self,
        limits: &Limits,
        mut end: Result<Outcome, Error>,
    ) -> Result<Outcome, Error> {
        end.iter_mut().for_each(|outcome| self.quote(outcome));
        self.close();
        let failure = loop {
            if self.wait_for_end(Duration::from_millis(50)) {
                break self.error().map(Outcome::OutputFailed);
            }
            if let Some(passed) = limits.passed()
                && !self.wait_for_end(FLUSH_TIMEOUT)
            {
                break Some(passed);
            }
        };
        match (end, failure) {
            (Ok(Outcome::Success | Outcome::Survived(_)), Some(failure)) => Ok(failure),
            (end, _) => end,
        }
    }

    /// Waits a while for the sink to fail or to take the last of a closed output. True if it has.
    fn wait_for_end(&self, limit: Duration) -> bool {
        self.ended.wait_timeout_while(self.state(), limit, |state| !state.ended).unwrap().0.ended
    }

    /// A copy of the sink's error, since every node and spawned job must see it.
    pub fn error(&self) -> Option<io::Error> {
        self.state().error.as_ref().map(|error| io::Error::new(error.kind(), error.to_string()))
    }
}
