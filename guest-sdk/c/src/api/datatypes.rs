//! Committing, freeing, querying and decoding datatypes (MPI-5 section 5.1).

use alloc::vec;
use core::ops::Range;

use rmpi_sys::address;
use rmpi_sys::datatypes::{self, Outline};

use super::prelude::*;
use crate::attributes;
use crate::pair_types::PAIR_TYPES;

pub fn MPI_Type_commit(datatype: Out<Datatype>) -> Result {
    Ok(datatypes::commit(datatype.get())?)
}

pub fn MPI_Type_free(datatype: Out<Datatype>) -> Result {
    let object = Object::new(Kind::Datatype, datatype.get())?;
    ensure!(!object.is_predefined(), MPI_ERR_TYPE, "a predefined datatype cannot be freed");
    attributes::delete_all(object)?;
    datatypes::free(object.handle)?;
    object.forget();
    store(datatype, MPI_DATATYPE_NULL)
}

pub fn MPI_Type_size<C: Width>(datatype: Datatype, size: Out<C>) -> Result {
    store(size, C::or_undefined(datatypes::describe(datatype)?.size))
}

pub fn MPI_Type_size_x(datatype: Datatype, size: Out<Count>) -> Result {
    MPI_Type_size(datatype, size)
}

family! {
    [$name, $name_x, $lower_bound, $extent]
    [MPI_Type_get_extent, MPI_Type_get_extent_x, lower_bound, extent]
    [MPI_Type_get_true_extent, MPI_Type_get_true_extent_x, true_lower_bound, true_extent]
    =>
    pub fn $name<C: Width>(datatype: Datatype, lb: Out<Bytes>, extent: Out<Bytes>) -> Result {
        let outline = datatypes::describe(datatype)?;
        lb.set(outline.$lower_bound);
        store(extent, outline.$extent)
    }

    pub fn $name_x(datatype: Datatype, lb: Out<Count>, extent: Out<Count>) -> Result {
        $name::<Count>(datatype, lb, extent)
    }
}

/// The host keeps a constructor's integer arguments in one list. This gives the range of those that
/// are not `int`s: large counts if a `_c` constructor took them, and addresses otherwise.
fn wide_numbers(outline: &Outline) -> Range<usize> {
    let all = outline.numbers as usize;
    match (outline.combiner, outline.large) {
        (MPI_COMBINER_SUBARRAY, true) => 1..all - 1,
        (MPI_COMBINER_DARRAY, true) => 3..3 + (all - 4) / 4,
        (MPI_COMBINER_RESIZED, _) | (_, true) => 0..all,
        (MPI_COMBINER_HVECTOR | MPI_COMBINER_HINDEXED_BLOCK, _) => 2..all,
        (MPI_COMBINER_HINDEXED | MPI_COMBINER_STRUCT, _) => all.div_ceil(2)..all,
        _ => 0..0,
    }
}

/// How many integers, addresses, large counts and datatypes the constructor took.
fn envelope(outline: &Outline) -> [i64; 4] {
    let wide = wide_numbers(outline).len() as i64;
    let (addresses, large_counts) = if outline.large { (0, wide) } else { (wide, 0) };
    [i64::from(outline.numbers) - wide, addresses, large_counts, outline.parts.into()]
}

/// For the decoding functions without `_c`, which must refuse a datatype with large counts.
fn describe_small(datatype: Datatype) -> Result<Outline> {
    let outline = datatypes::describe(datatype)?;
    ensure!(
        !outline.large,
        MPI_ERR_TYPE,
        "a _c constructor made the datatype, so use this function's _c form"
    );
    Ok(outline)
}

pub fn MPI_Type_get_envelope(
    datatype: Datatype,
    num_integers: Out<i32>,
    num_addresses: Out<i32>,
    num_datatypes: Out<i32>,
    combiner: Out<i32>,
) -> Result {
    let outline = describe_small(datatype)?;
    let outputs = [num_integers, num_addresses, &CCell::new(0), num_datatypes];
    outputs.iter().zip(envelope(&outline)).for_each(|(output, count)| output.set(count as i32));
    store(combiner, outline.combiner)
}

pub fn MPI_Type_get_envelope_c(
    datatype: Datatype,
    num_integers: Out<Count>,
    num_addresses: Out<Count>,
    num_large_counts: Out<Count>,
    num_datatypes: Out<Count>,
    combiner: Out<i32>,
) -> Result {
    let outline = datatypes::describe(datatype)?;
    let outputs = [num_integers, num_addresses, num_large_counts, num_datatypes];
    outputs.iter().zip(envelope(&outline)).for_each(|(output, count)| output.set(count));
    store(combiner, outline.combiner)
}

pub fn MPI_Type_get_contents(
    datatype: Datatype,
    max_integers: i32,
    max_addresses: i32,
    max_datatypes: i32,
    integers: ArrayOut<i32>,
    addresses: ArrayOut<Aint>,
    datatypes: ArrayOut<Datatype>,
) -> Result {
    describe_small(datatype)?;
    let [max_integers, max_addresses, max_datatypes] =
        [max_integers, max_addresses, max_datatypes].map(i64::from);
    MPI_Type_get_contents_c(
        datatype,
        max_integers,
        max_addresses,
        0,
        max_datatypes,
        integers,
        addresses,
        Array::NULL,
        datatypes,
    )
}

pub fn MPI_Type_get_contents_c(
    datatype: Datatype,
    max_integers: Count,
    max_addresses: Count,
    max_large_counts: Count,
    max_datatypes: Count,
    integers: ArrayOut<i32>,
    addresses: ArrayOut<Aint>,
    large_counts: ArrayOut<Count>,
    datatypes: ArrayOut<Datatype>,
) -> Result {
    let outline = datatypes::describe(datatype)?;
    for (max, needed) in [max_integers, max_addresses, max_large_counts, max_datatypes]
        .into_iter()
        .zip(envelope(&outline))
    {
        ensure!(
            max >= needed,
            MPI_ERR_ARG,
            "an array has room for {max} of the datatype's {needed} arguments"
        );
    }
    let mut parts = vec![MPI_DATATYPE_NULL; datatypes.cells(outline.parts)?.len()];
    let mut numbers = vec![0i64; outline.numbers as usize];
    datatypes::contents(datatype, address(numbers.as_mut_ptr()), address(parts.as_mut_ptr()))?;
    datatypes.fill(parts.into_iter())?;
    let wide = numbers.drain(wide_numbers(&outline));
    if outline.large { large_counts } else { addresses }.fill(wide)?;
    integers.fill(numbers.into_iter().map(|number| number as i32))
}

pub fn MPI_Type_match_size(typeclass: i32, size: i32, datatype: Out<Datatype>) -> Result {
    let candidates: &[Datatype] = match typeclass {
        MPI_TYPECLASS_INTEGER => {
            &[MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8, MPI_INTEGER16]
        }
        MPI_TYPECLASS_REAL => &[MPI_REAL2, MPI_REAL4, MPI_REAL8, MPI_REAL16],
        MPI_TYPECLASS_COMPLEX => &[MPI_COMPLEX4, MPI_COMPLEX8, MPI_COMPLEX16, MPI_COMPLEX32],
        _ => &[],
    };
    let fits = |&&candidate: &&Datatype| {
        datatypes::describe(candidate).is_ok_and(|outline| outline.size == size.into())
    };
    let missing = || error!(MPI_ERR_ARG, "type class {typeclass} has no type of {size} bytes");
    store(datatype, *candidates.iter().find(fits).ok_or_else(missing)?)
}

pub fn MPI_Type_get_value_index(
    value_type: Datatype,
    index_type: Datatype,
    pair_type: Out<Datatype>,
) -> Result {
    datatypes::describe(value_type)?;
    datatypes::describe(index_type)?;
    let pair = PAIR_TYPES.iter().find(|(_, members)| *members == [value_type, index_type]);
    store(pair_type, pair.map_or(MPI_DATATYPE_NULL, |(pair, _)| *pair))
}

pub fn MPI_Get_address(location: OpaqueInput, address: Out<Aint>) -> Result {
    store(address, location as Aint)
}

pub fn MPI_Aint_add(base: Aint, disp: Aint) -> Aint {
    base.wrapping_add(disp)
}

pub fn MPI_Aint_diff(addr1: Aint, addr2: Aint) -> Aint {
    addr1.wrapping_sub(addr2)
}
