//! Error classes, codes and strings, with those that the program adds (MPI-5 sections 9.4 and 9.5).

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use rmpi_sys::abi::*;
use rmpi_sys::environment;

use crate::error::{Result, ensure, error};
use crate::global::Global;

struct Added {
    /// For an added class, the class itself.
    class: i32,
    text: Option<Vec<u8>>,
}

static ADDED: Global<BTreeMap<i32, Added>> = Global::new(BTreeMap::new());

/// The classes among them, each with how many of them are of that class, itself included.
static CLASSES: Global<BTreeMap<i32, u32>> = Global::new(BTreeMap::new());

/// The call and the cause of the latest error of each predefined class. Unlike MPICH's, an error
/// code here is just its class, so `MPI_Error_string` takes the details from this table.
static LATEST: Global<BTreeMap<i32, String>> = Global::new(BTreeMap::new());

pub fn remember(code: i32, explanation: String) {
    if is_predefined(code) {
        LATEST.with(|latest| latest.insert(code, explanation));
    }
}

fn edit<R>(code: i32, work: impl FnOnce(&mut Added) -> R) -> Result<R> {
    let result = ADDED.with(|added| added.get_mut(&code).map(work));
    result.ok_or_else(|| error!(MPI_ERR_ARG, "{code} is not an error code that the program added"))
}

/// The texts of `MPI_T`'s return codes, from `MPI_T_ERR_CANNOT_INIT` on.
const OF_TOOLS: [&str; 18] = [
    "the tool interface cannot be initialized",
    "the variable or event is not accessible",
    "the tool interface is not initialized",
    "the tool interface does not support this",
    "the tool interface is out of memory",
    "invalid argument to the tool interface",
    "invalid index",
    "invalid item of an enumeration",
    "invalid performance session",
    "invalid handle",
    "invalid name",
    "no more handles",
    "no more performance sessions",
    "the control variable cannot be set now",
    "the control variable can never be set",
    "the performance variable cannot be written or reset",
    "the performance variable cannot be started or stopped",
    "the performance variable cannot be read and reset atomically",
];

fn is_predefined(code: i32) -> bool {
    matches!(
        code,
        MPI_SUCCESS..=MPIX_ERR_REVOKED
            | MPI_T_ERR_CANNOT_INIT..=MPI_T_ERR_PVAR_NO_ATOMIC
            | MPI_ERR_LASTCODE
    )
}

/// The value of `MPI_LASTUSEDCODE`: the largest error class.
pub fn last_used() -> i32 {
    CLASSES.with(|classes| classes.last_key_value().map_or(MPI_ERR_LASTCODE, |(class, _)| *class))
}

pub fn class(code: i32) -> Result<i32> {
    if is_predefined(code) { Ok(code) } else { edit(code, |added| added.class) }
}

pub fn text(code: i32) -> Result<Vec<u8>> {
    match code {
        MPI_ERR_LASTCODE => Ok(b"the last predefined error code".into()),
        MPI_T_ERR_CANNOT_INIT..=MPI_T_ERR_PVAR_NO_ATOMIC => {
            Ok(OF_TOOLS[(code - MPI_T_ERR_CANNOT_INIT) as usize].into())
        }
        _ if is_predefined(code) => {
            let class =
                rmpi_sys::text(|into, capacity| environment::error_text(code, into, capacity))?;
            let latest = LATEST.with(|latest| latest.get(&code).cloned());
            Ok(latest.map_or(class.clone(), |it| format!("{class}; most recently in {it}")).into())
        }
        _ => edit(code, |added| added.text.clone().unwrap_or_default()),
    }
}

/// Adds a code to a class, or with `None` a new class.
pub fn add(to: Option<i32>) -> Result<i32> {
    if let Some(to) = to {
        ensure!(to != MPI_SUCCESS && class(to)? == to, MPI_ERR_ARG, "{to} is not an error class");
    }
    ADDED.with(|added| {
        let code = added.last_key_value().map_or(MPI_ERR_LASTCODE, |(code, _)| *code) + 1;
        let class = to.unwrap_or(code);
        added.insert(code, Added { class, text: None });
        if !is_predefined(class) {
            CLASSES.with(|classes| *classes.entry(class).or_default() += 1);
        }
        Ok(code)
    })
}

pub fn remove(code: i32, is_class: bool) -> Result {
    let (class, has_text) = edit(code, |added| (added.class, added.text.is_some()))?;
    let other = if is_class { "code" } else { "class" };
    ensure!((class == code) == is_class, MPI_ERR_ARG, "{code} is an error {other}");
    ensure!(!has_text, MPI_ERR_ARG, "error {code} still has its string");
    CLASSES.with(|classes| {
        if is_class {
            ensure!(classes[&class] == 1, MPI_ERR_ARG, "error class {code} still has codes");
            classes.remove(&class);
        } else if let Some(members) = classes.get_mut(&class) {
            *members -= 1;
        }
        ADDED.with(|added| added.remove(&code));
        Ok(())
    })
}

pub fn set_text(code: i32, text: &[u8]) -> Result {
    edit(code, |added| added.text = Some(text.into()))
}

pub fn remove_text(code: i32) -> Result {
    let removed = edit(code, |added| added.text.take())?;
    ensure!(removed.is_some(), MPI_ERR_ARG, "error {code} has no string");
    Ok(())
}
