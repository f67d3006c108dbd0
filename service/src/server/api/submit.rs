//! Receives a submission: checks it against the limits as it streams to disk, and accepts it only
//! once it is stored.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use axum::Json;
use axum::extract::multipart::Field;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use percent_encoding::percent_decode_str;
use rmpi_report::Escaped;
use tokio::fs::{self, File};
use tokio::io::AsyncWriteExt;
use utoipa::ToSchema;

use super::Shared;
use super::jobs::{Binary, find};
use super::upload::{self, Progress};
use crate::blocking::blocking;
use crate::folder::{ENTRY_OVERHEAD, Folder, backdate, remove_tree};
use crate::protocol::{IDEMPOTENCY_KEY, MODULE_LIMIT, PATH_LIMITS, check_path};
use crate::server::Service;
use crate::server::error::ApiError;
use crate::store::TenantId;
use crate::store::jobs::{OVERHEAD, StoredSubmission, new_id};
use crate::{Job, Limit, Problem, Spec, Tenant};

const MAX_SPEC_BYTES: usize = 256 << 10;
const MAX_KEY_BYTES: usize = 128;
/// How long the rest of a refused submission is read. A client that is still sending would see only
/// a broken connection, and try again.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(5);

type Answer = (StatusCode, Json<Job>);

/// The parts of a submission. File names are percent-encoded.
#[derive(ToSchema)]
#[allow(dead_code, reason = "it is only described")]
struct Form {
    /// In JSON.
    spec: Option<Spec>,
    /// The program, and then those that it may spawn.
    module: Vec<Binary>,
    /// Input files, by their paths in the job's folder. A path that ends in `/` makes a folder.
    file: Option<Vec<Binary>>,
    /// Rank 0's standard input.
    stdin: Option<Binary>,
}

/// Submit a job
#[utoipa::path(post, path = "/v1/jobs",
    params(("Idempotency-Key" = Option<String>, Header, description = "Any text that is new for each job, with which the request is safe to repeat")),
    request_body(content = Form, content_type = "multipart/form-data"),
    responses(
        (status = 200, description = "An earlier request with this key has made the job", body = Job),
        (status = 201, description = "The job is accepted, and on disk", body = Job),
        (status = "4XX", body = Problem),
        (status = 503, description = "The service is stopping", body = Problem),
        (status = 507, description = "Its disk is full", body = Problem),
    ),
)]
pub async fn submit(
    State(service): Shared,
    tenant: Tenant,
    request: Request,
) -> Result<Answer, ApiError> {
    let key = request.headers().get(IDEMPOTENCY_KEY).map(|key| {
        let key = key.to_str().ok().filter(|key| (1..=MAX_KEY_BYTES).contains(&key.len()));
        let wrong =
            || bad(format!("an Idempotency-Key has 1 to {MAX_KEY_BYTES} characters of ASCII"));
        key.map(String::from).ok_or_else(wrong)
    });
    let key = key.transpose()?;
    if let Some(answer) = earlier_job(&service, tenant.id, key.as_deref())? {
        return Ok(answer);
    }
    service.check_is_open()?;
    let mut upload = Upload::begin(service, tenant).await?;
    let (mut form, progress) = upload::open(request).await?;
    while let Some(mut field) = progress.next(form.next_field()).await? {
        if let Err(refusal) = upload.take(&mut field, &progress).await {
            drop(upload);
            let deadline = tokio::time::Instant::now() + DISCARD_TIMEOUT;
            tokio::time::timeout_at(deadline, progress.discard_part(field)).await.ok();
            tokio::time::timeout_at(deadline, progress.discard(form)).await.ok();
            return Err(refusal);
        }
    }
    // On a blocking thread, this finishes even if the client disconnects.
    blocking(move || upload.accept(key.as_deref())).await
}

fn earlier_job(
    service: &Service,
    tenant: TenantId,
    key: Option<&str>,
) -> Result<Option<Answer>, ApiError> {
    let id = key.map(|key| service.store.job_with_key(tenant, key)).transpose()?.flatten();
    id.map(|id| Ok((StatusCode::OK, Json(find(service, tenant, &id)?)))).transpose()
}

/// A submission that is being uploaded. It counts against the limits "queue" and "storage" already.
struct Upload {
    service: Arc<Service>,
    tenant: Tenant,
    id: String,
    folder: Folder,
    plan: StoredSubmission,
    has_spec: bool,
    /// The files and folders so far.
    entries: HashSet<String>,
    module_bytes: u64,
    file_bytes: u64,
    stored: u64,
    is_accepted: bool,
}

fn bad(why: String) -> ApiError {
    ApiError::bad(anyhow!(why))
}

impl Upload {
    async fn begin(service: Arc<Service>, tenant: Tenant) -> Result<Self, ApiError> {
        let id = new_id();
        let coming = service.activities.with(tenant.id, |activity| {
            activity.uploads.0 += 1;
            activity.uploads.0
        });
        let mut upload = Self {
            folder: service.folder(&id),
            service,
            tenant,
            id,
            plan: StoredSubmission::default(),
            has_spec: false,
            entries: HashSet::new(),
            module_bytes: 0,
            file_bytes: 0,
            stored: 0,
            is_accepted: false,
        };
        let waiting = upload.service.jobs().queue.waiting_of(upload.tenant.id);
        upload.tenant.limits.check(Limit::Queue, waiting + coming)?;
        upload.store(OVERHEAD)?;
        let (service, folder) = (upload.service.clone(), upload.folder.clone());
        blocking(move || service.store.keep_reserve().and_then(|()| Ok(folder.create()?))).await?;
        Ok(upload)
    }

    fn store(&mut self, bytes: u64) -> Result<(), ApiError> {
        self.stored += bytes;
        let coming = self.service.activities.with(self.tenant.id, |activity| {
            activity.uploads.1 += bytes;
            activity.uploads.1
        });
        let kept = self.service.store.tenant(self.tenant.id)?.stored;
        Ok(self.tenant.limits.check(Limit::Storage, kept + coming)?)
    }

    async fn take(&mut self, field: &mut Field<'_>, progress: &Progress) -> Result<(), ApiError> {
        let name = percent_decode_str(field.file_name().unwrap_or_default()).decode_utf8();
        let name = name.map_err(|_| bad("a file's name is not UTF-8".into()))?.into_owned();
        match field.name().unwrap_or_default() {
            "spec" if !std::mem::replace(&mut self.has_spec, true) => {
                let text = progress.whole(field, MAX_SPEC_BYTES).await?;
                self.store(text.len() as u64)?;
                let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
                self.plan.spec = serde_json::from_slice(text).map_err(|error| {
                    bad(format!("the spec is wrong: {}", Escaped(&error.to_string())))
                })?;
                self.plan
                    .spec
                    .check(&self.tenant.limits, self.service.has_cluster())
                    .map_err(ApiError::bad)
            }
            "module" => {
                let (index, longest) = (self.plan.modules.len(), PATH_LIMITS.1);
                if index == MODULE_LIMIT || name.len() > longest {
                    return Err(bad(format!(
                        "a job has up to {MODULE_LIMIT} modules, with names of up to {longest} bytes"
                    )));
                }
                self.plan.modules.push(if name.is_empty() { "app.wasm".into() } else { name });
                let file = File::create(self.folder.module(index)).await?;
                self.save(field, progress, file, Limit::Module).await
            }
            "file" => self.take_file(&name, field, progress).await,
            "stdin" if !self.folder.stdin().exists() => {
                let file = File::create(self.folder.stdin()).await?;
                self.save(field, progress, file, Limit::Disk).await
            }
            other => Err(bad(format!(
                "a part \"{}\" is not expected: a job has a spec, modules, files and a stdin",
                Escaped(other)
            ))),
        }
    }

    async fn take_file(
        &mut self,
        name: &str,
        field: &mut Field<'_>,
        progress: &Progress,
    ) -> Result<(), ApiError> {
        let path = name.strip_suffix('/').unwrap_or(name);
        check_path(path).map_err(ApiError::bad)?;
        let before = self.entries.len();
        let above = path.match_indices('/').map(|(end, _)| &path[..end]);
        self.entries.extend(above.chain([path]).map(String::from));
        self.tenant.limits.check(Limit::Files, self.entries.len() as u64)?;
        // A repeated folder costs storage too, or a client could send it without end.
        self.store((self.entries.len() - before).max(1) as u64 * ENTRY_OVERHEAD)?;

        let bad_path = |error: std::io::Error| match error.kind() {
            ErrorKind::AlreadyExists | ErrorKind::NotADirectory | ErrorKind::InvalidFilename => {
                bad(format!("cannot make \"{}\": {}", Escaped(path), error.kind()))
            }
            _ => error.into(),
        };
        let place = self.folder.scratch().join(path);
        if name.ends_with('/') {
            fs::create_dir_all(place).await.map_err(bad_path)?;
            return progress.whole(field, 0).await.map(drop);
        }
        fs::create_dir_all(place.parent().unwrap_or(Path::new(""))).await.map_err(bad_path)?;
        let file = File::create_new(place).await.map_err(bad_path)?;
        self.save(field, progress, file, Limit::Disk).await
    }

    async fn save(
        &mut self,
        field: &mut Field<'_>,
        progress: &Progress,
        mut file: File,
        limit: Limit,
    ) -> Result<(), ApiError> {
        while let Some(chunk) = progress.next(field.chunk()).await? {
            let total =
                if limit == Limit::Module { &mut self.module_bytes } else { &mut self.file_bytes };
            *total += chunk.len() as u64;
            self.tenant.limits.check(limit, *total)?;
            self.store(chunk.len() as u64)?;
            file.write_all(&chunk).await?;
        }
        file.flush().await?;
        Ok(backdate(&file.into_std().await)?)
    }

    fn accept(mut self, key: Option<&str>) -> Result<Answer, ApiError> {
        if self.plan.modules.is_empty() {
            return Err(bad("a job needs a part named \"module\"".into()));
        }
        let (service, tenant) = (self.service.clone(), self.tenant.id);
        self.folder.sync()?;
        service.register(&self.id, tenant);
        if !service.store.add_job(&self.id, (tenant, key), &self.plan, self.stored)? {
            // Another request with the key has overtaken this one.
            let gone = || ApiError::new(StatusCode::CONFLICT, "the job with this key was removed");
            return earlier_job(&service, tenant, key)?.ok_or_else(gone);
        }
        self.is_accepted = true;
        service.metrics.accepted.inc();
        tracing::info!(job = self.id, tenant = self.tenant.name, "job accepted");
        let job = find(&service, tenant, &self.id);
        service.jobs().queue.add(tenant, self.id.clone());
        service.dispatch();
        Ok((StatusCode::CREATED, Json(job?)))
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.service.activities.with(self.tenant.id, |activity| {
            activity.uploads = (activity.uploads.0 - 1, activity.uploads.1 - self.stored);
        });
        if !self.is_accepted {
            self.service.jobs().active.remove(&self.id);
            let folder = self.folder.clone();
            // If this fails, the next start of the service removes the folder.
            tokio::task::spawn_blocking(move || remove_tree(&folder.0));
        }
    }
}
