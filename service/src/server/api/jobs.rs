//! What a tenant can ask of its jobs.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{FromRequestParts, Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::response::IntoResponse;
use futures_util::TryStreamExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio_util::io::{ReaderStream, StreamReader};
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use crate::server::refusal::Refusal;
use crate::server::{Service, blocking};
use crate::store::TenantId;
use crate::store::jobs::Ending;
use crate::{File, Job, Problem, Tenant};

const LONGEST_PAGE: u32 = 1000;

/// The job that a request names, which is its tenant's.
pub struct Own(pub TenantId, pub Job);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct Id {
    /// The job's.
    id: String,
}

impl FromRequestParts<Arc<Service>> for Own {
    type Rejection = Refusal;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, Refusal> {
        let tenant = Tenant::from_request_parts(parts, service).await?.id;
        let Path(Id { id }) = Path::from_request_parts(parts, &()).await.map_err(Refusal::bad)?;
        Ok(Self(tenant, find(service, tenant, &id)?))
    }
}

/// A query, refused in the form of every other refusal.
pub struct Options<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Options<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        Query::try_from_uri(&parts.uri).map(|query| Self(query.0)).map_err(Refusal::bad)
    }
}

/// Another tenant's job is as unknown as one that never was.
pub fn find(service: &Service, tenant: TenantId, id: &str) -> Result<Job, Refusal> {
    let unknown = || Refusal::new(StatusCode::NOT_FOUND, "there is no such job, or no longer");
    Ok(with_usage(service, service.store.job(tenant, id)?.ok_or_else(unknown)?.0))
}

fn with_usage(service: &Service, job: Job) -> Job {
    let Some(live) = service.live(&job.id) else { return job };
    let usage = *live.usage.lock().unwrap();
    Job { cpu_seconds: usage.cpu.as_secs_f64(), peak_memory: usage.peak_memory, ..job }
}

fn check_has_ended(job: &Job) -> Result<(), Refusal> {
    let refusal = || Refusal::new(StatusCode::CONFLICT, "the job has not ended");
    job.state.has_ended().then_some(()).ok_or_else(refusal)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Page {
    /// The last job of the page before.
    before: Option<String>,
    /// How many jobs, 1000 by default and at most.
    count: Option<u32>,
}

/// List the tenant's jobs, newest first and without their reports
#[utoipa::path(get, path = "/v1/jobs", params(Page), responses(
    (status = 200, body = Vec<Job>), (status = "4XX", body = Problem),
))]
pub async fn list(
    State(service): Shared,
    tenant: Tenant,
    Options(page): Options<Page>,
) -> Result<Json<Vec<Job>>, Refusal> {
    let count = page.count.unwrap_or(LONGEST_PAGE).min(LONGEST_PAGE);
    let jobs = service.store.jobs(tenant.id, page.before.as_deref(), count)?;
    Ok(Json(jobs.into_iter().map(|job| with_usage(&service, job)).collect()))
}

/// Show a job's status, with the time and memory that it has used
#[utoipa::path(get, path = "/v1/jobs/{id}", params(Id), responses(
    (status = 200, body = Job), (status = "4XX", body = Problem),
))]
pub async fn status(Own(_tenant, job): Own) -> Json<Job> {
    Json(job)
}

/// Cancel a job, unless it has ended
#[utoipa::path(post, path = "/v1/jobs/{id}/cancel", params(Id), responses(
    (status = 200, description = "The job, once it has ended", body = Job),
    (status = "4XX", body = Problem),
))]
pub async fn cancel(State(service): Shared, Own(tenant, job): Own) -> Result<Json<Job>, Refusal> {
    if let Some(live) = service.live(&job.id) {
        service.stop(live.clone(), Ending::cancelled());
        live.ended().await;
    }
    find(&service, tenant, &job.id).map(Json)
}

/// Remove a job that has ended, with its log and its files
#[utoipa::path(delete, path = "/v1/jobs/{id}", params(Id), responses(
    (status = 204), (status = "4XX", body = Problem),
))]
pub async fn remove(State(service): Shared, Own(_tenant, job): Own) -> Result<StatusCode, Refusal> {
    check_has_ended(&job)?;
    blocking(move || service.remove(&job.id)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Any bytes.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
#[allow(dead_code, reason = "it is only described")]
pub struct Binary(Vec<u8>);

/// Send the standard input of a running job with `live_input`
///
/// The input ends with the request's body.
#[utoipa::path(post, path = "/v1/jobs/{id}/input", params(Id),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses((status = 204), (status = "4XX", body = Problem)),
)]
pub async fn input(
    State(service): Shared,
    Own(_tenant, job): Own,
    body: Body,
) -> Result<StatusCode, Refusal> {
    let closed = || Refusal::new(StatusCode::CONFLICT, "the job does not wait for input");
    let live = service.live(&job.id).ok_or_else(closed)?;
    let input = live.input.lock().unwrap().take();
    // An input that breaks off must not pass for a whole one, so it is closed only after the job.
    let mut input = scopeguard::guard(input.ok_or_else(closed)?, |input| {
        *live.input.lock().unwrap() = Some(input);
        service.stop(live.clone(), Ending::lost_input());
    });
    let mut is_broken = false;
    let body = body.into_data_stream().inspect_err(|_| is_broken = true);
    let mut body = StreamReader::new(body.map_err(std::io::Error::other));
    tokio::select! {
        _ = tokio::io::copy(&mut body, &mut *input) => {}
        () = live.ended() => {}
    }
    drop(body);
    if !is_broken {
        scopeguard::ScopeGuard::into_inner(input);
    }
    Ok(StatusCode::NO_CONTENT)
}

/// List the files that an ended job has made or changed
#[utoipa::path(get, path = "/v1/jobs/{id}/files", params(Id), responses(
    (status = 200, body = Vec<File>), (status = "4XX", body = Problem),
))]
pub async fn files(
    State(service): Shared,
    Own(_tenant, job): Own,
) -> Result<Json<Vec<File>>, Refusal> {
    check_has_ended(&job)?;
    Ok(Json(service.store.files(&job.id)?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Which {
    /// As the list of files has it.
    path: String,
}

/// Fetch one of those files
#[utoipa::path(get, path = "/v1/jobs/{id}/file", params(Id, Which), responses(
    (status = 200, body = Binary, content_type = "application/octet-stream"),
    (status = "4XX", body = Problem),
))]
pub async fn file(
    State(service): Shared,
    Own(_tenant, job): Own,
    Options(Which { path }): Options<Which>,
) -> Result<impl IntoResponse, Refusal> {
    check_has_ended(&job)?;
    // Only regular files are listed, and none that lies behind a symbolic link.
    let unknown = || Refusal::new(StatusCode::NOT_FOUND, "the job has made no such file");
    let size = service.store.file_size(&job.id, &path)?.ok_or_else(unknown)?;
    let file = tokio::fs::File::open(service.folder(&job.id).scratch().join(path)).await?;
    let kind = [(CONTENT_TYPE, "application/octet-stream"), (CONTENT_DISPOSITION, "attachment")];
    let body = Body::from_stream(ReaderStream::with_capacity(file, 64 << 10));
    Ok((kind, [(CONTENT_LENGTH, size)], body))
}
