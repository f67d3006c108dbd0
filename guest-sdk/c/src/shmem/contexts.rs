//! Communication contexts. All use the same window, so a context only selects the team whose PE
//! numbers apply.

use super::prelude::*;
use super::teams;
use super::window;
use crate::table::Table;

const DEFAULT: ContextHandle = 3;
/// `SHMEM_CTX_SERIALIZED`, `_PRIVATE` and `_NOSTORE`, which are accepted and have no effect.
const OPTIONS: i32 = 7;

static CONTEXTS: Table<TeamHandle> = Table::empty();

#[inline]
fn team_of(ctx: ContextHandle) -> Result<TeamHandle> {
    if ctx == DEFAULT {
        return Ok(teams::WORLD);
    }
    ensure!(ctx != INVALID, MPI_ERR_ARG, "the context is SHMEM_CTX_INVALID");
    let team = CONTEXTS.with(|contexts| contexts.get(&ctx).copied());
    team.ok_or_else(|| error!(MPI_ERR_ARG, "{ctx:#x} is not a context, or has been destroyed"))
}

/// The number in the world team of a context's PE.
#[inline]
pub(super) fn rank_of(ctx: ContextHandle, pe: i32) -> Result<i32> {
    let team = teams::get(team_of(ctx)?)?;
    team.ensure_member(pe)?;
    Ok(team.rank_of(pe))
}

pub(super) fn destroy_where(matches_team: impl Fn(TeamHandle) -> bool) {
    CONTEXTS.with(|contexts| contexts.retain(|_, team| !matches_team(*team)));
}

pub fn context_create(team: TeamHandle, options: i32, ctx: Out<ContextHandle>) -> Result<i32> {
    ctx.set(INVALID);
    if teams::find(team)?.is_none() || options & !OPTIONS != 0 {
        return Ok(FAILURE);
    }
    ctx.set(CONTEXTS.add(team));
    Ok(0)
}

pub fn context_destroy(ctx: ContextHandle) -> Result {
    ensure!(ctx != DEFAULT, MPI_ERR_ARG, "SHMEM_CTX_DEFAULT cannot be destroyed");
    quiet(ctx)?;
    CONTEXTS.with(|contexts| contexts.remove(&ctx));
    Ok(())
}

pub fn context_get_team(ctx: ContextHandle, team: Out<TeamHandle>) -> Result<i32> {
    team.set(if ctx == INVALID { INVALID } else { team_of(ctx)? });
    Ok(if ctx == INVALID { FAILURE } else { 0 })
}

pub fn quiet(ctx: ContextHandle) -> Result {
    if ctx == INVALID {
        return Ok(());
    }
    teams::get(team_of(ctx)?)?;
    window::flush(MPI_ANY_SOURCE)
}
