//! The connection to one debugger. All of it blocks the rank's thread, as a system call would.

use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::thread;
use std::time::Duration;

use gdbstub::conn::Connection;
use gdbstub::stub::state_machine::GdbStubStateMachine as State;
use gdbstub::stub::{DisconnectReason, GdbStub, SingleThreadStopReason};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::target::Target;

/// How often a rank that waits looks whether its job has ended, and one that runs whether the debugger
/// has sent something.
pub const PERIOD: Duration = Duration::from_millis(50);

pub type StopReason = SingleThreadStopReason<u64>;

pub struct Remote {
    state: State<'static, Target, Replies>,
    requests: BufReader<UnixStream>,
}

/// Why a debugger is gone.
pub enum Gone {
    /// It has detached or hung up, or the rank or its job has ended.
    Left,
    Killed,
    Failed(String),
}

impl<E: std::error::Error> From<E> for Gone {
    fn from(error: E) -> Self {
        Self::Failed(error.to_string())
    }
}

impl Remote {
    /// Waits for a debugger, which then finds the rank stopped.
    pub fn accept(listener: &UnixListener, target: &mut Target) -> Result<Self, Gone> {
        let stream = loop {
            match listener.accept() {
                Ok((stream, _)) => break stream,
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error.into()),
                Err(_) if target.platform.executor.is_stopped() => return Err(Gone::Left),
                Err(_) => thread::sleep(PERIOD),
            }
        };
        // On macOS it has inherited the listener's mode.
        stream.set_nonblocking(false)?;
        stream.set_read_timeout(Some(PERIOD))?;
        let replies = Replies(BufWriter::new(stream.try_clone()?));
        let state = GdbStub::new(replies).run_state_machine(target)?;
        Ok(Self { state, requests: BufReader::new(stream) })
    }

    /// While the rank runs, a debugger sends only the request to stop it.
    pub fn has_request(&self) -> bool {
        let mut socket = [PollFd::new(self.requests.get_ref(), PollFlags::IN)];
        !self.requests.buffer().is_empty() || poll(&mut socket, Some(&Timespec::default())) == Ok(1)
    }

    /// Says why the rank has stopped, and answers requests until it is to go on.
    pub fn stop(self, target: &mut Target, reason: StopReason) -> Result<Self, Gone> {
        let Self { mut state, mut requests } = self;
        if let State::Running(running) = state {
            state = running.report_stop(target, reason)?;
        }
        loop {
            state = match state {
                State::Running(mut running) => {
                    running.borrow_conn().flush()?;
                    return Ok(Self { state: running.into(), requests });
                }
                State::Idle(mut idle) => {
                    idle.borrow_conn().flush()?;
                    let byte = next_byte(&mut requests, target)?;
                    idle.incoming_data(target, byte)?
                }
                // This is the request for which the rank has stopped.
                State::CtrlCInterrupt(it) => it.interrupt_handled(target, None::<StopReason>)?,
                State::Disconnected(mut end) => {
                    end.borrow_conn().flush().ok();
                    let is_killed = end.get_reason() == DisconnectReason::Kill;
                    return Err(if is_killed { Gone::Killed } else { Gone::Left });
                }
            }
        }
    }
}

fn next_byte(requests: &mut impl Read, target: &Target) -> Result<u8, Gone> {
    let mut byte = [0];
    while !target.platform.executor.is_stopped() {
        match requests.read(&mut byte) {
            Ok(0) => break,
            Ok(_) => return Ok(byte[0]),
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Err(Gone::Left)
}

/// The library writes a byte at a time.
struct Replies(BufWriter<UnixStream>);

impl Connection for Replies {
    type Error = io::Error;

    fn write(&mut self, byte: u8) -> io::Result<()> {
        self.0.write_all(&[byte])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
