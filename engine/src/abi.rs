//! Values that the MPI-5 standard ABI fixes. Those of datatypes, ops and error classes are defined in
//! their own modules.

use crate::guest::Address;

pub const COMM_NULL: u32 = 0x100;
pub const COMM_WORLD: u32 = 0x101;
pub const COMM_SELF: u32 = 0x102;
pub const GROUP_NULL: u32 = 0x108;
pub const GROUP_EMPTY: u32 = 0x109;
pub const WIN_NULL: u32 = 0x110;
pub const MESSAGE_NULL: u32 = 0x128;
pub const MESSAGE_NO_PROC: u32 = 0x129;
pub const REQUEST_NULL: u32 = 0x180;
pub const OP_NULL: u32 = 0x20;
pub const DATATYPE_NULL: u32 = 0x200;

pub const IN_PLACE: Address = Address::from_bits(1);
pub const BUFFER_AUTOMATIC: Address = Address::from_bits(2);

pub const ANY_SOURCE: i32 = -1;
pub const ANY_TAG: i32 = -2;
pub const PROC_NULL: i32 = -3;
pub const ROOT: i32 = -4;
pub const UNDEFINED: i32 = -32766;

pub const MODE_NOCHECK: i32 = 1 << 10;
pub const MODE_NOPRECEDE: i32 = 1 << 11;
pub const MODE_NOPUT: i32 = 1 << 12;
pub const MODE_NOSTORE: i32 = 1 << 13;
pub const MODE_NOSUCCEED: i32 = 1 << 14;

pub const ORDER_C: i64 = 12;
pub const ORDER_FORTRAN: i64 = 15;
pub const DISTRIBUTE_NONE: i64 = 16;
pub const DISTRIBUTE_BLOCK: i64 = 17;
pub const DISTRIBUTE_CYCLIC: i64 = 18;
pub const DISTRIBUTE_DFLT_DARG: i64 = 19;

pub const IDENT: i32 = 201;
pub const CONGRUENT: i32 = 202;
pub const SIMILAR: i32 = 203;
pub const UNEQUAL: i32 = 204;

pub const CART: i32 = 211;
pub const GRAPH: i32 = 212;
pub const DIST_GRAPH: i32 = 213;

/// The `MPI_COMBINER_*` values.
pub mod combiner {
    pub const NAMED: i32 = 101;
    pub const DUP: i32 = 102;
    pub const CONTIGUOUS: i32 = 103;
    pub const VECTOR: i32 = 104;
    pub const HVECTOR: i32 = 105;
    pub const INDEXED: i32 = 106;
    pub const HINDEXED: i32 = 107;
    pub const INDEXED_BLOCK: i32 = 108;
    pub const HINDEXED_BLOCK: i32 = 109;
    pub const STRUCT: i32 = 110;
    pub const SUBARRAY: i32 = 111;
    pub const DARRAY: i32 = 112;
    pub const F90_REAL: i32 = 113;
    pub const F90_COMPLEX: i32 = 114;
    pub const F90_INTEGER: i32 = 115;
    pub const RESIZED: i32 = 116;
}
