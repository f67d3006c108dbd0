//! Rank 0's standard input, read on a thread of its own so that waiting for it blocks no worker.

use std::io::{self, Read};
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll, Waker};
use std::thread;

use bytes::Bytes;

const CHUNK: usize = 64 << 10;

/// The reading end. Nothing is read from the source, and no thread starts, until it is polled.
pub struct Input {
    /// The source and the thread's end of `demand`, until the thread starts.
    unstarted: Option<(Box<dyn Read + Send>, mpsc::Receiver<()>)>,
    demand: mpsc::Sender<()>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    bytes: Bytes,
    error: Option<io::Error>,
    ended: bool,
    /// The rank to wake, while it waits for the thread's next read.
    reader: Option<Waker>,
}

impl Input {
    pub fn new(source: Box<dyn Read + Send>) -> Self {
        let (demand, demands) = mpsc::channel();
        Self { unstarted: Some((source, demands)), demand, state: Arc::default() }
    }

    /// Whether bytes have arrived that have not been taken.
    pub fn has_bytes(&self) -> bool {
        !self.state.lock().unwrap().bytes.is_empty()
    }

    /// Ready when there are bytes or the source has ended.
    pub fn poll_ready(&mut self, context: &Context) -> Poll<()> {
        let mut state = self.state.lock().unwrap();
        if let Some((source, demands)) = self.unstarted.take() {
            let shared = self.state.clone();
            let thread = thread::Builder::new().name("rmpi-input".into());
            state.error = thread.spawn(move || serve(source, &demands, &shared)).err();
            state.ended = state.error.is_some();
        }
        if !state.bytes.is_empty() || state.ended {
            return Poll::Ready(());
        }
        if state.reader.replace(context.waker().clone()).is_none() {
            self.demand.send(()).ok();
        }
        Poll::Pending
    }

    /// Takes up to `most` of the bytes that have arrived. `None` is the end of the input.
    pub fn take(&mut self, most: usize) -> io::Result<Option<Bytes>> {
        let mut state = self.state.lock().unwrap();
        if state.ended {
            return state.error.take().map_or(Ok(None), Err);
        }
        let count = most.min(state.bytes.len());
        Ok(Some(state.bytes.split_to(count)))
    }
}

fn serve(mut source: Box<dyn Read + Send>, demands: &mpsc::Receiver<()>, state: &Mutex<State>) {
    let mut chunk = vec![0; CHUNK];
    for () in demands {
        let result = loop {
            match source.read(&mut chunk) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => break result,
            }
        };
        let mut state = state.lock().unwrap();
        match result {
            Ok(count @ 1..) => state.bytes = Bytes::copy_from_slice(&chunk[..count]),
            result => (state.ended, state.error) = (true, result.err()),
        }
        if let Some(reader) = state.reader.take() {
            reader.wake();
        }
    }
}
