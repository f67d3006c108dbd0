//! Datatype constructors (MPI-5 section 5.1).

use rmpi_sys::datatypes;

use super::prelude::*;
use crate::attributes;

/// A constructor's integer arguments, in the order of its parameters.
#[derive(Default)]
struct Numbers(Vec<i64>);

impl Numbers {
    fn of<N: Width>(numbers: &[N]) -> Self {
        Self(numbers.iter().map(|&number| number.into()).collect())
    }

    fn and(mut self, number: impl Width) -> Self {
        self.0.push(number.into());
        self
    }

    fn array<N: Width>(mut self, array: Array<N>, count: impl Width) -> Result<Self> {
        let items = array.items(length(count)?)?;
        let count = items.len();
        ensure!(self.0.try_reserve(count).is_ok(), MPI_ERR_NO_MEM, "no memory for {count} blocks");
        self.0.extend(items.iter().map(|&item| item.into()));
        Ok(self)
    }

    fn create<C: Width>(self, combiner: i32, parts: &[Datatype], newtype: Out<Datatype>) -> Result {
        store(newtype, datatypes::create(combiner, &self.0, parts, C::LARGE)?)
    }
}

fn check_dimensions(ndims: i32) -> Result {
    ensure!(ndims > 0, MPI_ERR_ARG, "the array has {ndims} dimensions");
    Ok(())
}

pub fn MPI_Type_contiguous<C: Width>(
    count: C,
    oldtype: Datatype,
    newtype: Out<Datatype>,
) -> Result {
    Numbers::of(&[count]).create::<C>(MPI_COMBINER_CONTIGUOUS, &[oldtype], newtype)
}

pub fn MPI_Type_vector<C: Width>(
    count: C,
    blocklength: C,
    stride: C,
    oldtype: Datatype,
    newtype: Out<Datatype>,
) -> Result {
    Numbers::of(&[count, blocklength, stride]).create::<C>(MPI_COMBINER_VECTOR, &[oldtype], newtype)
}

pub fn MPI_Type_create_hvector<C: Width>(
    count: C,
    blocklength: C,
    stride: Bytes,
    oldtype: Datatype,
    newtype: Out<Datatype>,
) -> Result {
    let numbers = Numbers::of(&[count, blocklength]).and(stride);
    numbers.create::<C>(MPI_COMBINER_HVECTOR, &[oldtype], newtype)
}

family! {
    [$Displ, $indexed, $INDEXED, $indexed_block, $INDEXED_BLOCK]
    [C, MPI_Type_indexed, MPI_COMBINER_INDEXED,
        MPI_Type_create_indexed_block, MPI_COMBINER_INDEXED_BLOCK]
    [Bytes, MPI_Type_create_hindexed, MPI_COMBINER_HINDEXED,
        MPI_Type_create_hindexed_block, MPI_COMBINER_HINDEXED_BLOCK]
    =>
    pub fn $indexed<C: Width>(
        count: C, blocklengths: Array<C>, displacements: Array<$Displ>,
        oldtype: Datatype, newtype: Out<Datatype>,
    ) -> Result {
        let numbers = Numbers::of(&[count]).array(blocklengths, count)?;
        numbers.array(displacements, count)?.create::<C>($INDEXED, &[oldtype], newtype)
    }

    pub fn $indexed_block<C: Width>(
        count: C, blocklength: C, displacements: Array<$Displ>,
        oldtype: Datatype, newtype: Out<Datatype>,
    ) -> Result {
        let numbers = Numbers::of(&[count, blocklength]).array(displacements, count)?;
        numbers.create::<C>($INDEXED_BLOCK, &[oldtype], newtype)
    }
}

pub fn MPI_Type_create_struct<C: Width>(
    count: C,
    blocklengths: Array<C>,
    displacements: Array<Bytes>,
    types: Array<Datatype>,
    newtype: Out<Datatype>,
) -> Result {
    let numbers = Numbers::of(&[count]).array(blocklengths, count)?.array(displacements, count)?;
    numbers.create::<C>(MPI_COMBINER_STRUCT, &types.handles(count)?, newtype)
}

pub fn MPI_Type_create_subarray<C: Width>(
    ndims: i32,
    sizes: Array<C>,
    subsizes: Array<C>,
    starts: Array<C>,
    order: i32,
    oldtype: Datatype,
    newtype: Out<Datatype>,
) -> Result {
    check_dimensions(ndims)?;
    let numbers =
        Numbers::of(&[ndims]).array(sizes, ndims)?.array(subsizes, ndims)?.array(starts, ndims)?;
    numbers.and(order).create::<C>(MPI_COMBINER_SUBARRAY, &[oldtype], newtype)
}

pub fn MPI_Type_create_darray<C: Width>(
    size: i32,
    rank: i32,
    ndims: i32,
    gsizes: Array<C>,
    distribs: Array<i32>,
    dargs: Array<i32>,
    psizes: Array<i32>,
    order: i32,
    oldtype: Datatype,
    newtype: Out<Datatype>,
) -> Result {
    check_dimensions(ndims)?;
    let numbers = Numbers::of(&[size, rank, ndims]).array(gsizes, ndims)?.array(distribs, ndims)?;
    let numbers = numbers.array(dargs, ndims)?.array(psizes, ndims)?;
    numbers.and(order).create::<C>(MPI_COMBINER_DARRAY, &[oldtype], newtype)
}

pub fn MPI_Type_create_resized<C: Width>(
    oldtype: Datatype,
    lb: Bytes,
    extent: Bytes,
    newtype: Out<Datatype>,
) -> Result {
    Numbers::of(&[lb, extent]).create::<C>(MPI_COMBINER_RESIZED, &[oldtype], newtype)
}

pub fn MPI_Type_create_f90_integer(r: i32, newtype: Out<Datatype>) -> Result {
    Numbers::of(&[r]).create::<i32>(MPI_COMBINER_F90_INTEGER, &[], newtype)
}

pub fn MPI_Type_create_f90_real(p: i32, r: i32, newtype: Out<Datatype>) -> Result {
    Numbers::of(&[p, r]).create::<i32>(MPI_COMBINER_F90_REAL, &[], newtype)
}

pub fn MPI_Type_create_f90_complex(p: i32, r: i32, newtype: Out<Datatype>) -> Result {
    Numbers::of(&[p, r]).create::<i32>(MPI_COMBINER_F90_COMPLEX, &[], newtype)
}

pub fn MPI_Type_dup(oldtype: Datatype, newtype: Out<Datatype>) -> Result {
    Numbers::default().create::<i32>(MPI_COMBINER_DUP, &[oldtype], newtype)?;
    let [old, new] = [oldtype, newtype.get()].map(|handle| Object { kind: Kind::Datatype, handle });
    attributes::copy_all(old, new).or_else(|error| {
        super::datatypes::MPI_Type_free(newtype)?;
        Err(error)
    })
}
