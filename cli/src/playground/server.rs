//! Serves the site with the headers that let ranks share memory.

use std::io::{self, Write};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use tokio::net::TcpListener;

use super::site::{PAGE, Site};
use crate::report;

/// Prints the page's URL, and serves until a signal ends the process.
pub fn serve(site: Site, listen: &str) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let listener = TcpListener::bind(listen).await.with_context(|| {
            format!("cannot listen on {listen:?}; --listen takes a free HOST:PORT")
        })?;
        let address = listener.local_addr()?;
        if !address.ip().is_loopback() {
            report("browsers on other machines can run ranks only through an https proxy");
        }
        writeln!(io::stdout(), "http://{address}/")?;
        Ok(axum::serve(listener, get(answer).with_state(Arc::new(site))).await?)
    })
}

async fn answer(State(site): State<Arc<Site>>, uri: Uri) -> Response {
    let name = uri.path().strip_prefix('/').filter(|name| !name.is_empty()).unwrap_or(PAGE);
    let headers = [
        ("content-type", media_type(name)),
        // The names of the site's folders change with their contents.
        ("cache-control", if name.contains('/') { "max-age=31536000" } else { "no-cache" }),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-embedder-policy", "require-corp"),
        ("x-content-type-options", "nosniff"),
    ];
    let name = name.to_owned();
    let read = tokio::task::spawn_blocking(move || site.read(&name)).await;
    match read.unwrap_or_else(|panic| Err(panic.into())) {
        Ok(Some(contents)) => (headers, contents).into_response(),
        Ok(None) => StatusCode::NOT_FOUND.into_response(),
        Err(error) => {
            report(format_args!("{error:#}"));
            StatusCode::INTERNAL_SERVER_ERROR.into_response()
        }
    }
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css",
        Some("js") => "text/javascript",
        Some("json") => "application/json",
        Some("svg") => "image/svg+xml",
        Some("txt") => "text/plain; charset=utf-8",
        Some("wasm") => "application/wasm",
        _ => "application/octet-stream",
    }
}
