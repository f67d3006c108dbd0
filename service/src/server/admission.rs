//! Who is asking, and whether they have asked too much.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use slab::Slab;
use tokio_util::sync::CancellationToken;

use super::Service;
use super::listener::Connection;
use super::refusal::Refusal;
use crate::store::TenantId;
use crate::{Limit, Tenant};

/// What a tenant is doing at the moment.
#[derive(Default)]
pub struct Activity {
    /// The limit that it was made for, and the limiter.
    rate: Option<(u64, DefaultDirectRateLimiter)>,
    /// For each connection, the hash of the token that it showed, and how to end it.
    connections: Slab<(Option<[u8; 32]>, CancellationToken)>,
    /// The submissions that are coming in, and their bytes so far.
    pub uploads: (u64, u64),
}

#[derive(Default)]
pub struct Activities(Mutex<HashMap<TenantId, Activity>>);

impl Activities {
    pub fn with<T>(&self, tenant: TenantId, action: impl FnOnce(&mut Activity) -> T) -> T {
        action(self.0.lock().unwrap().entry(tenant).or_default())
    }

    /// Ends the connections that showed another token than the tenant's present one.
    pub fn hang_up_on_old_tokens(&self, tenant: &Tenant) {
        let all = self.0.lock().unwrap();
        let connections = all.get(&tenant.id).into_iter().flat_map(|it| &it.connections);
        connections.filter(|(_, (key, _))| *key != tenant.key).for_each(|(_, (_, it))| it.cancel());
    }
}

/// Counts a connection against its tenant's limit, until it is dropped.
pub struct Pass {
    activities: Arc<Activities>,
    tenant: TenantId,
    index: usize,
}

impl Drop for Pass {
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
    ) -> Result<Tenant, Refusal> {
        let stranger = |why| Refusal::new(StatusCode::UNAUTHORIZED, why);
        let token = token.ok_or_else(|| stranger("a token is needed: set RMPI_WASM_TOKEN"))?;
        let tenant = self.store.holder_of(token)?;
        let tenant = tenant.ok_or_else(|| stranger("the token is unknown, or has been revoked"))?;
        tracing::Span::current().record("tenant", &tenant.name);

        connection.hand_to(None);
        let limits = tenant.limits;
        let index = self.activities.with(tenant.id, |activity| {
            activity.rate.take_if(|(rate, _)| *rate != limits.rate);
            let (_, limiter) = activity.rate.get_or_insert_with(|| {
                let rate = NonZeroU32::new(limits.rate as u32).unwrap_or(NonZeroU32::MIN);
                (limits.rate, RateLimiter::direct(Quota::per_second(rate)))
            });
            limiter.check().map_err(|_| limits.breach(Limit::Rate))?;
            limits.check(Limit::Connections, activity.connections.len() as u64 + 1)?;
            Ok::<_, Refusal>(activity.connections.insert((tenant.key, connection.hang_up.clone())))
        })?;
        let activities = self.activities.clone();
        connection.hand_to(Some(Pass { activities, tenant: tenant.id, index }));
        Ok(tenant)
    }
}

/// A handler that takes a tenant is only for those with a token.
impl FromRequestParts<Arc<Service>> for Tenant {
    type Rejection = Refusal;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, Refusal> {
        let header = parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        let bearer = header.and_then(|header| header.split_once(' '));
        let token = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let connection = parts.extensions.get::<Arc<Connection>>().expect("the listener adds it");
        service.admit(token.map(|(_, token)| token), connection)
    }
}
