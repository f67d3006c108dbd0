//! The routes that give a job's files and traces.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{AppendHeaders, IntoResponse};
use futures_util::StreamExt;
use serde::Deserialize;
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;
use utoipa::IntoParams;

use super::Shared;
use super::jobs::{Binary, Id, Options, OwnJob, check_has_ended};
use crate::server::Service;
use crate::server::active::ActiveJob;
use crate::server::error::ApiError;
use crate::server::running_files::RunningFiles;
use crate::{File, Job, Problem};

/// Reads from a job's folder while it runs. Once its end is being recorded, the files may be on the
/// move, so this then waits for that, and returns `None` as for any job that has ended.
async fn while_running<T, F: Future<Output = T>>(
    service: &Service,
    job: &Job,
    read: impl FnOnce(Arc<ActiveJob>, RunningFiles) -> F,
) -> Result<Option<T>, ApiError> {
    let Some(active) = service.active(&job.id).filter(|_| !job.state.has_ended()) else {
        return Ok(None);
    };
    let queued = || ApiError::new(StatusCode::CONFLICT, "the job has not ended, nor even started");
    let files = active.files.get().cloned().ok_or_else(queued)?;
    let found = read(active.clone(), files).await;
    if active.is_ending.load(Ordering::SeqCst) {
        active.ended().await;
        return Ok(None);
    }
    Ok(Some(found))
}

/// List the files that a job has made or changed
///
/// Those of a running job may still change.
#[utoipa::path(get, path = "/v1/jobs/{id}/files", params(Id), responses(
    (status = 200, body = Vec<File>), (status = "4XX", body = Problem),
))]
pub async fn files(
    State(service): Shared,
    OwnJob(_tenant, job): OwnJob,
) -> Result<Json<Vec<File>>, ApiError> {
    service.fetches.expect();
    let list = |active: Arc<ActiveJob>, files: RunningFiles| files.list(active.folder.clone());
    Ok(Json(match while_running(&service, &job, list).await? {
        Some(files) => files.map_err(ApiError::bad)?,
        None => service.store.files(&job.id)?,
    }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FileQuery {
    /// As the list of files has it.
    path: String,
}

/// Fetch one of those files
#[utoipa::path(get, path = "/v1/jobs/{id}/file", params(Id, FileQuery), responses(
    (status = 200, body = Binary, content_type = "application/octet-stream"),
    (status = "4XX", body = Problem),
))]
pub async fn file(
    State(service): Shared,
    OwnJob(_tenant, job): OwnJob,
    Options(FileQuery { path }): Options<FileQuery>,
) -> Result<impl IntoResponse, ApiError> {
    let unknown = || ApiError::new(StatusCode::NOT_FOUND, "the job has made no such file");
    let path = &path;
    let open = |active: Arc<ActiveJob>, files: RunningFiles| async move {
        files.open(&active.folder, path).await
    };
    if let Some(file) = while_running(&service, &job, open).await? {
        return download(service, file.ok_or_else(unknown)?, false);
    }
    service.store.file_size(&job.id, path)?.ok_or_else(unknown)?;
    let file = service.folder(&job.id).open(path)?;
    download(service, file, true)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TraceQuery {
    /// Which of the nodes that the service has run, from 0.
    #[serde(default)]
    node: u32,
}

/// Fetch one node's part of the trace of an ended job
///
/// It is in a form that `rmpi-wasm submit` of the same release reads.
#[utoipa::path(get, path = "/v1/jobs/{id}/trace", params(Id, TraceQuery), responses(
    (status = 200, body = Binary, content_type = "application/octet-stream"),
    (status = "4XX", body = Problem),
))]
pub async fn trace(
    State(service): Shared,
    OwnJob(_tenant, job): OwnJob,
    Options(TraceQuery { node }): Options<TraceQuery>,
) -> Result<impl IntoResponse, ApiError> {
    check_has_ended(&job)?;
    match std::fs::File::open(service.folder(&job.id).trace(node)) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            Err(ApiError::new(StatusCode::NOT_FOUND, format!("node {node} has left no trace")))
        }
        file => download(service, file?, true),
    }
}

/// A file that is not `final` may shrink as it is sent, so its length is not promised.
fn download(
    service: Arc<Service>,
    file: std::fs::File,
    is_final: bool,
) -> Result<impl IntoResponse + use<>, ApiError> {
    let size = file.metadata()?.len();
    let chunks = ReaderStream::with_capacity(tokio::fs::File::from_std(file).take(size), 64 << 10);
    service.fetches.expect();
    let body = Body::from_stream(chunks.inspect(move |_| service.fetches.expect()));
    let kind = [(CONTENT_TYPE, "application/octet-stream"), (CONTENT_DISPOSITION, "attachment")];
    Ok((kind, AppendHeaders(is_final.then_some((CONTENT_LENGTH, size))), body))
}
