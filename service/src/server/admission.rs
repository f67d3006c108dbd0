//! Authenticates requests, and enforces each tenant's limits on their rate and on connections.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use slab::Slab;
use tokio_util::sync::CancellationToken;

use super::Service;
use super::error::ApiError;
use super::listener::Connection;
use crate::store::TenantId;
use crate::{Limit, Tenant};

/// What a tenant is doing at the moment.
#[derive(Default)]
pub struct Activity {
    /// The limiter, and the rate for which it was made.
    rate: Option<(u64, DefaultDirectRateLimiter)>,
    /// For each connection, the hash of the token that it showed, when it did, and how to end it.
    connections: Slab<(Option<[u8; 32]>, Instant, CancellationToken)>,
    /// The number of uploads in progress, and their bytes so far.
    pub uploads: (u64, u64),
}

#[derive(Default)]
pub struct Activities(Mutex<HashMap<TenantId, Activity>>);

impl Activities {
    pub fn with<T>(&self, tenant: TenantId, action: impl FnOnce(&mut Activity) -> T) -> T {
        action(self.0.lock().unwrap().entry(tenant).or_default())
    }

    /// Closes the connections that authenticated with a token that no tenant has any longer. `keys`
    /// were read after `time`, so they may lack the token of a later connection.
    pub fn close_revoked_connections(&self, keys: &HashMap<TenantId, [u8; 32]>, time: Instant) {
        for (tenant, activity) in &*self.0.lock().unwrap() {
            for (_, (key, admitted, close)) in &activity.connections {
                if *admitted < time && key.as_ref() != keys.get(tenant) {
                    close.cancel();
                }
            }
        }
    }
}

/// Counts a connection against its tenant's limit, until it is dropped.
pub struct ConnectionPermit {
    activities: Arc<Activities>,
    tenant: TenantId,
    index: usize,
}

impl Drop for ConnectionPermit {
    fn drop(&mut self) {
        self.activities.with(self.tenant, |activity| activity.connections.remove(self.index));
    }
}

impl Service {
    /// Checks a token and its tenant's limits, for one request.
    pub(super) fn admit(
        &self,
        token: Option<&str>,
        connection: &Connection,
    ) -> Result<Tenant, ApiError> {
        let unauthorized = |why| ApiError::new(StatusCode::UNAUTHORIZED, why);
        let token = token.ok_or_else(|| unauthorized("a token is needed: set RMPI_WASM_TOKEN"))?;
        let time = Instant::now();
        let tenant = self.store.tenant_with_token(token)?;
        let tenant =
            tenant.ok_or_else(|| unauthorized("the token is unknown, or has been revoked"))?;
        tracing::Span::current().record("tenant", &tenant.name);

        connection.assign(None);
        let limits = tenant.limits;
        let index = self.activities.with(tenant.id, |activity| {
            activity.rate.take_if(|(rate, _)| *rate != limits.rate);
            let (_, limiter) = activity.rate.get_or_insert_with(|| {
                let rate = NonZeroU32::new(limits.rate as u32).unwrap_or(NonZeroU32::MIN);
                (limits.rate, RateLimiter::direct(Quota::per_second(rate)))
            });
            limiter.check().map_err(|_| limits.exceeded(Limit::Rate))?;
            limits.check(Limit::Connections, activity.connections.len() as u64 + 1)?;
            Ok::<_, ApiError>(activity.connections.insert((
                tenant.key,
                time,
                connection.close.clone(),
            )))
        })?;
        let activities = self.activities.clone();
        connection.assign(Some(ConnectionPermit { activities, tenant: tenant.id, index }));
        Ok(tenant)
    }
}

/// The token in a request's `Authorization` header.
pub fn bearer(parts: &Parts) -> Option<&str> {
    let (scheme, token) = parts.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

/// A handler that takes a `Tenant` thereby requires a valid token.
impl FromRequestParts<Arc<Service>> for Tenant {
    type Rejection = ApiError;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, ApiError> {
        let connection = parts.extensions.get::<Arc<Connection>>().expect("the listener adds it");
        service.admit(bearer(parts), connection)
    }
}
