//! Reads a multipart form with bounded memory and patience.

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

use crate::server::refusal::Refusal;

/// How long a client may send nothing.
const PATIENCE: Duration = Duration::from_secs(60);
/// The most bytes that may come without any of a part's content among them.
const LONGEST_GAP: usize = 256 << 10;

/// What the parser has done since it last gave anything.
#[derive(Clone, Default)]
pub struct Progress(Arc<Mutex<Gap>>);

#[derive(Default)]
struct Gap {
    taken: usize,
    has_asked: bool,
}

/// The parser keeps all that it can get, and asks for more whether it needs it or not. So it gets
/// more only when it asks a second time.
struct Rationed(BodyDataStream, Progress);

impl Stream for Rationed {
    type Item = anyhow::Result<Bytes>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Self::Item>> {
        let Self(body, progress) = self.get_mut();
        let mut gap = progress.0.lock().unwrap();
        if !std::mem::replace(&mut gap.has_asked, true) {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        if gap.taken > LONGEST_GAP {
            return Poll::Ready(Some(Err(anyhow::anyhow!("a part's head is too long"))));
        }
        let chunk = ready!(body.poll_next_unpin(context)).transpose()?;
        *gap = Gap { taken: gap.taken + chunk.as_ref().map_or(0, Bytes::len), has_asked: false };
        Poll::Ready(chunk.map(Ok))
    }
}

pub async fn open(request: Request) -> Result<(Multipart, Progress), Refusal> {
    let progress = Progress::default();
    let ration =
        |body: Body| Body::from_stream(Rationed(body.into_data_stream(), progress.clone()));
    let form = Multipart::from_request(request.map(ration), &()).await;
    Ok((form.map_err(|_| Refusal::bad(anyhow::anyhow!("a job is multipart/form-data")))?, progress))
}

impl Progress {
    /// Waits for the next part, or the next chunk of one.
    pub async fn next<T>(
        &self,
        step: impl Future<Output = Result<T, MultipartError>>,
    ) -> Result<T, Refusal> {
        let late = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "nothing has come for 60 s");
        let result = timeout(PATIENCE, step).await.map_err(late)?;
        *self.0.lock().unwrap() = Gap::default();
        result.map_err(Refusal::bad)
    }

    pub async fn whole(&self, field: &mut Field<'_>, most: usize) -> Result<Vec<u8>, Refusal> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.next(field.chunk()).await? {
            bytes.extend(chunk);
            if bytes.len() > most {
                let why = format!("a part is longer than the {most} bytes that it may have");
                return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, why));
            }
        }
        Ok(bytes)
    }
}
