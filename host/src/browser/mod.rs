//! Runs a job in a tab of a headless browser, whose page talks to a private server in this process.

mod folders;
mod http;
mod process;
mod session;
mod snap;
mod write_back;

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

pub use process::Browser;

use self::folders::Folders;
use self::http::Server;
use self::process::Process;
use self::session::{Event, Resources, Session};
use self::write_back::write_back;
use crate::cluster::Network;
use crate::job::Limits;
use crate::output::Output;
use crate::recorder::Recorded;
use crate::signals::Forwarder;
use crate::{Error, Job, Outcome, Recorder};

const POLL_PERIOD: Duration = Duration::from_millis(20);
/// How long a browser may take to open the page.
const OPEN_TIMEOUT: Duration = Duration::from_secs(120);
/// How long the page may take to stop a job and send back its files.
const STOP_TIMEOUT: Duration = Duration::from_secs(60);

pub fn run(job: Job, browser: &Browser) -> Result<Outcome, Error> {
    job.program.module.admit(job.ranks, job.settings.memory_limit.unwrap_or(u64::MAX))?;
    let cannot_start = |cause: io::Error| browser.error(format_args!("cannot start: {cause}"));
    let (folders, files) = Folders::read(&job.grants)?;
    let resources = Resources::new(&job, files, &browser.page)?;
    let relay_host =
        job.place.network.as_ref().and_then(Network::relay_access).map(|(relay, _)| relay.host());
    let output = Output::start(job.sink, job.sources).map_err(cannot_start)?;
    let (sender, events) = mpsc::channel();
    let session = Session::new(resources, job.stdin, output.clone(), sender);
    let signals = Forwarder::new(job.signaller);
    let mut limits = Limits::starting_now(None, job.canceller).or_by_signals(&signals);

    // The browser is dropped before its server, however this block ends.
    let end = (|| {
        let server = Server::start(session.clone()).map_err(cannot_start)?;
        let mut process = Process::start(browser, &server.url, relay_host).map_err(cannot_start)?;
        let monitor = Monitor {
            session: &session,
            output: &output,
            signals: &signals,
            events,
            folders,
            recorder: job.recorder,
        };
        monitor.run(&mut process, &mut limits, job.timeout)
    })();
    session.stop();
    output.finish(&limits, end)
}

struct Monitor<'a> {
    session: &'a Arc<Session>,
    signals: &'a Forwarder,
    output: &'a Output,
    events: Receiver<Event>,
    folders: Folders,
    recorder: Option<Recorder>,
}

impl Monitor<'_> {
    fn run(
        &self,
        process: &mut Process,
        limits: &mut Limits,
        timeout: Option<Duration>,
    ) -> Result<Outcome, Error> {
        let (began, mut opened, mut started) = (Instant::now(), false, false);
        let mut _receiver = None;
        let mut stopped: Option<(Instant, Outcome)> = None;
        loop {
            match self.events.recv_timeout(POLL_PERIOD) {
                Ok(Event::Opened) => opened = true,
                Ok(Event::Started) => {
                    started = true;
                    limits.start_clock(timeout);
                    // Only the tab knows whether a rank handles a signal, and it answers later.
                    let session = self.session.clone();
                    _receiver = Some(self.signals.add(move |signal| session.send_signal(signal)));
                }
                Ok(Event::Unhandled(signal)) => self.signals.end_by(signal),
                Ok(Event::Refused(message)) => return Err(Error::Browser(message)),
                Ok(Event::Lost) => return Err(process.error("lost the job's tab")),
                Ok(Event::Traced(trace)) => {
                    if let Some(recorder) = &self.recorder {
                        self.output.record(Recorded::Tab(trace), recorder)
                    }
                }
                Ok(Event::Ended(outcome, changes)) => {
                    let outcome = match (outcome, stopped) {
                        (
                            Outcome::Cancelled | Outcome::Success | Outcome::Survived(_),
                            Some((_, reason)),
                        ) => reason,
                        (outcome, _) => outcome,
                    };
                    return Ok(self.with_write_back(outcome, write_back(&self.folders, changes)));
                }
                Err(_) if process.has_exited() => return Err(process.error("exited")),
                Err(_) if !opened && began.elapsed() > OPEN_TIMEOUT => {
                    return Err(process.error("did not open the job's page"));
                }
                Err(_) => {}
            }
            stopped = stopped.or_else(|| {
                let failure = self.output.error().map(Outcome::OutputFailed);
                let reason = failure.or_else(|| limits.passed())?;
                self.session.stop();
                Some((Instant::now(), reason))
            });
            if let Some((_, reason)) = stopped.take_if(|_| !started) {
                return Ok(reason);
            }
            if stopped.as_ref().is_some_and(|(at, _)| at.elapsed() > STOP_TIMEOUT) {
                return Err(process.error("did not end the job"));
            }
        }
    }

    /// A job whose files were lost is no success.
    fn with_write_back(&self, outcome: Outcome, written: io::Result<()>) -> Outcome {
        match written.map_err(Outcome::OutputFailed) {
            Ok(()) => outcome,
            Err(loss) if outcome.exit_status() == 0 => loss,
            Err(loss) => {
                self.output.remark(loss.to_string());
                outcome
            }
        }
    }
}
