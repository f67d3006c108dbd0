//! Prints a job's log as `run` would have printed the job.

use std::{io, thread};

use anyhow::Result;
use rmpi_report::Escaped;
use rmpi_service::{Client, Event, Job, Message};
use rmpi_wasm::{Console, Notice, Outcome, Sink, Sources};
use serde::de::DeserializeOwned;

use crate::debugging::local_sources;
use crate::{CANNOT_START, report};

pub struct Follower<'a> {
    pub client: &'a Client,
    pub id: &'a str,
    pub tag_output: bool,
    /// Whether the job waits for this process's stdin.
    pub sends_input: bool,
}

impl Follower<'_> {
    /// Returns the exit status, and the job unless its output could not be written.
    pub fn follow(self) -> Result<(u8, Option<Job>)> {
        let (mut console, mut sources) = (Console::new().tagged(self.tag_output), local_sources());
        let ended = self.client.follow(self.id, |event, has_more| {
            match event {
                Event::Output { rank, stream, text } => {
                    console.write(rank, stream, &text.into_bytes()?)?
                }
                Event::Notice(message) => {
                    console.say(render::<Notice>(message, &mut sources, Sources::quote_notice))?
                }
                Event::Reading if self.sends_input => self.send_input(),
                Event::Reading => {}
                Event::End { job, facts } => {
                    console.flush()?;
                    return Ok(Some((*job, facts)));
                }
            }
            if !has_more {
                console.flush()?;
            }
            Ok(None)
        });
        drop(console);
        match ended.map_err(anyhow::Error::downcast::<io::Error>) {
            Ok((job, facts)) => {
                if let Some(text) = job.report.clone() {
                    let message = Message { text, facts };
                    report(render::<Outcome>(message, &mut sources, Sources::quote_outcome));
                }
                Ok((job.exit_status.unwrap_or(CANNOT_START), Some(job)))
            }
            Err(Ok(error)) => {
                Ok((crate::run::report_outcome(&Outcome::OutputFailed(error), false), None))
            }
            Err(Err(error)) => Err(error.context(format!("cannot follow the job {}", self.id))),
        }
    }

    fn send_input(&self) {
        let (client, id) = (self.client.clone(), self.id.to_owned());
        // This also fails when the job ends first, and then there is nothing to cancel.
        thread::spawn(move || {
            client.send_input(&id, io::stdin()).or_else(|_| client.cancel(&id).map(drop))
        });
    }
}

/// Formats a message again with this machine's source lines, if this release can read its data.
fn render<T: DeserializeOwned + ToString>(
    message: Message,
    sources: &mut Sources,
    quote: fn(&mut Sources, &mut T),
) -> String {
    match message.facts.and_then(|facts| serde_json::from_value(facts).ok()) {
        Some(mut facts) => {
            quote(sources, &mut facts);
            facts.to_string()
        }
        None => plain(&message.text),
    }
}

/// Escapes text from the service, so that it cannot send escape sequences to a terminal.
pub fn plain(text: &str) -> String {
    text.lines().map(|line| Escaped(line).to_string()).collect::<Vec<_>>().join("\n")
}
