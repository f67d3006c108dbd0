//! Tenants, their tokens and their limits.

use anyhow::{Context, Result, ensure};
use rusqlite::{OptionalExtension, Params, Row, params};

use super::Store;
use crate::protocol::random_name;
use crate::{Limit, Limits};

/// Random, so that no tenant inherits the compiled code or the namespace of one that was removed.
pub type TenantId = i64;

/// Somebody who may submit jobs.
#[derive(Clone, Debug)]
pub struct Tenant {
    pub(crate) id: TenantId,
    /// The hash of its token.
    pub(crate) key: Option<[u8; 32]>,
    /// What the operator calls it.
    pub name: String,
    /// Its limits.
    pub limits: Limits,
    /// The bytes of its jobs that are kept.
    pub stored: u64,
}

impl Tenant {
    /// Whether it has no token.
    pub fn is_revoked(&self) -> bool {
        self.key.is_none()
    }

    fn read(row: &Row) -> rusqlite::Result<Self> {
        let limits = serde_json::from_value(row.get("limits")?)
            .map_err(|error| rusqlite::types::FromSqlError::Other(error.into()))?;
        Ok(Self {
            id: row.get("id")?,
            key: row.get("token_hash")?,
            name: row.get("name")?,
            limits,
            stored: row.get("stored")?,
        })
    }
}

/// A token has 256 random bits, so a slow hash would add nothing.
fn hash(token: &str) -> [u8; 32] {
    blake3::hash(token.trim().as_bytes()).into()
}

fn new_token() -> String {
    format!("rmpi_{}", random_name::<32>())
}

/// A JSON merge patch, in which `null` takes a key out.
fn patch(limits: &[(Limit, Option<u64>)]) -> serde_json::Value {
    limits.iter().map(|&(limit, value)| (limit.name(), value)).collect()
}

impl Store {
    /// Adds a tenant, and returns its token.
    pub fn add_tenant(&self, name: &str, limits: &[(Limit, Option<u64>)]) -> Result<String> {
        let is_plain = |letter: char| letter.is_alphanumeric() || "-_.@ ".contains(letter);
        ensure!(
            (1..=64).contains(&name.chars().count()) && name.chars().all(is_plain),
            "a tenant's name has 1 to 64 letters, digits, spaces and `-_.@`, unlike {name:?}"
        );
        let token = new_token();
        let added = self.writer().execute(
            "INSERT INTO tenants (id, name, token_hash, limits)
             VALUES (random() & ((1 << 62) - 1), ?, ?, json_patch('{}', ?))
             ON CONFLICT (name) DO NOTHING",
            params![name, hash(&token), patch(limits)],
        )?;
        ensure!(added == 1, "there is a tenant {name:?} already: `tenant renew` gives it a token");
        Ok(token)
    }

    /// Gives a tenant a new token in place of any that it has.
    pub fn renew(&self, name: &str) -> Result<String> {
        let token = new_token();
        self.change(name, "token_hash = ?2", params![name, hash(&token)])?;
        Ok(token)
    }

    /// Takes a tenant's token away. A running service cancels its jobs.
    pub fn revoke(&self, name: &str) -> Result<()> {
        self.change(name, "token_hash = NULL", [name])
    }

    /// Sets limits, or with `None` puts them back to their defaults, and returns them all.
    pub fn set_limits(&self, name: &str, limits: &[(Limit, Option<u64>)]) -> Result<Limits> {
        self.change(name, "limits = json_patch(limits, ?2)", params![name, patch(limits)])?;
        Ok(self.tenant_named(name)?.limits)
    }

    /// The tenant with this name.
    pub fn tenant_named(&self, name: &str) -> Result<Tenant> {
        let query = "SELECT * FROM tenants WHERE name = ?";
        let tenant = self.reader().query_row(query, [name], Tenant::read).optional()?;
        tenant.with_context(|| format!("there is no tenant {name:?}"))
    }

    /// Fails if it still has a job.
    pub(crate) fn remove_tenant(&self, id: TenantId) -> Result<()> {
        self.writer().execute("DELETE FROM tenants WHERE id = ?", [id])?;
        Ok(())
    }

    fn change(&self, name: &str, change: &str, values: impl Params) -> Result<()> {
        let update = format!("UPDATE tenants SET {change} WHERE name = ?1");
        ensure!(self.writer().execute(&update, values)? == 1, "there is no tenant {name:?}");
        Ok(())
    }

    /// All tenants, by name.
    pub fn tenants(&self) -> Result<Vec<Tenant>> {
        let reader = self.reader();
        let mut query = reader.prepare("SELECT * FROM tenants ORDER BY name")?;
        Ok(query.query_map([], Tenant::read)?.collect::<Result<_, _>>()?)
    }

    pub(crate) fn tenant(&self, id: TenantId) -> Result<Tenant> {
        let reader = self.reader();
        let mut query = reader.prepare_cached("SELECT * FROM tenants WHERE id = ?")?;
        Ok(query.query_row([id], Tenant::read)?)
    }

    pub(crate) fn tenant_with_token(&self, token: &str) -> Result<Option<Tenant>> {
        let reader = self.reader();
        let mut query = reader.prepare_cached("SELECT * FROM tenants WHERE token_hash = ?")?;
        Ok(query.query_row([hash(token)], Tenant::read).optional()?)
    }

    /// A number that changes when another process has written.
    pub(crate) fn data_version(&self) -> Result<i64> {
        Ok(self.writer().pragma_query_value(None, "data_version", |row| row.get(0))?)
    }
}
