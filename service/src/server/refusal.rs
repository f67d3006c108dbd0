//! The answer to a request that cannot be met.

use std::fmt::Display;

use axum::Json;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};

use crate::{Breach, Limit, Problem};

pub struct Refusal {
    status: StatusCode,
    pub problem: Problem,
}

impl Refusal {
    pub fn new(status: StatusCode, why: impl Display) -> Self {
        Self { status, problem: Problem { error: why.to_string(), limit: None } }
    }

    /// For an error that is the client's, and may be a [`Breach`].
    pub fn bad(error: impl Into<anyhow::Error>) -> Self {
        let plain = |error| Self::new(StatusCode::BAD_REQUEST, format_args!("{error:#}"));
        error.into().downcast::<Breach>().map_or_else(plain, Self::from)
    }
}

impl From<Breach> for Refusal {
    fn from(breach: Breach) -> Self {
        let status = match breach.limit {
            Limit::Module | Limit::Disk | Limit::Files => StatusCode::PAYLOAD_TOO_LARGE,
            Limit::Ranks => StatusCode::BAD_REQUEST,
            _ => StatusCode::TOO_MANY_REQUESTS,
        };
        Self { status, problem: Problem { error: breach.to_string(), limit: Some(breach.limit) } }
    }
}

/// For an error that is the service's, and may name the machine's paths.
impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        tracing::error!(error = format!("{error:#}"), "cannot serve a request");
        let kind = error.downcast_ref::<std::io::Error>().map(std::io::Error::kind);
        let cause = kind.map_or("its log has the cause".into(), |kind| kind.to_string());
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, format_args!("the service failed: {cause}"))
    }
}

impl From<std::io::Error> for Refusal {
    fn from(error: std::io::Error) -> Self {
        anyhow::Error::from(error).into()
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let limit = self.problem.limit;
        let mut response = (self.status, Json(self.problem)).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        if limit == Some(Limit::Rate) {
            response.headers_mut().insert(RETRY_AFTER, 1.into());
        }
        response.extensions_mut().insert(limit);
        response
    }
}
