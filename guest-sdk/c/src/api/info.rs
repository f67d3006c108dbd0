//! Info objects (MPI-5 chapter 10), and the hints on other objects.

use super::prelude::*;
use crate::info::{self, Pairs};

fn checked(key: Text<'_>) -> Result<&[u8]> {
    let key = key.within(MPI_MAX_INFO_KEY, MPI_ERR_INFO_KEY)?;
    ensure!(!key.is_empty(), MPI_ERR_INFO_KEY, "the key is empty");
    Ok(key)
}

/// Sets `flag`, and calls `found` if the key has a value.
fn look_up(info: Info, key: Text, flag: Out<i32>, found: impl FnOnce(&[u8]) -> Result) -> Result {
    info::read(info, |pairs| {
        let value = pairs.get(checked(key)?);
        flag.set(value.is_some().into());
        value.map_or(Ok(()), found)
    })
}

// `MPI_File_set_info` is collective, and is with the other calls on files.
family! {
    [$name, $Kind, $handle]
    [MPI_Comm_set_info, Comm, comm]
    [MPI_Win_set_info, Win, win]
    =>
    pub fn $name($handle: $Kind, info: Info) -> Result {
        Object::new(Kind::$Kind, $handle)?.set_hints(info)
    }
}

family! {
    [$name, $Kind, $handle]
    [MPI_Comm_get_info, Comm, comm]
    [MPI_File_get_info, File, fh]
    [MPI_Session_get_info, Session, session]
    [MPI_Win_get_info, Win, win]
    =>
    pub fn $name($handle: $Kind, info_used: Out<Info>) -> Result {
        store(info_used, Object::new(Kind::$Kind, $handle)?.hints())
    }
}

pub fn MPI_Info_create(info: Out<Info>) -> Result {
    store(info, info::create(Pairs::default()))
}

pub fn MPI_Info_create_env(_argc: i32, _argv: Argv, info: Out<Info>) -> Result {
    MPI_Info_dup(MPI_INFO_ENV, info)
}

pub fn MPI_Info_dup(info: Info, newinfo: Out<Info>) -> Result {
    store(newinfo, info::create(info::read(info, |pairs| Ok(pairs.clone()))?))
}

pub fn MPI_Info_free(info: Out<Info>) -> Result {
    info::free(info.get())?;
    store(info, MPI_INFO_NULL)
}

pub fn MPI_Info_set(info: Info, key: Text, value: Text) -> Result {
    info::edit(info, |pairs| {
        // Unlike the other limits, `MPI_MAX_INFO_VAL` does not count the terminator.
        pairs.set(checked(key)?, value.within(MPI_MAX_INFO_VAL + 1, MPI_ERR_INFO_VALUE)?);
        Ok(())
    })
}

pub fn MPI_Info_delete(info: Info, key: Text) -> Result {
    info::edit(info, |pairs| {
        let key = checked(key)?;
        ensure!(
            pairs.remove(key),
            MPI_ERR_INFO_NOKEY,
            "there is no key \"{}\"",
            key.escape_ascii()
        );
        Ok(())
    })
}

pub fn MPI_Info_get_string(
    info: Info,
    key: Text,
    buflen: Out<i32>,
    value: TextOut,
    flag: Out<i32>,
) -> Result {
    look_up(info, key, flag, |text| value.write_with_length(text, buflen))
}

pub fn MPI_Info_get(
    info: Info,
    key: Text,
    valuelen: i32,
    value: TextOut,
    flag: Out<i32>,
) -> Result {
    ensure!(valuelen >= 0, MPI_ERR_ARG, "valuelen is {valuelen}");
    look_up(info, key, flag, |text| value.write(text, valuelen.saturating_add(1)).map(drop))
}

pub fn MPI_Info_get_valuelen(info: Info, key: Text, valuelen: Out<i32>, flag: Out<i32>) -> Result {
    look_up(info, key, flag, |text| store(valuelen, text.len() as i32))
}

pub fn MPI_Info_get_nkeys(info: Info, nkeys: Out<i32>) -> Result {
    info::read(info, |pairs| store(nkeys, pairs.iter().len() as i32))
}

pub fn MPI_Info_get_nthkey(info: Info, n: i32, key: TextOut) -> Result {
    info::read(info, |pairs| {
        let name = pairs
            .key_at(n as usize)
            .ok_or_else(|| error!(MPI_ERR_ARG, "there is no key number {n}"))?;
        key.write(name, MPI_MAX_INFO_KEY).map(drop)
    })
}
