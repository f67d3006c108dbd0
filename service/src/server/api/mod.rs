//! The HTTP routes, and their description.

mod files;
mod jobs;
mod log;
mod nodes;
mod submit;
mod upload;

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{DefaultBodyLimit, MatchedPath, Request, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json, Router};
use tracing::{Instrument, field, info, info_span};
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::error::ApiError;
use super::listener::Connection;
use super::{Service, relay};
use crate::{Account, Limit, Problem, Tenant};

type Shared = State<Arc<Service>>;

#[derive(OpenApi)]
#[openapi(info(title = "rmpi-wasm"), security(("token" = [])))]
struct Description;

pub fn routes(service: &Arc<Service>) -> Router {
    let (routes, mut description) = OpenApiRouter::with_openapi(Description::openapi())
        .routes(routes!(submit::submit, jobs::list))
        .routes(routes!(jobs::status, jobs::remove))
        .routes(routes!(jobs::cancel))
        .routes(routes!(jobs::input))
        .routes(routes!(files::files))
        .routes(routes!(files::file))
        .routes(routes!(files::trace))
        .routes(routes!(log::log))
        .routes(routes!(account))
        .routes(routes!(relay::relay))
        .routes(routes!(nodes::join))
        .routes(routes!(nodes::link))
        .routes(routes!(health))
        .routes(routes!(metrics))
        .split_for_parts();
    for name in ["token", "credential"] {
        let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
        description.components.get_or_insert_default().add_security_scheme(name, bearer);
    }
    let description = bytes::Bytes::from(crate::protocol::json_line(&description));
    routes
        .route("/openapi.json", get(([(CONTENT_TYPE, "application/json")], description)))
        .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "no such route: see /openapi.json"))
        // A submission is held to its tenant's limits as it comes in.
        .layer(DefaultBodyLimit::disable())
        .layer(middleware::from_fn_with_state(service.clone(), observe))
        .with_state(service.clone())
}

/// Logs and counts each request. The log has the route and not the URL, which could hold a token.
async fn observe(
    State(service): Shared,
    Extension(connection): Extension<Arc<Connection>>,
    request: Request,
    next: Next,
) -> Response {
    let route = request.extensions().get::<MatchedPath>().map(MatchedPath::as_str);
    let known = ["GET", "HEAD", "POST", "DELETE"];
    let method = known.into_iter().find(|known| request.method() == *known);
    let span = info_span!("request", method, route, peer = %connection.peer, tenant = field::Empty);
    let began = Instant::now();
    let mut response = next.run(request).instrument(span.clone()).await;

    let status = response.status().as_u16();
    let limit: Option<Limit> = response.extensions().get().copied().flatten();
    service.metrics.answered(status);
    limit.inspect(|&limit| service.metrics.passed(limit));
    let seconds = began.elapsed().as_secs_f64();
    info!(parent: &span, status, limit = limit.map(Limit::name), seconds, "request answered");
    response.headers_mut().extend([
        (X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
        (CACHE_CONTROL, HeaderValue::from_static("no-store")),
    ]);
    response
}

/// Show the tenant's name, limits and storage
#[utoipa::path(get, path = "/v1/tenant", responses(
    (status = 200, body = Account), (status = "4XX", body = Problem),
))]
async fn account(State(service): Shared, tenant: Tenant) -> Json<Account> {
    let Tenant { name, limits, stored, .. } = tenant;
    Json(Account { name, limits, stored, has_cluster: service.has_cluster() })
}

/// Tell whether the service takes jobs
#[utoipa::path(get, path = "/healthz", security(()), responses(
    (status = 200, body = String), (status = "5XX", body = Problem),
))]
async fn health(State(service): Shared) -> Result<&'static str, ApiError> {
    service.check_is_open()?;
    service.store.has_job("")?;
    Ok("ok\n")
}

/// Give figures for Prometheus
#[utoipa::path(get, path = "/metrics", security(()), responses(
    (status = 200, body = String, content_type = "application/openmetrics-text"), (status = 403, body = Problem),
))]
async fn metrics(
    State(service): Shared,
    Extension(connection): Extension<Arc<Connection>>,
) -> Result<impl IntoResponse, ApiError> {
    if !connection.peer.is_loopback() && !service.settings.metrics_peers.contains(&connection.peer)
    {
        let why = "metrics are for this machine, and the addresses that --metrics-for names";
        return Err(ApiError::new(StatusCode::FORBIDDEN, why));
    }
    let counts = service.jobs().queue.counts();
    let kind = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([(CONTENT_TYPE, kind)], service.metrics.text(counts)?))
}
