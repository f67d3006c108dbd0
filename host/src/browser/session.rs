//! Handles the page's requests. The page's side is `web/src/command.ts`.

use std::collections::HashMap;
use std::future::poll_fn;
use std::io::{self, Read};
use std::path::Path;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};
use std::{env, fs, iter};

use bytes::Bytes;
use rmpi_engine::DataModel;
use rmpi_loader::python::Script;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::{mpsc, watch};

use super::folders::{Entry, Files, MAX_FILE_BYTES, names_in};
use super::write_back::Changes;
use crate::output::Output;
use crate::trace::Trace;
use crate::{Error, Job, Notice, Outcome, Signal, Stream};

const PAGE: &str = r#"<!doctype html><link rel="icon" href="data:,"><script type="module" src="command.js"></script>"#;
const INPUT_CHUNK: usize = 64 << 10;
const BYTES: &str = "application/octet-stream";

/// A content type and a body.
type Reply = (&'static str, Bytes);

/// What the page has reported.
pub enum Event {
    Opened,
    Started,
    Refused(String),
    /// No rank handles this signal.
    Unhandled(Signal),
    Traced(Trace),
    Ended(Outcome, Changes),
    /// The tab has crashed or closed.
    Lost,
}

/// The page, its scripts and its job, by the names under which the browser fetches them.
pub struct Resources(HashMap<String, Reply>);

impl Resources {
    pub fn new(job: &Job, files: Files, page: &Path) -> Result<Self, Error> {
        let priorities = job.priorities.as_ref().ok_or_else(|| {
            let why = "a browser has only the built-in collective modules";
            Error::Browser(format!("{why}\nUse Job::priorities in place of Job::collectives."))
        })?;
        let place = &job.place;
        let unreachable =
            || Error::Browser("a browser can reach other nodes only through a relay".into());
        let relay = place
            .network
            .as_ref()
            .map(|network| network.relay_access().ok_or_else(unreachable))
            .transpose()?;
        let (relay, token) = relay.unzip();
        let here = env::current_dir().ok().map(|here| here.to_string_lossy().into_owned());
        let mut programs = job.spawnable.iter().chain([&job.program]);
        let has_tmp = programs.any(|it| it.module.info.data_model == DataModel::Lp64);
        let names: HashMap<_, _> =
            iter::once("/").chain(has_tmp.then_some("/tmp")).map(|it| (it, names_in(it))).collect();
        let request = json!({
            "nodes": place.nodes,
            "node": place.index,
            "job": place.name,
            "relay": relay.map(ToString::to_string),
            "token": token,
            "spawnable": job.spawnable.iter().map(|program| program.name()).collect::<Vec<_>>(),
            "name": job.args[0],
            "args": job.args[1..],
            "env": job.env,
            "ranks": job.ranks,
            "maxMemory": job.settings.memory_limit.map(|bytes| bytes.min(1 << 53)),
            "maxThreads": job.settings.thread_limit,
            "maxFileBytes": MAX_FILE_BYTES,
            "collectives": (!priorities.is_empty()).then(|| priorities.join(",")),
            "verbose": job.settings.verbose,
            "survive": job.settings.survives,
            "kill": job.settings.kills,
            "debugging": job.settings.debugging,
            "sources": [],
            "wantsTraceFile": false,
            "grants": { "mounts": files.mounts, "here": here, "names": names },
            "entries": files.entries,
        });
        let mut replies = HashMap::from(
            [
                ("", ("text/html", PAGE.into())),
                ("job", ("application/json", request.to_string().into())),
                ("module", (BYTES, Bytes::from_owner(job.program.module.bytes.clone()))),
                ("files", (BYTES, files.contents)),
            ]
            .map(|(name, reply)| (String::from(name), reply)),
        );
        for module in job.spawnable.iter().chain([&job.program]).map(|it| &it.module) {
            let interpreter = Script::read(&module.bytes).map(|it| it.interpreter().into());
            replies.extend(
                interpreter.map(|file| (file, (BYTES, Bytes::from_owner(module.code.clone())))),
            );
        }
        for (index, program) in job.spawnable.iter().enumerate() {
            replies.insert(
                format!("spawn{index}"),
                (BYTES, Bytes::from_owner(program.module.bytes.clone())),
            );
        }
        let script = "text/javascript";
        for (name, kind) in [("command.js", script), ("worker.js", script), ("engine.wasm", BYTES)]
        {
            let path = page.join(name);
            let bytes = fs::read(&path).map_err(|cause| {
                Error::Browser(format!("cannot read {}: {cause}\nRun `make`.", path.display()))
            })?;
            replies.insert(name.into(), (kind, bytes.into()));
        }
        Ok(Self(replies))
    }
}

pub struct Session {
    resources: Resources,
    stdin: Mutex<Box<dyn Read + Send>>,
    output: Arc<Output>,
    events: Sender<Event>,
    stopping: watch::Sender<bool>,
    /// The signals that the page has yet to ask for.
    signals: (mpsc::UnboundedSender<Signal>, tokio::sync::Mutex<mpsc::UnboundedReceiver<Signal>>),
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Piece {
    Text { rank: u32, stream: Stream, size: usize },
    Notice { notice: Notice },
}

#[derive(Deserialize)]
struct Batch {
    items: Vec<Piece>,
}

#[derive(Deserialize)]
struct End {
    outcome: Outcome,
    items: Vec<Entry>,
}

impl Session {
    pub fn new(
        resources: Resources,
        stdin: Box<dyn Read + Send>,
        output: Arc<Output>,
        events: Sender<Event>,
    ) -> Arc<Self> {
        let (sender, receiver) = mpsc::unbounded_channel();
        Arc::new(Self {
            signals: (sender, receiver.into()),
            resources,
            stdin: Mutex::new(stdin),
            output,
            events,
            stopping: <_>::default(),
        })
    }

    /// Tells the page to end the job.
    pub fn stop(&self) {
        self.stopping.send_replace(true);
    }

    /// Whether the signal is on its way to the page.
    pub fn send_signal(&self, signal: Signal) -> bool {
        self.signals.0.send(signal).is_ok()
    }

    async fn stopped(&self) {
        self.stopping.subscribe().wait_for(|&is_stopping| is_stopping).await.ok();
    }

    /// May take as long as the job runs. `None` refuses the request.
    pub async fn respond(self: Arc<Self>, name: &str, body: Bytes) -> Option<Reply> {
        let report = |event| self.events.send(event).ok();
        match name {
            // The page keeps this request open, and ends the job when it is answered.
            "watch" => {
                report(Event::Opened)?;
                let _watching = Watching(&self);
                self.stopped().await;
            }
            "signal" => {
                let signal = self.signals.1.lock().await.recv().await?;
                return Some((BYTES, vec![signal as u8].into()));
            }
            "unhandled" => report(Event::Unhandled(Signal::from_number(*body.first()?)?))?,
            "started" => report(Event::Started)?,
            "refused" => report(Event::Refused(String::from_utf8_lossy(&body).into()))?,
            "output" => self.print(body).await?,
            "input" => {
                let chunk = tokio::task::spawn_blocking(move || self.read_input()).await.ok()?;
                return Some((BYTES, chunk.into()));
            }
            "trace" => report(Event::Traced(serde_json::from_slice(&body).ok()?))?,
            "end" => {
                let (End { outcome, items }, contents) = unpack(body)?;
                report(Event::Ended(outcome, Changes { entries: items, contents }))?;
            }
            _ => return self.resources.0.get(name).cloned(),
        }
        Some((BYTES, Bytes::new()))
    }

    /// Completes when the output queue has room again, which is the ranks' back-pressure.
    async fn print(&self, body: Bytes) -> Option<()> {
        let (Batch { items }, contents) = unpack(body)?;
        let mut rest = &contents[..];
        for piece in items {
            match piece {
                Piece::Text { rank, stream, size } => {
                    self.output.write(rank, stream, rest.split_off(..size)?);
                    // The page has joined the lines already.
                    self.output.show_unfinished(rank);
                }
                Piece::Notice { notice } => self.output.notice(notice),
            }
        }
        tokio::select! {
            () = poll_fn(|context| self.output.poll_room(0, context)) => {}
            () = self.stopped() => {}
        }
        Some(())
    }

    /// An empty chunk means the end of the input. A read error counts as that too.
    fn read_input(&self) -> Vec<u8> {
        let (mut stdin, mut chunk) = (self.stdin.lock().unwrap(), vec![0; INPUT_CHUNK]);
        let count = loop {
            match stdin.read(&mut chunk) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => break result.unwrap_or(0),
            }
        };
        chunk.truncate(count);
        chunk
    }
}

/// The server drops a request when its connection closes, which is how a crashed tab shows.
struct Watching<'a>(&'a Session);

impl Drop for Watching<'_> {
    fn drop(&mut self) {
        if !*self.0.stopping.borrow() {
            self.0.events.send(Event::Lost).ok();
        }
    }
}

/// A body is a line of JSON, and then the bytes of the items that it lists.
fn unpack<T: DeserializeOwned>(body: Bytes) -> Option<(T, Bytes)> {
    let end = memchr::memchr(b'\n', &body)?;
    Some((serde_json::from_slice(&body[..end]).ok()?, body.slice(end + 1..)))
}
