//! The HTTP client that tenants use.

mod submission;

use std::fs;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rmpi_report::Escaped;
use serde::de::DeserializeOwned;
use ureq::http::{HeaderValue, Response, StatusCode, Uri};
use ureq::tls::{Certificate, TlsConfig};
use ureq::typestate::{WithBody, WithoutBody};
use ureq::{Agent, Body, RequestBuilder, SendBody};

pub use submission::Submission;

use crate::protocol::{HEARTBEAT_PERIOD, IDEMPOTENCY_KEY, check_path, random_name};
use crate::{Account, Event, File, Job, Limit, Problem};

/// How long to wait for a silent service, for one that restarts while a log is followed, or for the
/// rate limit.
const RETRY_TIMEOUT: Duration = HEARTBEAT_PERIOD.saturating_mul(6);
const RETRY_PAUSE: Duration = Duration::from_millis(250);
const MAX_RESPONSE_BYTES: u64 = 256 << 20;

/// A service's URL, and the tenant's token for it.
#[derive(Clone)]
pub struct Client {
    agent: Agent,
    url: String,
    authorization: HeaderValue,
}

/// The service cannot be reached, perhaps only for the moment.
#[derive(Debug, thiserror::Error)]
#[error("cannot reach the service at {0}: {1}")]
struct Unreachable(String, String);

/// The service takes no job until it has restarted.
#[derive(Debug, thiserror::Error)]
#[error("the service refused: {0}")]
struct Stopping(String);

impl Client {
    /// For `https://`, `authorities` is a PEM file to trust besides the system's.
    pub fn new(url: &str, token: &str, authorities: Option<&Path>) -> Result<Self> {
        // No error repeats the URL, in case it holds a token.
        let parsed = url.parse::<Uri>().ok().filter(|_| !url.contains(['@', '?', '#']));
        let mut tls =
            TlsConfig::builder().unversioned_rustls_crypto_provider(rmpi_relay::provider());
        match parsed.as_ref().and_then(Uri::scheme_str) {
            Some("http") => {}
            Some("https") => {
                let roots = rmpi_relay::trusted(authorities)?.into_iter();
                tls = tls.root_certs(roots.map(|it| Certificate::from_der(&it).to_owned()).into());
            }
            _ => {
                bail!("the service's URL must have the form http://HOST:PORT or https://HOST:PORT")
            }
        }
        let token = token.trim_start_matches('\u{feff}').trim();
        let mut authorization = HeaderValue::from_str(&format!("Bearer {token}"))
            .context("RMPI_WASM_TOKEN does not hold a token")?;
        authorization.set_sensitive(true);
        // The token goes to no proxy, and follows no redirection.
        let config = Agent::config_builder().proxy(None).max_redirects(0).tls_config(tls.build());
        let config = config
            .http_status_as_error(false)
            .timeout_connect(Some(HEARTBEAT_PERIOD))
            .timeout_per_read(Some(RETRY_TIMEOUT))
            .timeout_await_100(Some(HEARTBEAT_PERIOD))
            // The service closes an idle connection after 10 s.
            .max_idle_age(Duration::from_secs(2));
        Ok(Self {
            agent: config.build().into(),
            url: url.trim_end_matches('/').into(),
            authorization,
        })
    }

    fn get(&self, path: &str) -> RequestBuilder<WithoutBody> {
        self.authorized(self.agent.get(format!("{}/v1/{path}", self.url)))
    }

    fn post(&self, path: &str) -> RequestBuilder<WithBody> {
        self.authorized(self.agent.post(format!("{}/v1/{path}", self.url)))
    }

    fn authorized<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        request.header("authorization", &self.authorization)
    }

    fn unreachable(&self, error: impl ToString) -> anyhow::Error {
        Unreachable(self.url.clone(), error.to_string()).into()
    }

    /// A certificate that is not trusted will not be right on a retry.
    fn explain(&self, error: ureq::Error) -> anyhow::Error {
        use ureq::Error::{ConnectionFailed, Io, Protocol, Timeout};
        match &error {
            Io(cause) if cause.kind() != ErrorKind::InvalidData => self.unreachable(error),
            ConnectionFailed | Timeout(_) | Protocol(_) => self.unreachable(error),
            _ => anyhow!("{}", self.unreachable(rmpi_relay::explain_tls(error))),
        }
    }

    /// Repeats an action for this long while the service is down or stopping, as in a restart.
    /// `waiting` is told the first cause.
    pub fn retry<T>(
        &self,
        patience: Duration,
        waiting: impl FnOnce(&anyhow::Error),
        mut action: impl FnMut(&Self) -> Result<T>,
    ) -> Result<T> {
        let (mut first_failure, mut waiting) = (None, Some(waiting));
        loop {
            match action(self) {
                Err(error)
                    if (error.is::<Unreachable>() || error.is::<Stopping>())
                        && first_failure.get_or_insert_with(Instant::now).elapsed() < patience =>
                {
                    waiting.take().into_iter().for_each(|tell| tell(&error));
                    sleep(RETRY_PAUSE);
                }
                result => return result,
            }
        }
    }

    /// Makes a request, and retries while the tenant's rate limit refuses it.
    fn send(
        &self,
        mut request: impl FnMut() -> Result<Response<Body>, ureq::Error>,
    ) -> Result<Body> {
        let began = Instant::now();
        loop {
            let (head, mut body) = request().map_err(|error| self.explain(error))?.into_parts();
            if head.status.is_success() {
                return Ok(body);
            }
            // A proxy answers for a service that is down.
            let not_ours = |_| match self.unreachable(format_args!("it answers {}", head.status)) {
                error if head.status.is_server_error() => error,
                error => anyhow!("{error}"),
            };
            let problem: Problem = body.read_json().map_err(not_ours)?;
            if head.status == StatusCode::SERVICE_UNAVAILABLE {
                bail!(Stopping(Escaped(&problem.error).to_string()));
            }
            if problem.limit != Some(Limit::Rate) || began.elapsed() > RETRY_TIMEOUT {
                bail!("the service refused: {}", Escaped(&problem.error));
            }
            sleep(Duration::from_millis(20).max(began.elapsed() / 4));
        }
    }

    fn send_for_bytes(
        &self,
        request: impl FnMut() -> Result<Response<Body>, ureq::Error>,
    ) -> Result<Vec<u8>> {
        let body = self.send(request)?.into_with_config().limit(MAX_RESPONSE_BYTES);
        body.read_to_vec().map_err(|error| self.explain(error))
    }

    fn send_for_json<T: DeserializeOwned>(
        &self,
        request: impl FnMut() -> Result<Response<Body>, ureq::Error>,
    ) -> Result<T> {
        let answer = serde_json::from_slice(&self.send_for_bytes(request)?);
        answer.with_context(|| format!("{} does not answer as the service does", self.url))
    }

    /// The tenant's name, limits and storage.
    pub fn account(&self) -> Result<Account> {
        self.send_for_json(|| self.get("tenant").call())
    }

    /// Submits a job, with the retries of [`retry`](Self::retry). They never make a second job.
    pub fn submit(
        &self,
        submission: &Submission,
        patience: Duration,
        waiting: impl FnOnce(&anyhow::Error),
    ) -> Result<Job> {
        let (spec, key) = (serde_json::to_string(&submission.spec)?, random_name::<16>());
        let request =
            || self.post("jobs").header("expect", "100-continue").header(IDEMPOTENCY_KEY, &key);
        let mut is_checked = false;
        self.retry(patience, waiting, |_| {
            // This saves an upload that would be refused. After one, the job itself may be in the way.
            if !is_checked {
                submission.check(&self.account()?)?;
                is_checked = true;
            }
            self.send_for_json(|| request().send(submission.form(&spec)))
        })
    }

    /// All of the tenant's jobs, newest first.
    pub fn jobs(&self) -> Result<Vec<Job>> {
        let mut jobs = Vec::<Job>::new();
        loop {
            let before = jobs.last().map(|job| ("before", job.id.as_str()));
            let page: Vec<_> =
                self.send_for_json(|| self.get("jobs").query_pairs(before).call())?;
            if page.is_empty() {
                return Ok(jobs);
            }
            jobs.extend(page);
        }
    }

    /// A job's status.
    pub fn job(&self, id: &str) -> Result<Job> {
        let path = path_of(id, "")?;
        self.send_for_json(|| self.get(&path).call())
    }

    /// Cancels a job, and returns it once it has ended.
    pub fn cancel(&self, id: &str) -> Result<Job> {
        let path = path_of(id, "/cancel")?;
        self.send_for_json(|| self.post(&path).send_empty())
    }

    /// Removes a job that has ended.
    pub fn remove(&self, id: &str) -> Result<()> {
        let url = format!("{}/v1/{}", self.url, path_of(id, "")?);
        self.send(|| self.authorized(self.agent.delete(&url)).call()).map(drop)
    }

    /// Sends a running job its standard input, up to the end of either.
    pub fn send_input(&self, id: &str, mut input: impl Read) -> Result<()> {
        let path = path_of(id, "/input")?;
        let request = || self.post(&path).header("expect", "100-continue");
        self.send(|| request().send(SendBody::from_reader(&mut input))).map(drop)
    }

    /// Passes each event of a job's log to `take` until that gives a result. `take` is also told
    /// whether more events are already buffered. If the connection breaks, as when the service
    /// restarts, it reconnects and resumes.
    pub fn follow<T>(
        &self,
        id: &str,
        mut take: impl FnMut(Event, bool) -> Result<Option<T>>,
    ) -> Result<T> {
        let (path, mut position, mut last_received) = (path_of(id, "/log")?, 0u64, None);
        loop {
            let mut attempt = || {
                let body =
                    self.send(|| self.get(&path).query("from", position.to_string()).call())?;
                let (mut lines, mut line) = (BufReader::new(body.into_reader()), Vec::new());
                loop {
                    last_received = Some(Instant::now());
                    line.clear();
                    let read = (&mut lines).take(MAX_RESPONSE_BYTES).read_until(b'\n', &mut line);
                    read.map_err(|error| self.unreachable(error))?;
                    if !line.ends_with(b"\n") {
                        return Err(self.unreachable("it has stopped"));
                    }
                    if line.len() > 1 {
                        position += line.len() as u64;
                        let has_more = lines.buffer().trim_ascii_start().contains(&b'\n');
                        if let Some(result) = take(serde_json::from_slice(&line)?, has_more)? {
                            return Ok(result);
                        }
                    }
                }
            };
            match attempt() {
                Err(error)
                    if error.is::<Unreachable>()
                        && last_received.is_some_and(|it| it.elapsed() < RETRY_TIMEOUT) =>
                {
                    sleep(RETRY_PAUSE)
                }
                result => return result,
            }
        }
    }

    /// One node's part of an ended job's trace.
    pub fn trace(&self, id: &str, node: u32) -> Result<Vec<u8>> {
        let path = path_of(id, "/trace")?;
        self.send_for_bytes(|| self.get(&path).query("node", node.to_string()).call())
    }

    /// The files that a job has made or changed.
    pub fn files(&self, id: &str) -> Result<Vec<File>> {
        let path = path_of(id, "/files")?;
        self.send_for_json(|| self.get(&path).call())
    }

    /// Saves one of them below `folder`, atomically.
    pub fn fetch(&self, id: &str, file: &str, folder: &Path) -> Result<()> {
        check_path(file)?;
        let (path, place) = (path_of(id, "/file")?, folder.join(file));
        let body = self.send(|| self.get(&path).query("path", file).call())?;
        let mut body = body.into_reader();
        let mut save = || {
            let above = place.parent().unwrap_or(folder);
            fs::create_dir_all(above)?;
            let usual = fs::Permissions::from_mode(0o666);
            let mut new = tempfile::Builder::new().permissions(usual).tempfile_in(above)?;
            io::copy(&mut body, &mut new)?;
            anyhow::Ok(new.persist(&place).map(drop)?)
        };
        save().map_err(|error| match error.downcast_ref().map(io::Error::kind) {
            Some(ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset) => self.unreachable(error),
            _ => anyhow!("cannot save {place:?}: {error}"),
        })
    }
}

fn path_of(id: &str, rest: &str) -> Result<String> {
    let is_id = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    ensure!(is_id, "{id:?} is not a job's id: `rmpi-wasm job list` shows them");
    Ok(format!("jobs/{id}{rest}"))
}
