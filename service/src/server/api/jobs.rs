//! The routes that inspect and control a tenant's jobs.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{FromRequestParts, Path, Query, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use futures_util::TryStreamExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio_util::io::StreamReader;
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use crate::blocking::blocking;
use crate::result::JobResult;
use crate::server::Service;
use crate::server::error::ApiError;
use crate::store::TenantId;
use crate::{Job, Problem, Tenant};

const MAX_PAGE_SIZE: u32 = 1000;

/// The job in a request's path, once it is known to belong to the request's tenant.
pub struct OwnJob(pub TenantId, pub Job);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct Id {
    /// The job's id.
    id: String,
}

impl FromRequestParts<Arc<Service>> for OwnJob {
    type Rejection = ApiError;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, ApiError> {
        let tenant = Tenant::from_request_parts(parts, service).await?.id;
        let Path(Id { id }) = Path::from_request_parts(parts, &()).await.map_err(ApiError::bad)?;
        Ok(Self(tenant, find(service, tenant, &id)?))
    }
}

/// A query string, whose errors have the same JSON form as all others.
pub struct Options<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Options<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        Query::try_from_uri(&parts.uri).map(|query| Self(query.0)).map_err(ApiError::bad)
    }
}

/// Another tenant's job gets the same 404 as one that does not exist.
pub fn find(service: &Service, tenant: TenantId, id: &str) -> Result<Job, ApiError> {
    let unknown = || ApiError::new(StatusCode::NOT_FOUND, "there is no such job, or no longer");
    Ok(with_usage(service, service.store.job(tenant, id)?.ok_or_else(unknown)?.0))
}

fn with_usage(service: &Service, job: Job) -> Job {
    let Some(active) = service.active(&job.id) else { return job };
    let usage = *active.usage.lock().unwrap();
    Job { cpu_seconds: usage.cpu.as_secs_f64(), peak_memory: usage.peak_memory, ..job }
}

pub fn check_has_ended(job: &Job) -> Result<(), ApiError> {
    let error = || ApiError::new(StatusCode::CONFLICT, "the job has not ended");
    job.state.has_ended().then_some(()).ok_or_else(error)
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
) -> Result<Json<Vec<Job>>, ApiError> {
    let count = page.count.unwrap_or(MAX_PAGE_SIZE).min(MAX_PAGE_SIZE);
    let jobs = service.store.jobs(tenant.id, page.before.as_deref(), count)?;
    Ok(Json(jobs.into_iter().map(|job| with_usage(&service, job)).collect()))
}

/// Show a job's status, with the time and memory that it has used
#[utoipa::path(get, path = "/v1/jobs/{id}", params(Id), responses(
    (status = 200, body = Job), (status = "4XX", body = Problem),
))]
pub async fn status(OwnJob(_tenant, job): OwnJob) -> Json<Job> {
    Json(job)
}

/// Cancel a job, unless it has ended
#[utoipa::path(post, path = "/v1/jobs/{id}/cancel", params(Id), responses(
    (status = 200, description = "The job, once it has ended", body = Job),
    (status = "4XX", body = Problem),
))]
pub async fn cancel(
    State(service): Shared,
    OwnJob(tenant, job): OwnJob,
) -> Result<Json<Job>, ApiError> {
    if let Some(active) = service.active(&job.id) {
        service.stop(active.clone(), JobResult::cancelled());
        active.ended().await;
    }
    find(&service, tenant, &job.id).map(Json)
}

/// Remove a job that has ended, with its log and its files
#[utoipa::path(delete, path = "/v1/jobs/{id}", params(Id), responses(
    (status = 204), (status = "4XX", body = Problem),
))]
pub async fn remove(
    State(service): Shared,
    OwnJob(_tenant, job): OwnJob,
) -> Result<StatusCode, ApiError> {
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
    OwnJob(_tenant, job): OwnJob,
    body: Body,
) -> Result<StatusCode, ApiError> {
    let closed = || ApiError::new(StatusCode::CONFLICT, "the job does not wait for input");
    let active = service.active(&job.id).ok_or_else(closed)?;
    let input = active.input.lock().unwrap().take();
    // The job must not take a broken upload for the end of its input, so it is stopped with the
    // input still open.
    let mut input = scopeguard::guard(input.ok_or_else(closed)?, |input| {
        *active.input.lock().unwrap() = Some(input);
        service.stop(active.clone(), JobResult::lost_input());
    });
    let mut is_broken = false;
    let body = body.into_data_stream().inspect_err(|_| is_broken = true);
    let mut body = StreamReader::new(body.map_err(std::io::Error::other));
    tokio::select! {
        _ = tokio::io::copy(&mut body, &mut *input) => {}
        () = active.ended() => {}
    }
    drop(body);
    if !is_broken {
        scopeguard::ScopeGuard::into_inner(input);
    }
    Ok(StatusCode::NO_CONTENT)
}
