//! Where a job's output goes.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use crate::{Notice, Stream};

/// Receives a job's output, on a thread of its own.
///
/// A slow sink holds the ranks back. An error ends the job with
/// [`Outcome::OutputFailed`](crate::Outcome::OutputFailed).
pub trait Sink: Send {
    /// Takes one or more whole lines from a rank. The text lacks its last newline only if it is a
    /// prompt for input, the end of the rank's output, or a piece of a line longer than 1 MiB.
    fn write(&mut self, rank: u32, stream: Stream, text: &[u8]) -> io::Result<()>;

    /// Takes a message from the host.
    fn notice(&mut self, notice: &Notice) -> io::Result<()>;

    /// Called whenever there is no more output for now.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Makes one stream of many ranks' text, in which no line has two authors.
#[derive(Debug, Default)]
struct Merged {
    text: Vec<u8>,
    /// The rank whose line has not ended.
    open_line: Option<u32>,
}

impl Merged {
    fn push(&mut self, rank: u32, text: &[u8], tagged: bool) {
        if self.open_line != Some(rank) {
            self.end_line();
        }
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            if tagged && self.open_line.is_none() {
                self.text.extend(format!("[{rank}] ").bytes());
            }
            self.text.extend(line);
            self.open_line = (!line.ends_with(b"\n")).then_some(rank);
        }
    }

    fn end_line(&mut self) {
        if self.open_line.take().is_some() {
            self.text.push(b'\n');
        }
    }

    fn drain_into(&mut self, mut stream: impl Write) -> io::Result<()> {
        stream.write_all(self.text.drain(..).as_slice())?;
        stream.flush()
    }
}

/// Prints to this process's standard output and error.
#[derive(Debug, Default)]
pub struct Console {
    tagged: bool,
    stdout: Merged,
    stderr: Merged,
}

impl Console {
    /// A console that prints lines as they are.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts each line with its rank: `[3] `.
    #[must_use]
    pub fn tagged(mut self, tagged: bool) -> Self {
        self.tagged = tagged;
        self
    }

    /// Prints a message of the host's, as a notice is printed.
    pub fn say(&mut self, message: impl Display) -> io::Result<()> {
        let stderr = self.turn_to(Stream::Stderr)?;
        stderr.end_line();
        writeln!(stderr.text, "rmpi-wasm: {message}")
    }

    /// The buffer for `stream`. The other is written out first, since both may go to one place.
    fn turn_to(&mut self, stream: Stream) -> io::Result<&mut Merged> {
        match stream {
            Stream::Stdout => self.stderr.drain_into(io::stderr()).map(|()| &mut self.stdout),
            Stream::Stderr => self.stdout.drain_into(io::stdout()).map(|()| &mut self.stderr),
        }
    }
}

impl Sink for Console {
    fn write(&mut self, rank: u32, stream: Stream, text: &[u8]) -> io::Result<()> {
        let tagged = self.tagged;
        self.turn_to(stream).map(|merged| merged.push(rank, text, tagged))
    }

    fn notice(&mut self, notice: &Notice) -> io::Result<()> {
        self.say(notice)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.turn_to(Stream::Stderr)?.drain_into(io::stderr())
    }
}

impl Drop for Console {
    /// Leaves stderr at the start of a line, for the report on the job.
    fn drop(&mut self) {
        self.stderr.end_line();
        self.flush().ok();
    }
}

/// Keeps a job's output in memory. Give the job a clone, and read this one.
#[derive(Clone, Debug)]
pub struct Capture(Arc<Mutex<Captured>>);

#[derive(Debug, Default)]
struct Captured {
    room: usize,
    stdout: Merged,
    stderr: Merged,
    notices: Vec<Notice>,
}

impl Captured {
    fn reserve(&mut self, bytes: usize) -> io::Result<()> {
        self.room = self
            .room
            .checked_sub(bytes)
            .ok_or_else(|| io::Error::other("it is more than the capture's limit"))?;
        Ok(())
    }
}

impl Capture {
    /// Keeps up to 64 MiB. More output ends the job.
    pub fn new() -> Self {
        Self::with_limit(64 << 20)
    }

    /// Keeps up to `bytes`. More output ends the job.
    pub fn with_limit(bytes: usize) -> Self {
        Self(Arc::new(Mutex::new(Captured { room: bytes, ..Captured::default() })))
    }

    /// All ranks' standard output so far, with U+FFFD for what is not UTF-8.
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&self.0.lock().unwrap().stdout.text).into_owned()
    }

    /// The same for standard error.
    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.0.lock().unwrap().stderr.text).into_owned()
    }

    /// The host's messages so far.
    pub fn notices(&self) -> Vec<Notice> {
        self.0.lock().unwrap().notices.clone()
    }
}

impl Default for Capture {
    fn default() -> Self {
        Self::new()
    }
}

impl Sink for Capture {
    fn write(&mut self, rank: u32, stream: Stream, text: &[u8]) -> io::Result<()> {
        let mut captured = self.0.lock().unwrap();
        captured.reserve(text.len())?;
        match stream {
            Stream::Stdout => captured.stdout.push(rank, text, false),
            Stream::Stderr => captured.stderr.push(rank, text, false),
        }
        Ok(())
    }

    fn notice(&mut self, notice: &Notice) -> io::Result<()> {
        let mut captured = self.0.lock().unwrap();
        captured.reserve(notice.to_string().len())?;
        captured.notices.push(notice.clone());
        Ok(())
    }
}
