//! The tool information interface: its start and end, variables and categories (MPI-5 section 15.3).

use alloc::collections::BTreeMap;

use rmpi_sys::tools::{read_control, write_control};

use super::prelude::*;
use crate::tools::*;

pub fn MPI_T_init_thread(required: i32, provided: Out<i32>) -> Result {
    let levels =
        [MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED, MPI_THREAD_MULTIPLE];
    ensure!(levels.contains(&required), MPI_T_ERR_INVALID, "{required} is not a thread level");
    USERS.with(|users| *users += 1);
    store(provided, required)
}

pub fn MPI_T_finalize() -> Result {
    USERS.with(|users| {
        *users -= 1;
        if *users == 0 {
            CONTROL_HANDLES.with(BTreeMap::clear);
            SESSIONS.with(BTreeMap::clear);
            READINGS.with(BTreeMap::clear);
        }
    });
    Ok(())
}

/// No variable has an enumeration, so no handle is one's.
pub fn MPI_T_enum_get_info(
    _enumtype: T_enum,
    _num: Nullable<i32>,
    _name: TextOut,
    _name_len: Nullable<i32>,
) -> Result {
    Err(MPI_T_ERR_INVALID_HANDLE.into())
}

pub fn MPI_T_enum_get_item(
    _enumtype: T_enum,
    _index: i32,
    _value: Nullable<i32>,
    _name: TextOut,
    _name_len: Nullable<i32>,
) -> Result {
    Err(MPI_T_ERR_INVALID_HANDLE.into())
}

family! {
    [$name, $count, $table]
    [MPI_T_cvar_get_num, num_cvar, CONTROL_VARIABLES]
    [MPI_T_pvar_get_num, num_pvar, PERFORMANCE_VARIABLES]
    [MPI_T_category_get_num, num_cat, CATEGORIES]
    =>
    pub fn $name($count: Out<i32>) -> Result {
        store($count, $table.len() as i32)
    }
}

family! {
    [$name, $index, $table]
    [MPI_T_cvar_get_index, cvar_index, CONTROL_VARIABLES]
    [MPI_T_category_get_index, cat_index, CATEGORIES]
    =>
    pub fn $name(name: Text, $index: Out<i32>) -> Result {
        store($index, index_of($table, name.get()?)?)
    }
}

pub fn MPI_T_cvar_get_info(
    cvar_index: i32,
    name: TextOut,
    name_len: Nullable<i32>,
    verbosity: Nullable<i32>,
    datatype: Nullable<Datatype>,
    enumtype: Nullable<T_enum>,
    desc: TextOut,
    desc_len: Nullable<i32>,
    bind: Nullable<i32>,
    scope: Nullable<i32>,
) -> Result {
    let variable = at(CONTROL_VARIABLES, cvar_index)?;
    let (object, reach) = match variable.what.1 {
        Category::Messages => (MPI_T_BIND_NO_OBJECT, MPI_T_SCOPE_LOCAL),
        Category::Collectives => (MPI_T_BIND_MPI_COMM, MPI_T_SCOPE_GROUP_EQ),
    };
    tell(verbosity, MPI_T_VERBOSITY_TUNER_BASIC);
    tell(datatype, MPI_INT);
    tell(enumtype, MPI_T_ENUM_NULL);
    tell(bind, object);
    tell(scope, reach);
    tell_text(name, name_len, variable.name)?;
    tell_text(desc, desc_len, variable.description)
}

pub fn MPI_T_cvar_handle_alloc(
    cvar_index: i32,
    obj_handle: BoundObject,
    handle: Out<T_cvar_handle>,
    count: Out<i32>,
) -> Result {
    let (control, category) = at(CONTROL_VARIABLES, cvar_index)?.what;
    let comm = match category {
        Category::Messages => MPI_COMM_NULL,
        Category::Collectives => obj_handle.ok_or(MPI_T_ERR_INVALID)?.get(),
    };
    // This checks the communicator.
    read_control(control, comm)?;
    count.set(1);
    store(handle, CONTROL_HANDLES.add((control, comm)))
}

pub fn MPI_T_cvar_handle_free(handle: Out<T_cvar_handle>) -> Result {
    CONTROL_HANDLES.with(|all| all.remove(&handle.get())).ok_or(MPI_T_ERR_INVALID_HANDLE)?;
    store(handle, MPI_T_CVAR_HANDLE_NULL)
}

fn control_of(handle: T_cvar_handle) -> Result<(rmpi_sys::tools::Control, Comm)> {
    Ok(CONTROL_HANDLES.with(|all| all.get(&handle).copied()).ok_or(MPI_T_ERR_INVALID_HANDLE)?)
}

fn bytes_at<const N: usize>(buf: BytesIn) -> Result<[u8; N]> {
    Ok(buf.items(N as i64)?.try_into().expect("it has that length"))
}

pub fn MPI_T_cvar_read(handle: T_cvar_handle, buf: BytesOut) -> Result {
    let (control, comm) = control_of(handle)?;
    let value = i32::try_from(read_control(control, comm)?).unwrap_or(i32::MAX);
    buf.fill(value.to_le_bytes().into_iter())
}

pub fn MPI_T_cvar_write(handle: T_cvar_handle, buf: BytesIn) -> Result {
    let (control, comm) = control_of(handle)?;
    Ok(write_control(control, comm, i32::from_le_bytes(bytes_at(buf)?).into())?)
}

pub fn MPI_T_pvar_get_index(name: Text, var_class: i32, pvar_index: Out<i32>) -> Result {
    let index = index_of(PERFORMANCE_VARIABLES, name.get()?)?;
    let class = at(PERFORMANCE_VARIABLES, index)?.what.1;
    ensure!(class == var_class, MPI_T_ERR_INVALID_NAME, "the variable has another class");
    store(pvar_index, index)
}

pub fn MPI_T_pvar_get_info(
    pvar_index: i32,
    name: TextOut,
    name_len: Nullable<i32>,
    verbosity: Nullable<i32>,
    var_class: Nullable<i32>,
    datatype: Nullable<Datatype>,
    enumtype: Nullable<T_enum>,
    desc: TextOut,
    desc_len: Nullable<i32>,
    bind: Nullable<i32>,
    readonly: Nullable<i32>,
    continuous: Nullable<i32>,
    atomic: Nullable<i32>,
) -> Result {
    let variable = at(PERFORMANCE_VARIABLES, pvar_index)?;
    let is_level = variable.what.1 == MPI_T_PVAR_CLASS_LEVEL;
    tell(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    tell(var_class, variable.what.1);
    tell(datatype, MPI_UNSIGNED_LONG_LONG);
    tell(enumtype, MPI_T_ENUM_NULL);
    tell(bind, MPI_T_BIND_NO_OBJECT);
    tell(readonly, is_level.into());
    tell(continuous, is_level.into());
    tell(atomic, (!is_level).into());
    tell_text(name, name_len, variable.name)?;
    tell_text(desc, desc_len, variable.description)
}

pub fn MPI_T_pvar_session_create(session: Out<T_pvar_session>) -> Result {
    store(session, SESSIONS.add(()))
}

pub fn MPI_T_pvar_session_free(session: Out<T_pvar_session>) -> Result {
    SESSIONS.with(|all| all.remove(&session.get())).ok_or(MPI_T_ERR_INVALID_SESSION)?;
    READINGS.with(|all| all.retain(|_, reading| reading.session != session.get()));
    store(session, MPI_T_PVAR_SESSION_NULL)
}

fn check_session(session: T_pvar_session) -> Result {
    Ok(SESSIONS.with(|all| all.get(&session).copied()).ok_or(MPI_T_ERR_INVALID_SESSION)?)
}

/// `for_level` is the error for a variable that is a level, if the work is not for one.
fn with_reading(
    session: T_pvar_session,
    handle: T_pvar_handle,
    for_level: Option<i32>,
    work: impl FnOnce(&mut Reading) -> Result,
) -> Result {
    check_session(session)?;
    READINGS.with(|all| {
        let reading = all.get_mut(&handle).filter(|reading| reading.session == session);
        let reading = reading.ok_or(MPI_T_ERR_INVALID_HANDLE)?;
        for_level.filter(|_| reading.is_level).map_or_else(|| work(reading), |it| Err(it.into()))
    })
}

pub fn MPI_T_pvar_handle_alloc(
    session: T_pvar_session,
    pvar_index: i32,
    _obj_handle: BoundObject,
    handle: Out<T_pvar_handle>,
    count: Out<i32>,
) -> Result {
    check_session(session)?;
    let reading = Reading::new(session, at(PERFORMANCE_VARIABLES, pvar_index)?.what);
    count.set(1);
    store(handle, READINGS.add(reading))
}

pub fn MPI_T_pvar_handle_free(session: T_pvar_session, handle: Out<T_pvar_handle>) -> Result {
    with_reading(session, handle.get(), None, |_| Ok(()))?;
    READINGS.with(|all| all.remove(&handle.get()));
    store(handle, MPI_T_PVAR_HANDLE_NULL)
}

family! {
    [$name, $action, $for_level]
    [MPI_T_pvar_start, start, MPI_T_ERR_PVAR_NO_STARTSTOP]
    [MPI_T_pvar_stop, stop, MPI_T_ERR_PVAR_NO_STARTSTOP]
    [MPI_T_pvar_reset, reset, MPI_T_ERR_PVAR_NO_WRITE]
    =>
    pub fn $name(session: T_pvar_session, handle: T_pvar_handle) -> Result {
        if handle != MPI_T_PVAR_ALL_HANDLES {
            return with_reading(session, handle, Some($for_level), Reading::$action);
        }
        check_session(session)?;
        READINGS.with(|all| {
            let mut sums = all.values_mut().filter(|it| it.session == session && !it.is_level);
            sums.try_for_each(Reading::$action)
        })
    }
}

pub fn MPI_T_pvar_read(session: T_pvar_session, handle: T_pvar_handle, buf: BytesOut) -> Result {
    with_reading(session, handle, None, |it| buf.fill(it.value()?.to_le_bytes().into_iter()))
}

pub fn MPI_T_pvar_write(session: T_pvar_session, handle: T_pvar_handle, buf: BytesIn) -> Result {
    let write = |it: &mut Reading| it.write(i64::from_le_bytes(bytes_at(buf)?));
    with_reading(session, handle, Some(MPI_T_ERR_PVAR_NO_WRITE), write)
}

pub fn MPI_T_pvar_readreset(
    session: T_pvar_session,
    handle: T_pvar_handle,
    buf: BytesOut,
) -> Result {
    with_reading(session, handle, Some(MPI_T_ERR_PVAR_NO_WRITE), |it| {
        let value = it.take()?;
        buf.fill(value.to_le_bytes().into_iter())
    })
}

/// The indices of a category's control variables.
fn controls_in(cat_index: i32) -> Result<Vec<i32>> {
    let category = at(CATEGORIES, cat_index)?.what;
    let members = (0..).zip(CONTROL_VARIABLES).filter(|(_, it)| it.what.1 == category);
    Ok(members.map(|(index, _)| index).collect())
}

fn measures_in(cat_index: i32) -> Result<Vec<i32>> {
    let has_them = at(CATEGORIES, cat_index)?.what == Category::Messages;
    Ok((0..PERFORMANCE_VARIABLES.len() as i32).filter(|_| has_them).collect())
}

/// A category holds no other, and there are no events.
fn nothing_in(cat_index: i32) -> Result<Vec<i32>> {
    at(CATEGORIES, cat_index).map(|_| Vec::new())
}

pub fn MPI_T_category_get_info(
    cat_index: i32,
    name: TextOut,
    name_len: Nullable<i32>,
    desc: TextOut,
    desc_len: Nullable<i32>,
    num_cvars: Nullable<i32>,
    num_pvars: Nullable<i32>,
    num_categories: Nullable<i32>,
) -> Result {
    let category = at(CATEGORIES, cat_index)?;
    tell(num_cvars, controls_in(cat_index)?.len() as i32);
    tell(num_pvars, measures_in(cat_index)?.len() as i32);
    tell(num_categories, 0);
    tell_text(name, name_len, category.name)?;
    tell_text(desc, desc_len, category.description)
}

pub fn MPI_T_category_get_num_events(cat_index: i32, num_events: Out<i32>) -> Result {
    store(num_events, nothing_in(cat_index)?.len() as i32)
}

family! {
    [$name, $members]
    [MPI_T_category_get_cvars, controls_in]
    [MPI_T_category_get_pvars, measures_in]
    [MPI_T_category_get_events, nothing_in]
    [MPI_T_category_get_categories, nothing_in]
    =>
    pub fn $name(cat_index: i32, len: i32, indices: ArrayOut<i32>) -> Result {
        indices.fill($members(cat_index)?.into_iter().take(length(len)? as usize))
    }
}

/// The categories never change.
pub fn MPI_T_category_changed(update_number: Out<i32>) -> Result {
    store(update_number, 0)
}
