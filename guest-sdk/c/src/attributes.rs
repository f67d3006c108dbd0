//! Caching of attributes on communicators, datatypes and windows (MPI-5 section 7.7).

use alloc::vec::Vec;
use core::cell::Cell;

use rmpi_sys::abi::*;
use rmpi_sys::{address, environment};

use crate::arguments::Out;
use crate::attribute_value::Value;
use crate::callbacks::KeyvalCallbacks;
use crate::error::{Result, error};
use crate::error_codes;
use crate::global::Global;
use crate::objects::{Kind, Object};
use crate::table::Table;

#[derive(Clone, Copy)]
struct Keyval {
    kind: Kind,
    callbacks: KeyvalCallbacks,
    /// A freed keyval lasts as long as attributes use it.
    freed: bool,
    references: u32,
}

static KEYVALS: Table<Keyval> = Table::empty();

pub fn create_keyval(kind: Kind, callbacks: KeyvalCallbacks, keyval: Out<i32>) -> Result {
    let entry = Keyval { kind, callbacks, freed: false, references: 0 };
    keyval.set(KEYVALS.add(entry) as i32);
    Ok(())
}

pub fn free_keyval(kind: Kind, keyval: Out<i32>) -> Result {
    find(kind, keyval.get())?;
    update(keyval.replace(MPI_KEYVAL_INVALID), |entry| entry.freed = true);
    Ok(())
}

fn find(kind: Kind, keyval: i32) -> Result<Keyval> {
    let entry = KEYVALS
        .with(|keyvals| keyvals.get(&(keyval as u32)).copied())
        .filter(|entry| entry.kind == kind);
    let noun = kind.noun();
    entry.ok_or_else(|| {
        error!(MPI_ERR_KEYVAL, "{keyval} is not a keyval that the program made for a {noun}")
    })
}

fn update(keyval: i32, change: impl FnOnce(&mut Keyval)) {
    KEYVALS.with(|keyvals| {
        let Some(entry) = keyvals.get_mut(&(keyval as u32)) else { return };
        change(entry);
        if entry.freed && entry.references == 0 {
            keyvals.remove(&(keyval as u32));
        }
    });
}

fn value_of(object: Object, keyval: i32) -> Option<Value> {
    object.read(|metadata| metadata.attributes.get(&keyval).cloned())
}

/// Sets or removes an attribute, with no callback.
fn store(object: Object, keyval: i32, value: Option<Value>) {
    let (before, after) = object.edit(|metadata| {
        let attributes = &mut metadata.attributes;
        let counts = (u32::from(attributes.remove(&keyval)), u32::from(value.is_some()));
        value.into_iter().for_each(|value| attributes.insert(keyval, value));
        counts
    });
    update(keyval, |entry| entry.references = entry.references + after - before);
}

/// Runs the old value's delete callback, and if that succeeds stores the new value.
fn replace(object: Object, keyval: i32, value: Option<Value>) -> Result {
    let entry = find(object.kind, keyval)?;
    if let Some(old) = value_of(object, keyval) {
        entry.callbacks.delete(object.handle, keyval, &old)?;
    }
    store(object, keyval, value);
    Ok(())
}

pub fn set(object: Object, keyval: i32, value: Value) -> Result {
    replace(object, keyval, Some(value))
}

pub fn delete(object: Object, keyval: i32) -> Result {
    replace(object, keyval, None)
}

/// The value of an attribute that the program may have set.
pub fn get(object: Object, keyval: i32) -> Result<Option<Value>> {
    find(object.kind, keyval).map(|_| value_of(object, keyval))
}

/// Deletes the attributes, newest first, including any that the delete callbacks add meanwhile.
pub fn delete_all(object: Object) -> Result {
    while let Some(last) = object.read(|metadata| Some(*metadata.attributes.iter().next_back()?.0))
    {
        delete(object, last)?;
    }
    Ok(())
}

/// Runs the copy callbacks for a duplicate. If one fails, the duplicate is left with no attributes.
pub fn copy_all(from: Object, to: Object) -> Result {
    let keyvals = from.read(|metadata| Some(metadata.attributes.iter().map(|it| *it.0).collect()));
    let keyvals: Vec<i32> = keyvals.unwrap_or_default();
    let copied = keyvals.iter().try_for_each(|&keyval| {
        // An earlier callback may have deleted or changed it.
        let Some(value) = value_of(from, keyval) else { return Ok(()) };
        let entry = find(from.kind, keyval)?;
        store(to, keyval, entry.callbacks.copy(from.handle, keyval, &value)?);
        Ok(())
    });
    if copied.is_err() {
        for keyval in keyvals.into_iter().rev() {
            // The copy's error is the one to report.
            _ = delete(to, keyval);
            store(to, keyval, None);
        }
    }
    copied
}

/// The value of a predefined attribute, which for most is the address of an integer.
pub fn predefined(Object { kind, handle }: Object, keyval: i32) -> Option<Address> {
    const COUNT: usize = (MPI_UNIVERSE_SIZE - MPI_TAG_UB + 1) as usize;
    static VALUES: Global<[Cell<i32>; COUNT]> = Global::new([const { Cell::new(0) }; COUNT]);

    let value = match (kind, keyval) {
        (Kind::Comm, MPI_TAG_UB) => environment::locate().tag_limit,
        (Kind::Comm, MPI_IO) => MPI_ANY_SOURCE,
        (Kind::Comm, MPI_HOST) => MPI_PROC_NULL,
        // Each node has a clock of its own.
        (Kind::Comm, MPI_WTIME_IS_GLOBAL) => 0,
        (Kind::Comm, MPI_APPNUM) => environment::locate().program,
        (Kind::Comm, MPI_LASTUSEDCODE) => error_codes::last_used(),
        (Kind::Comm, MPI_UNIVERSE_SIZE) => environment::locate().size,
        (Kind::Win, _) => return crate::window::attribute(handle, keyval),
        _ => return None,
    };
    VALUES.with(|values| {
        let cell = &values[(keyval - MPI_TAG_UB) as usize];
        cell.set(value);
        Some(address(cell.as_ptr()))
    })
}
