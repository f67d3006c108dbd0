//! Teams and active sets, which are communicators.

use alloc::collections::BTreeMap;

use rmpi_sys::communicators;
use rmpi_sys::groups::{self, ProcessSet, RankRange};

use super::prelude::*;
use super::{contexts, heap, window};
use crate::table::Table;

pub const WORLD: TeamHandle = 1;
const SHARED: TeamHandle = 2;
/// A `shmem_team_config_t`, whose only field is `num_contexts`.
type Config<'a> = Nullable<'a, i32>;
/// That field's bit in a configuration mask.
const NUM_CONTEXTS: i32 = 1;

/// Every split selects PEs with a constant stride, so `start`, `stride` and `size` describe a
/// team's members as PEs of the world team.
#[derive(Clone, Copy)]
pub struct Team {
    pub comm: Comm,
    pub me: i32,
    pub size: i32,
    start: i32,
    stride: i32,
    num_contexts: i32,
}

/// `None` unless OpenSHMEM is initialized.
static WORLD_TEAM: Global<Option<Team>> = Global::new(None);
static TEAMS: Table<Team> = Table::empty();
static ACTIVE_SETS: Global<BTreeMap<(i32, i32, i32), TeamHandle>> = Global::new(BTreeMap::new());

impl Team {
    #[inline]
    pub fn rank_of(&self, pe: i32) -> i32 {
        self.start + pe * self.stride
    }

    #[inline]
    pub fn has(&self, pe: i32) -> bool {
        (0..self.size).contains(&pe)
    }

    #[inline]
    pub fn ensure_member(&self, pe: i32) -> Result {
        let size = self.size;
        ensure!(self.has(pe), MPI_ERR_RANK, "there is no PE {pe} in a team of {size}");
        Ok(())
    }

    fn pe_of(&self, rank: i32) -> Option<i32> {
        let distance = rank - self.start;
        Some(distance / self.stride).filter(|&pe| distance % self.stride == 0 && self.has(pe))
    }

    /// A strided subset of the team, with no communicator yet. `None` if it reaches outside the
    /// team or repeats a PE. `me` is negative if this PE is not in it.
    fn subset(&self, start: i32, stride: i32, size: i32) -> Option<Self> {
        let stride = if size == 1 { 1 } else { stride };
        let last = size.checked_sub(1)?.checked_mul(stride)?.checked_add(start)?;
        (size > 0 && stride != 0 && self.has(start) && self.has(last)).then(|| {
            let (start, stride) = (self.rank_of(start), stride * self.stride);
            let subset = Self { comm: MPI_COMM_NULL, me: -1, size, start, stride, num_contexts: 0 };
            Self { me: subset.pe_of(self.rank_of(self.me)).unwrap_or(-1), ..subset }
        })
    }

    /// Collective: creates a team from the `subset` that each PE passes.
    fn split(&self, subset: Self, num_contexts: i32) -> Result<TeamHandle> {
        let color = if subset.me < 0 { MPI_UNDEFINED } else { subset.start };
        let comm = wait(communicators::split(self.comm, color, subset.me)?, None)?;
        Ok(if subset.me < 0 { INVALID } else { TEAMS.add(Self { comm, num_contexts, ..subset }) })
    }
}

pub(super) fn open(session: Session) -> Result {
    let predefined = |set| -> Result<Team> {
        let group = groups::of_set(session, set)?;
        let comm = wait(communicators::from_group(group, "rmpi:shmem")?, None)?;
        let groups::Membership { rank, size, .. } = groups::describe(group)?;
        groups::free(group)?;
        Ok(Team { comm, me: rank, size, start: 0, stride: 1, num_contexts: 0 })
    };
    let world = predefined(ProcessSet::Everyone)?;
    // No PE can load from another's memory, so `SHMEM_TEAM_SHARED` holds only the caller.
    let shared = Team { start: world.me, ..predefined(ProcessSet::Alone)? };
    TEAMS.with(|teams| teams.insert(SHARED, shared));
    WORLD_TEAM.with(|team| *team = Some(world));
    Ok(())
}

pub(super) fn close() -> Result {
    contexts::destroy_where(|_| true);
    ACTIVE_SETS.with(BTreeMap::clear);
    let mut teams = TEAMS.with(core::mem::take).into_values().chain(WORLD_TEAM.with(Option::take));
    Ok(teams.try_for_each(|team| communicators::free(team.comm))?)
}

#[inline]
pub(super) fn world() -> Result<Team> {
    let world = WORLD_TEAM.with(|team| *team);
    world.ok_or_else(|| error!(MPI_ERR_OTHER, "called before shmem_init or after shmem_finalize"))
}

#[inline]
pub(super) fn get(handle: TeamHandle) -> Result<Team> {
    let world = world()?;
    if handle == WORLD {
        return Ok(world);
    }
    ensure!(handle != INVALID, MPI_ERR_COMM, "the team is SHMEM_TEAM_INVALID");
    let team = TEAMS.with(|teams| teams.get(&handle).copied());
    team.ok_or_else(|| error!(MPI_ERR_COMM, "{handle:#x} is not a team, or has been destroyed"))
}

/// As [`get`], for the functions that accept `SHMEM_TEAM_INVALID`.
pub(super) fn find(handle: TeamHandle) -> Result<Option<Team>> {
    (handle != INVALID).then(|| get(handle)).transpose()
}

/// The number of contexts that a configuration asks for, or `None` if it is not valid.
fn configured(config: Config, mask: i32) -> Option<i32> {
    match mask {
        0 => Some(0),
        NUM_CONTEXTS => Some(config?.get()).filter(|&contexts| contexts >= 0),
        _ => None,
    }
}

pub fn team_my_pe(team: TeamHandle) -> Result<i32> {
    Ok(find(team)?.map_or(-1, |team| team.me))
}

pub fn team_n_pes(team: TeamHandle) -> Result<i32> {
    Ok(find(team)?.map_or(-1, |team| team.size))
}

pub fn team_get_config(team: TeamHandle, mask: i32, config: Config) -> Result<i32> {
    match (find(team)?, mask, config) {
        (Some(_), 0, _) => {}
        (Some(team), NUM_CONTEXTS, Some(config)) => config.set(team.num_contexts),
        _ => return Ok(FAILURE),
    }
    Ok(0)
}

pub fn team_translate_pe(source: TeamHandle, pe: i32, dest: TeamHandle) -> Result<i32> {
    let (Some(source), Some(dest)) = (find(source)?, find(dest)?) else { return Ok(-1) };
    Ok(source.has(pe).then(|| dest.pe_of(source.rank_of(pe))).flatten().unwrap_or(-1))
}

pub fn team_split_strided(
    parent: TeamHandle,
    start: i32,
    stride: i32,
    size: i32,
    config: Config,
    mask: i32,
    new_team: Out<TeamHandle>,
) -> Result<i32> {
    new_team.set(INVALID);
    let Some(parent) = find(parent)? else { return Ok(FAILURE) };
    let Some((subset, contexts)) = parent.subset(start, stride, size).zip(configured(config, mask))
    else {
        return Ok(FAILURE);
    };
    new_team.set(parent.split(subset, contexts)?);
    Ok(0)
}

pub fn team_split_2d(
    parent: TeamHandle,
    xrange: i32,
    xaxis_config: Config,
    xaxis_mask: i32,
    xaxis_team: Out<TeamHandle>,
    yaxis_config: Config,
    yaxis_mask: i32,
    yaxis_team: Out<TeamHandle>,
) -> Result<i32> {
    xaxis_team.set(INVALID);
    yaxis_team.set(INVALID);
    let (Some(parent), Some(row_contexts), Some(column_contexts), 1..) = (
        find(parent)?,
        configured(xaxis_config, xaxis_mask),
        configured(yaxis_config, yaxis_mask),
        xrange,
    ) else {
        return Ok(FAILURE);
    };
    let (width, size) = (xrange.min(parent.size), parent.size);
    let x = parent.me % width;
    let row = parent.subset(parent.me - x, 1, width.min(size - (parent.me - x)));
    let column = parent.subset(x, width, (size - x + width - 1) / width);
    let (row, column) = row.zip(column).expect("a PE's row and column lie within the team");
    xaxis_team.set(parent.split(row, row_contexts)?);
    yaxis_team.set(parent.split(column, column_contexts)?);
    Ok(0)
}

pub fn team_destroy(handle: TeamHandle) -> Result {
    ensure!(
        !matches!(handle, WORLD | SHARED),
        MPI_ERR_COMM,
        "a predefined team cannot be destroyed"
    );
    let Some(team) = find(handle)? else { return Ok(()) };
    window::flush(MPI_ANY_SOURCE)?;
    contexts::destroy_where(|team| team == handle);
    TEAMS.with(|teams| teams.remove(&handle));
    Ok(communicators::free(team.comm)?)
}

/// The team for an active set. Its members create it at its first use, and it is then cached.
pub fn active_set(start: i32, log_stride: i32, size: i32, sync: Address) -> Result<TeamHandle> {
    let world = world()?;
    heap::ensure_symmetric("pSync", sync, 1)?;
    let stride = if (0..31).contains(&log_stride) { 1 << log_stride } else { 0 };
    let set = format_args!("the active set of {size} PEs from {start} with stride 2^{log_stride}");
    let subset = world
        .subset(start, stride, size)
        .ok_or_else(|| error!(MPI_ERR_RANK, "{set} is not within the job's {} PEs", world.size))?;
    ensure!(subset.me >= 0, MPI_ERR_RANK, "PE {} is not in {set}", world.me);
    if size == world.size {
        return Ok(WORLD);
    }
    let key = (start, subset.stride, size);
    if let Some(team) = ACTIVE_SETS.with(|sets| sets.get(&key).copied()) {
        return Ok(team);
    }
    let everyone = groups::of_comm(world.comm, false)?;
    let range = RankRange { first: start, last: subset.rank_of(size - 1), stride: subset.stride };
    let members = groups::select_ranges(everyone, &[range], false)?;
    let comm = wait(communicators::create_among(world.comm, members, 0)?, None)?;
    [everyone, members].into_iter().try_for_each(groups::free)?;
    let team = TEAMS.add(Team { comm, ..subset });
    ACTIVE_SETS.with(|sets| sets.insert(key, team));
    Ok(team)
}
