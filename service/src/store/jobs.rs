//! Jobs and their results.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{OptionalExtension, Row, params};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Store, TenantId};
use crate::protocol::random_name;
use crate::result::{JobResult, Usage};
use crate::{File, Job, Limit, Spec, State};

/// What a job counts against "storage" for its row and its folders.
pub const OVERHEAD: u64 = 16 << 10;

const STATUS: &str = "id, name, ranks, state, submitted, started, ended, cpu_ms, peak_memory,
    exit_status, passed_limit, file_count";

/// What is stored of a submission until its job ends.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StoredSubmission {
    pub spec: Spec,
    /// The names of the program and of those that it may spawn.
    pub modules: Vec<String>,
}

pub fn new_id() -> String {
    random_name::<8>()
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

fn date(millis: u64) -> String {
    humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(millis)).to_string()
}

macro_rules! stored_by_name {
    ($($type:ty),*) => {$(
        impl FromSql for $type {
            fn column_result(value: ValueRef) -> FromSqlResult<Self> {
                serde_json::from_value(value.as_str()?.into()).map_err(FromSqlError::other)
            }
        }
    )*};
}
stored_by_name!(State, Limit);

fn status(row: &Row, report: Option<String>) -> rusqlite::Result<Job> {
    let (started, ended): (Option<u64>, Option<u64>) = (row.get("started")?, row.get("ended")?);
    let wall = started.map_or(0, |started| ended.unwrap_or_else(now).saturating_sub(started));
    Ok(Job {
        id: row.get("id")?,
        name: row.get("name")?,
        ranks: row.get("ranks")?,
        state: row.get("state")?,
        submitted: date(row.get("submitted")?),
        started: started.map(date),
        ended: ended.map(date),
        wall_seconds: wall as f64 / 1000.0,
        cpu_seconds: row.get::<_, f64>("cpu_ms")? / 1000.0,
        peak_memory: row.get("peak_memory")?,
        exit_status: row.get("exit_status")?,
        limit: row.get("passed_limit")?,
        report,
        files: row.get("file_count")?,
    })
}

impl Store {
    /// Returns whether it was added, which it is not if the tenant has a job with this key.
    pub(crate) fn add_job(
        &self,
        id: &str,
        (tenant, key): (TenantId, Option<&str>),
        plan: &StoredSubmission,
        size: u64,
    ) -> Result<bool> {
        let (name, ranks, plan) = (&plan.modules[0], plan.spec.ranks, serde_json::to_string(plan)?);
        let added = self.writer().execute(
            "INSERT INTO jobs (id, tenant, name, ranks, state, submitted, stored, plan, idempotency_key)
             VALUES (?, ?, ?, ?, 'queued', ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            params![id, tenant, name, ranks, now(), size, plan, key],
        )?;
        Ok(added == 1)
    }

    pub(crate) fn job_with_key(&self, tenant: TenantId, key: &str) -> Result<Option<String>> {
        let reader = self.reader();
        let mut query = reader
            .prepare_cached("SELECT id FROM jobs WHERE tenant = ? AND idempotency_key = ?")?;
        Ok(query.query_row(params![tenant, key], |row| row.get(0)).optional()?)
    }

    pub(crate) fn submission(&self, id: &str) -> Result<StoredSubmission> {
        let reader = self.reader();
        let mut query = reader.prepare_cached("SELECT plan FROM jobs WHERE id = ?")?;
        Ok(serde_json::from_value(query.query_row([id], |row| row.get(0))?)?)
    }

    /// Marks a job as running, so that it never runs twice.
    pub(crate) fn start_job(&self, id: &str) -> Result<()> {
        let update = "UPDATE jobs SET state = 'running', started = ? WHERE id = ?";
        self.writer().execute(update, params![now(), id])?;
        Ok(())
    }

    /// `size` is that of its log and its files.
    pub(crate) fn end_job(
        &self,
        id: &str,
        end: (&JobResult, Usage),
        kept: (&[File], u64),
    ) -> Result<()> {
        self.with_reserve(|| self.write_end(id, end, kept))
    }

    fn write_end(
        &self,
        id: &str,
        (result, usage): (&JobResult, Usage),
        (files, size): (&[File], u64),
    ) -> Result<()> {
        let report = result.report.as_ref().map(|report| &report.text);
        let facts = result.report.as_ref().and_then(|report| report.facts.as_ref());
        let facts = facts.map(Value::to_string);
        let texts = report.into_iter().chain(&facts).chain(files.iter().map(|file| &file.path));
        let stored = size + OVERHEAD + texts.map(|text| text.len() as u64).sum::<u64>();

        let mut writer = self.writer();
        let change = writer.transaction()?;
        change.execute(
            "UPDATE jobs SET state = ?, ended = ?, cpu_ms = ?, peak_memory = ?, exit_status = ?,
                passed_limit = ?, file_count = ?, stored = ?, report = ?, facts = ?, plan = NULL
             WHERE id = ?",
            params![
                result.state.name(),
                now(),
                usage.cpu.as_millis() as u64,
                usage.peak_memory,
                result.exit_status,
                result.limit.map(Limit::name),
                files.len(),
                stored,
                report,
                facts,
                id
            ],
        )?;
        change.execute("DELETE FROM cancellations WHERE job = ?", [id])?;
        for File { path, size } in files {
            let mut insert = change.prepare_cached("INSERT INTO files VALUES (?, ?, ?)")?;
            insert.execute(params![id, path, size])?;
        }
        Ok(change.commit()?)
    }

    pub(crate) fn remove_job(&self, id: &str) -> Result<()> {
        self.with_reserve(|| {
            self.writer().execute("DELETE FROM jobs WHERE id = ?", [id])?;
            Ok(())
        })
    }

    /// Asks the service to cancel a job, unless it has ended.
    pub(crate) fn request_cancellation(&self, id: &str) -> Result<()> {
        let insert = "INSERT OR IGNORE INTO cancellations SELECT id FROM jobs WHERE id = ? AND ended IS NULL";
        self.with_reserve(|| Ok(self.writer().execute(insert, [id]).map(drop)?))
    }

    pub(crate) fn cancellations(&self) -> Result<Vec<String>> {
        let reader = self.reader();
        let mut query = reader.prepare_cached("SELECT job FROM cancellations")?;
        Ok(query.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// Jobs with their tenants' names and without their reports, newest first: those of one tenant
    /// or of all, and the one with this id or all.
    pub fn all_jobs(&self, tenant: Option<&str>, id: Option<&str>) -> Result<Vec<(String, Job)>> {
        let reader = self.reader();
        let mut query = reader.prepare_cached(&format!(
            "SELECT {STATUS}, (SELECT name FROM tenants WHERE tenants.id = tenant) AS owner FROM jobs
             WHERE (?1 IS NULL OR owner = ?1) AND (?2 IS NULL OR id = ?2) ORDER BY number DESC"
        ))?;
        let jobs = query.query_map([tenant, id], |row| Ok((row.get("owner")?, status(row, None)?)));
        Ok(jobs?.collect::<Result<_, _>>()?)
    }

    /// A job, and its outcome as data, if it belongs to this tenant.
    pub(crate) fn job(&self, tenant: TenantId, id: &str) -> Result<Option<(Job, Option<Value>)>> {
        let reader = self.reader();
        let query = format!("SELECT {STATUS}, report, facts FROM jobs WHERE id = ? AND tenant = ?");
        let read = |row: &Row| Ok((status(row, row.get("report")?)?, row.get("facts")?));
        Ok(reader.prepare_cached(&query)?.query_row(params![id, tenant], read).optional()?)
    }

    /// A tenant's jobs without their reports, newest first.
    pub(crate) fn jobs(
        &self,
        tenant: TenantId,
        before: Option<&str>,
        most: u32,
    ) -> Result<Vec<Job>> {
        let reader = self.reader();
        let mut query = reader.prepare_cached(&format!(
            "SELECT {STATUS} FROM jobs WHERE tenant = ?1 AND number <
                iif(?2 IS NULL, 1 << 62, (SELECT number FROM jobs WHERE id = ?2 AND tenant = ?1))
             ORDER BY number DESC LIMIT ?3"
        ))?;
        let jobs = query.query_map(params![tenant, before, most], |row| status(row, None))?;
        Ok(jobs.collect::<Result<_, _>>()?)
    }

    pub(crate) fn files(&self, id: &str) -> Result<Vec<File>> {
        let reader = self.reader();
        let mut query = reader.prepare_cached("SELECT path, size FROM files WHERE job = ?")?;
        let files = query.query_map([id], |row| Ok(File { path: row.get(0)?, size: row.get(1)? }));
        Ok(files?.collect::<Result<_, _>>()?)
    }

    pub(crate) fn file_size(&self, id: &str, path: &str) -> Result<Option<u64>> {
        let reader = self.reader();
        let mut query =
            reader.prepare_cached("SELECT size FROM files WHERE job = ? AND path = ?")?;
        Ok(query.query_row([id, path], |row| row.get(0)).optional()?)
    }

    pub(crate) fn has_job(&self, id: &str) -> Result<bool> {
        Ok(self.reader().prepare_cached("SELECT 1 FROM jobs WHERE id = ?")?.exists([id])?)
    }

    /// The jobs that have not ended, oldest first.
    pub(crate) fn unfinished_jobs(&self) -> Result<Vec<(String, TenantId, State)>> {
        let reader = self.reader();
        let mut query = reader
            .prepare("SELECT id, tenant, state FROM jobs WHERE ended IS NULL ORDER BY number")?;
        Ok(query.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?)
    }

    /// Some of the jobs that ended longer ago than this.
    pub(crate) fn expired_jobs(&self, age: Duration) -> Result<Vec<String>> {
        let reader = self.reader();
        let mut query = reader.prepare_cached("SELECT id FROM jobs WHERE ended < ? LIMIT 1000")?;
        let ended = u128::from(now()).saturating_sub(age.as_millis()) as u64;
        Ok(query.query_map([ended], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }
}
