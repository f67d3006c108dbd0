//! The predefined value-and-index datatypes of `MPI_MINLOC` and `MPI_MAXLOC`.

use rmpi_sys::abi::*;

/// Each pair type, with the types of its value and its index.
pub const PAIR_TYPES: [(Datatype, [Datatype; 2]); 9] = [
    (MPI_FLOAT_INT, [MPI_FLOAT, MPI_INT]),
    (MPI_DOUBLE_INT, [MPI_DOUBLE, MPI_INT]),
    (MPI_LONG_DOUBLE_INT, [MPI_LONG_DOUBLE, MPI_INT]),
    (MPI_SHORT_INT, [MPI_SHORT, MPI_INT]),
    (MPI_LONG_INT, [MPI_LONG, MPI_INT]),
    (MPI_2INT, [MPI_INT; 2]),
    (MPI_2INTEGER, [MPI_INTEGER; 2]),
    (MPI_2REAL, [MPI_REAL; 2]),
    (MPI_2DOUBLE_PRECISION, [MPI_DOUBLE_PRECISION; 2]),
];

pub fn members_of_pair(datatype: Datatype) -> Option<[Datatype; 2]> {
    PAIR_TYPES.iter().find(|(pair, _)| *pair == datatype).map(|(_, members)| *members)
}
