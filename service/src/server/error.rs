//! The error response to a request.

use std::fmt::Display;

use axum::Json;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};

use crate::result::is_disk_full;
use crate::{Limit, LimitExceeded, Problem};

pub struct ApiError {
    status: StatusCode,
    pub problem: Problem,
}

impl ApiError {
    pub fn new(status: StatusCode, why: impl Display) -> Self {
        Self { status, problem: Problem { error: why.to_string(), limit: None } }
    }

    /// For an error that is the client's, and may be a [`LimitExceeded`].
    pub fn bad(error: impl Into<anyhow::Error>) -> Self {
        let plain = |error| Self::new(StatusCode::BAD_REQUEST, format_args!("{error:#}"));
        error.into().downcast::<LimitExceeded>().map_or_else(plain, Self::from)
    }
}

impl From<LimitExceeded> for ApiError {
    fn from(exceeded: LimitExceeded) -> Self {
        let status = match exceeded.limit {
            Limit::Module | Limit::Disk | Limit::Files => StatusCode::PAYLOAD_TOO_LARGE,
            Limit::Ranks | Limit::Nodes => StatusCode::BAD_REQUEST,
            _ => StatusCode::TOO_MANY_REQUESTS,
        };
        Self {
            status,
            problem: Problem { error: exceeded.to_string(), limit: Some(exceeded.limit) },
        }
    }
}

/// For an error that is the service's, and may name the machine's paths.
impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> Self {
        tracing::error!(error = format!("{error:#}"), "cannot serve a request");
        if is_disk_full(&error) {
            return Self::new(StatusCode::INSUFFICIENT_STORAGE, "the service's disk is full");
        }
        let kind = error.downcast_ref::<std::io::Error>().map(std::io::Error::kind);
        let cause = kind.map_or("its log has the cause".into(), |kind| kind.to_string());
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, format_args!("the service failed: {cause}"))
    }
}

impl From<std::io::Error> for ApiError {
    fn from(error: std::io::Error) -> Self {
        anyhow::Error::from(error).into()
    }
}

impl IntoResponse for ApiError {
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
