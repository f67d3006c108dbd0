//! A rank's datatypes, by handle.

use std::cell::OnceCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Datatype, Origin, named};
use crate::abi::{DATATYPE_NULL, combiner};
use crate::error::Result;
use crate::handles::{Kind, Table};
use crate::{DataModel, WorkingSet};

struct Entry {
    datatype: Rc<Datatype>,
    committed: bool,
}

pub struct Datatypes {
    pub model: DataModel,
    /// Made on first use, since a rank needs few of them.
    named: [OnceCell<Rc<Datatype>>; 256],
    derived: Table<Entry>,
    /// The F90 types, which count as predefined, by combiner and arguments.
    kinds: FxHashMap<(i32, Vec<i64>), u32>,
}

fn kind_key(datatype: &Datatype) -> Option<(i32, Vec<i64>)> {
    match &datatype.origin {
        Origin::Derived(contents)
            if (combiner::F90_REAL..=combiner::F90_INTEGER).contains(&contents.combiner) =>
        {
            Some((contents.combiner, contents.numbers.clone()))
        }
        _ => None,
    }
}

impl Datatypes {
    pub fn new(model: DataModel) -> Self {
        Self {
            model,
            named: [const { OnceCell::new() }; 256],
            derived: Table::new(Kind::Datatype),
            kinds: FxHashMap::default(),
        }
    }

    /// Adds the named types that the rank has used, of which most programs have two or three.
    pub fn add_to(&self, set: &mut WorkingSet) {
        for datatype in self.named.iter().filter_map(OnceCell::get).take(4) {
            set.add(datatype);
            set.add(&**datatype);
        }
    }

    #[inline]
    fn lookup(&self, handle: u32) -> Result<(&Rc<Datatype>, bool)> {
        let Some(cell) = self.named.get(handle.wrapping_sub(DATATYPE_NULL) as usize) else {
            return self.derived.get(handle).map(|entry| (&entry.datatype, entry.committed));
        };
        if let Some(datatype) = cell.get() {
            return Ok((datatype, true));
        }
        let named = named::find(handle, self.model).ok_or_else(|| Kind::Datatype.refuse(handle))?;
        Ok((cell.get_or_init(|| Rc::new(Datatype::named(named))), true))
    }

    /// A named type with no gaps. `None` for any other, and before the general path has first looked
    /// this one up.
    #[inline(always)]
    pub fn plain(&self, handle: u32) -> Option<&Rc<Datatype>> {
        let datatype = self.named.get(handle.wrapping_sub(DATATYPE_NULL) as usize)?.get()?;
        datatype.plain_element().map(|_| datatype)
    }

    pub fn get(&self, handle: u32) -> Result<&Rc<Datatype>> {
        Ok(self.lookup(handle)?.0)
    }

    pub fn is_committed(&self, handle: u32) -> bool {
        matches!(self.lookup(handle), Ok((_, true)))
    }

    /// A type that may describe data.
    #[inline]
    pub fn committed(&self, handle: u32) -> Result<&Rc<Datatype>> {
        let (datatype, committed) = self.lookup(handle)?;
        ensure!(committed, Type, "the datatype is not committed; call MPI_Type_commit first");
        Ok(datatype)
    }

    /// A handle for the type: a predefined type's own, else a new one.
    pub fn insert(&mut self, datatype: Rc<Datatype>, committed: bool) -> Result<u32> {
        if let Origin::Named(named) = datatype.origin {
            return Ok(named.handle);
        }
        let Some(key) = kind_key(&datatype) else {
            return self.derived.insert(Entry { datatype, committed });
        };
        if let Some(&handle) = self.kinds.get(&key) {
            return Ok(handle);
        }
        let handle = self.derived.insert(Entry { datatype, committed: true })?;
        self.kinds.insert(key, handle);
        Ok(handle)
    }

    pub fn take_latest(&mut self) -> Option<u32> {
        self.derived.take_latest()
    }

    /// The handles that the program is to free.
    pub fn freeable(&self) -> impl Iterator<Item = u32> {
        let derived = self.derived.iter().filter(|(_, entry)| kind_key(&entry.datatype).is_none());
        derived.map(|(handle, _)| handle)
    }

    pub fn commit(&mut self, handle: u32) -> Result<()> {
        if !self.lookup(handle)?.1 {
            self.derived.get_mut(handle)?.committed = true;
        }
        Ok(())
    }

    pub fn free(&mut self, handle: u32) -> Result<()> {
        let datatype = self.get(handle)?;
        let derived = matches!(datatype.origin, Origin::Derived(_)) && kind_key(datatype).is_none();
        ensure!(derived, Type, "a predefined datatype cannot be freed");
        self.derived.remove(handle).map(drop)
    }
}
