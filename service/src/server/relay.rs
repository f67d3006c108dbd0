//! The service's own relay, in which each tenant has a namespace.

use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::Response;
use hyper_util::rt::TokioIo;
use rmpi_relay::NamespaceKey;

use super::Service;
use super::error::ApiError;
use super::listener::Connection;
use crate::store::TenantId;

pub fn namespace_of(tenant: TenantId) -> NamespaceKey {
    blake3::hash(&tenant.to_le_bytes()).into()
}

/// Join the tenant's jobs over a WebSocket
///
/// For `rmpi-wasm run --relay` and the npm package, which send the token in their first frame.
#[utoipa::path(get, path = "/relay", security(()), responses(
    (status = 101, description = "The connection is a WebSocket now"),
    (status = "4XX", description = "It cannot be one", body = crate::Problem),
))]
pub async fn relay(
    State(service): State<Arc<Service>>,
    Extension(connection): Extension<Arc<Connection>>,
    mut request: Request,
) -> Result<Response, ApiError> {
    let upgrade = hyper::upgrade::on(&mut request);
    let answer = service.origins.answer(&request.map(drop));
    let response = answer.map_err(|(status, why)| ApiError::new(status, why))?;
    tokio::spawn(connection.close.clone().run_until_cancelled_owned(async move {
        let Ok(stream) = upgrade.await else { return };
        let admit = |token: Option<&str>| match service.admit(token, &connection) {
            Ok(tenant) => Ok(namespace_of(tenant.id)),
            Err(error) => Err(error.problem.error),
        };
        service.hub.serve(TokioIo::new(stream), admit).await;
    }));
    Ok(response.map(|()| Body::empty()))
}
