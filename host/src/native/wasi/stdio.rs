//! A rank's standard streams, in the shape that wasmtime's WASI wants.

use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite};
use wasmtime_wasi::async_trait;
use wasmtime_wasi::cli::{IsTerminal, StdinStream, StdoutStream};
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};

use crate::Stream;
use crate::input::Input;
use crate::output::Output;

const LARGEST_WRITE: usize = 64 << 10;

#[derive(Clone)]
pub struct Writer {
    output: Arc<Output>,
    rank: u32,
    stream: Stream,
}

impl Writer {
    pub fn new(output: &Arc<Output>, rank: u32, stream: Stream) -> Self {
        Self { output: output.clone(), rank, stream }
    }
}

impl IsTerminal for Writer {
    /// Makes the guest's C library write each line at once, so that a trap loses none.
    fn is_terminal(&self) -> bool {
        true
    }
}

impl StdoutStream for Writer {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        unreachable!("preview 1 uses `p2_stream`")
    }
}

#[async_trait]
impl Pollable for Writer {
    async fn ready(&mut self) {
        poll_fn(|context| self.output.poll_room(self.rank, context)).await
    }
}

#[async_trait]
impl OutputStream for Writer {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.output.write(self.rank, self.stream, &bytes);
        Ok(())
    }

    /// Lines are passed on as they end, and no sooner.
    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(LARGEST_WRITE)
    }

    /// Writes before it waits, so that a rank that is held back when the job ends has lost nothing.
    async fn blocking_write_and_flush(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.write(bytes)?;
        self.ready().await;
        Ok(())
    }
}

#[derive(Clone)]
pub struct Reader {
    input: Arc<Mutex<Input>>,
    output: Arc<Output>,
    rank: u32,
}

impl Reader {
    pub fn new(output: &Arc<Output>, rank: u32, input: Input) -> Self {
        Self { input: Arc::new(Mutex::new(input)), output: output.clone(), rank }
    }

    pub fn has_bytes(&self) -> bool {
        self.input.lock().unwrap().has_bytes()
    }

    pub fn poll_ready(&self, context: &Context) -> Poll<()> {
        // An unfinished line is a prompt.
        self.output.show_unfinished(self.rank);
        self.input.lock().unwrap().poll_ready(context)
    }
}

impl IsTerminal for Reader {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdinStream for Reader {
    fn p2_stream(&self) -> Box<dyn InputStream> {
        Box::new(self.clone())
    }

    fn async_stream(&self) -> Box<dyn AsyncRead + Send + Sync> {
        unreachable!("preview 1 uses `p2_stream`")
    }
}

#[async_trait]
impl Pollable for Reader {
    async fn ready(&mut self) {
        poll_fn(|context| self.poll_ready(context)).await
    }
}

impl InputStream for Reader {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let taken = self.input.lock().unwrap().take(size);
        taken
            .map_err(|error| StreamError::LastOperationFailed(error.into()))?
            .ok_or(StreamError::Closed)
    }
}
