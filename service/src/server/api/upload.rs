//! Reads a multipart form in bounded memory, with a time-out for silence.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::{Body, BodyDataStream};
use axum::extract::multipart::{Field, MultipartError};
use axum::extract::{FromRequest, Multipart, Request};
use axum::http::StatusCode;
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use tokio::time::timeout;

use crate::server::error::ApiError;

/// How long a client may send nothing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// The most bytes that the parser may read without yielding any of a part's content.
const MAX_UNPARSED_BYTES: usize = 256 << 10;

/// How much the parser has read since it last yielded anything.
#[derive(Clone, Default)]
pub struct Progress(Arc<Mutex<Gap>>);

#[derive(Default)]
struct Gap {
    taken: usize,
    has_asked: bool,
}

/// The multipart parser buffers all that is available, and polls for more even when it needs none.
/// So this stream yields only to a second poll, which shows that the parser is really stuck.
struct Throttled(BodyDataStream, Progress);

impl Stream for Throttled {
    type Item = anyhow::Result<Bytes>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Self::Item>> {
        let Self(body, progress) = self.get_mut();
        let mut gap = progress.0.lock().unwrap();
        if !std::mem::replace(&mut gap.has_asked, true) {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        if gap.taken > MAX_UNPARSED_BYTES {
            return Poll::Ready(Some(Err(anyhow::anyhow!("a part's head is too long"))));
        }
        let chunk = ready!(body.poll_next_unpin(context)).transpose()?;
        *gap = Gap { taken: gap.taken + chunk.as_ref().map_or(0, Bytes::len), has_asked: false };
        Poll::Ready(chunk.map(Ok))
    }
}

pub async fn open(request: Request) -> Result<(Multipart, Progress), ApiError> {
    let progress = Progress::default();
    let throttle =
        |body: Body| Body::from_stream(Throttled(body.into_data_stream(), progress.clone()));
    let form = Multipart::from_request(request.map(throttle), &()).await;
    Ok((
        form.map_err(|_| ApiError::bad(anyhow::anyhow!("a job is multipart/form-data")))?,
        progress,
    ))
}

impl Progress {
    /// Waits for the next part, or the next chunk of one.
    pub async fn next<T>(
        &self,
        step: impl Future<Output = Result<T, MultipartError>>,
    ) -> Result<T, ApiError> {
        let late = |_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "nothing has come for 60 s");
        let result = timeout(IDLE_TIMEOUT, step).await.map_err(late)?;
        *self.0.lock().unwrap() = Gap::default();
        result.map_err(ApiError::bad)
    }

    pub async fn discard_part(&self, mut field: Field<'_>) {
        while let Ok(Some(_)) = self.next(field.chunk()).await {}
    }

    pub async fn discard(&self, mut form: Multipart) {
        while let Ok(Some(field)) = self.next(form.next_field()).await {
            self.discard_part(field).await;
        }
    }

    pub async fn whole(&self, field: &mut Field<'_>, most: usize) -> Result<Vec<u8>, ApiError> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.next(field.chunk()).await? {
            bytes.extend(chunk);
            if bytes.len() > most {
                let why = format!("a part is longer than the {most} bytes that it may have");
                return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, why));
            }
        }
        Ok(bytes)
    }
}
