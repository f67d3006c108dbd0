//! Streams a job's log as it grows.

use std::io::SeekFrom;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::body::Body;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde::Deserialize;
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncSeekExt};
use tokio::sync::watch;
use tokio::time::sleep;
use utoipa::IntoParams;

use super::Shared;
use super::jobs::{Id, Options, OwnJob};
use crate::protocol::{HEARTBEAT_PERIOD, json_line};
use crate::server::Service;
use crate::server::error::ApiError;
use crate::server::log::whole_length;
use crate::store::TenantId;
use crate::{Event, Problem};

const CHUNK: u64 = 64 << 10;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Start {
    /// How many bytes to skip, to resume after a broken connection. Blank lines do not count.
    from: Option<u64>,
}

/// Follow a job's log to its end
///
/// Each line is an event. While there is none, a blank line comes every 10 s.
#[utoipa::path(get, path = "/v1/jobs/{id}/log", params(Id, Start), responses(
    (status = 200, body = Event, content_type = "application/x-ndjson"),
    (status = "4XX", body = Problem),
))]
pub async fn log(
    State(service): Shared,
    OwnJob(tenant, job): OwnJob,
    Options(start): Options<Start>,
) -> Result<impl IntoResponse, ApiError> {
    let length = match service.active(&job.id) {
        Some(active) => active.log.length.subscribe(),
        None => watch::channel(None).1,
    };
    let file = std::fs::File::open(service.folder(&job.id).log())?;
    let (whole, mut file) = (file.try_clone()?, File::from_std(file));
    let sent = file.seek(SeekFrom::Start(start.from.unwrap_or(0))).await.map_err(ApiError::bad)?;
    let follower =
        Follower { service, tenant, id: job.id, file, whole, sent, length, is_done: false };
    let chunks = futures_util::stream::try_unfold(follower, async |mut follower| {
        anyhow::Ok(follower.next().await?.map(|chunk| (chunk, follower)))
    });
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(chunks)))
}

struct Follower {
    service: Arc<Service>,
    tenant: TenantId,
    id: String,
    file: File,
    /// The same file, to find the end of its whole lines.
    whole: std::fs::File,
    sent: u64,
    length: watch::Receiver<Option<u64>>,
    is_done: bool,
}

impl Follower {
    async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        while !self.is_done {
            let length = *self.length.borrow_and_update();
            let end = length.map_or_else(|| whole_length(&self.whole), Ok)?;
            let ready = end.saturating_sub(self.sent).min(CHUNK);
            let mut chunk = Vec::with_capacity(ready as usize);
            self.sent += (&mut self.file).take(ready).read_to_end(&mut chunk).await? as u64;
            if !chunk.is_empty() {
                return Ok(Some(chunk));
            }
            if length.is_none() {
                self.is_done = true;
                let ended = self.service.store.job(self.tenant, &self.id)?;
                let (job, facts) = ended.context("the job has been removed")?;
                return Ok(Some(json_line(&Event::End { job: job.into(), facts })));
            }
            tokio::select! {
                biased;
                changed = self.length.changed() => changed?,
                () = self.service.closing.cancelled() => break,
                () = sleep(HEARTBEAT_PERIOD) => return Ok(Some(vec![b'\n'])),
            }
        }
        Ok(None)
    }
}
