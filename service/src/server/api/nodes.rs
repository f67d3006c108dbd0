//! The routes by which a cluster's nodes join their job. They take that job's credential, and no
//! tenant's token.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, State};
use axum::http::StatusCode;
use axum::http::header::{CONNECTION, UPGRADE};
use axum::http::request::Parts;
use axum::response::IntoResponse;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;

use super::Shared;
use crate::Problem;
use crate::channel::PROTOCOL;
use crate::server::admission::bearer;
use crate::server::cluster::Admission;
use crate::server::error::ApiError;
use crate::server::{Service, relay};

/// A request from a node of a job that has not ended, to upgrade its connection.
pub struct NodeRequest(Arc<Admission>, OnUpgrade);

impl FromRequestParts<Arc<Service>> for NodeRequest {
    type Rejection = ApiError;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, ApiError> {
        let unknown =
            || ApiError::new(StatusCode::UNAUTHORIZED, "no job has this credential, or no longer");
        let admission =
            bearer(parts).and_then(|it| service.credentials.find(it)).ok_or_else(unknown)?;
        let is_ours = parts.headers.get(UPGRADE).is_some_and(|name| name == PROTOCOL);
        let other =
            || ApiError::new(StatusCode::BAD_REQUEST, format!("a node must speak {PROTOCOL}"));
        Ok(Self(admission, parts.extensions.remove().filter(|_| is_ours).ok_or_else(other)?))
    }
}

fn upgraded() -> impl IntoResponse {
    (StatusCode::SWITCHING_PROTOCOLS, [(CONNECTION, "upgrade"), (UPGRADE, PROTOCOL)])
}

/// Join a job as one of its nodes
///
/// Only for the nodes that the service has started on its cluster.
#[utoipa::path(get, path = "/node/{index}", params(("index" = u32, Path)), security(("credential" = [])), responses(
    (status = 101, description = "The connection carries the job now"),
    (status = "4XX", body = Problem),
))]
pub async fn join(
    NodeRequest(admission, upgrade): NodeRequest,
    Path(index): Path<String>,
) -> Result<impl IntoResponse, ApiError> {
    let taken = || ApiError::new(StatusCode::CONFLICT, "the job does not wait for this node");
    let index = index.parse().ok().filter(|&index| admission.claim(index)).ok_or_else(taken)?;
    tokio::spawn(async move {
        upgrade.await.map(|stream| admission.arrivals.send((index, TokioIo::new(stream)))).ok();
    });
    Ok(upgraded())
}

/// Connect a node's worker to the relay
#[utoipa::path(get, path = "/node/relay", security(("credential" = [])), responses(
    (status = 101, description = "The connection carries the relay's frames now"),
    (status = "4XX", body = Problem),
))]
pub async fn link(
    State(service): Shared,
    NodeRequest(admission, upgrade): NodeRequest,
) -> Result<impl IntoResponse, ApiError> {
    let many = |_| ApiError::new(StatusCode::TOO_MANY_REQUESTS, "the job has too many connections");
    let permit = admission.links.clone().try_acquire_owned().map_err(many)?;
    let namespace = relay::namespace_of(admission.tenant);
    tokio::spawn(admission.revoked.clone().run_until_cancelled_owned(async move {
        if let Ok(stream) = upgrade.await {
            service.hub.serve(TokioIo::new(stream), |_| Ok(namespace)).await;
        }
        drop(permit);
    }));
    Ok(upgraded())
}
