//! The type tags of `mpi.h`: which C type each datatype stands for, and which buffer it describes.

use crate::constants;
use crate::signature::Function;

/// `MPI_BYTE` and `MPI_PACKED` fit any buffer, and structures are not compared.
const TYPES: [(&str, &str); 25] = [
    ("MPI_CHAR", "char"),
    ("MPI_SIGNED_CHAR", "signed char"),
    ("MPI_UNSIGNED_CHAR", "unsigned char"),
    ("MPI_SHORT", "short"),
    ("MPI_UNSIGNED_SHORT", "unsigned short"),
    ("MPI_INT", "int"),
    ("MPI_UNSIGNED", "unsigned"),
    ("MPI_LONG", "long"),
    ("MPI_UNSIGNED_LONG", "unsigned long"),
    ("MPI_LONG_LONG", "long long"),
    ("MPI_UNSIGNED_LONG_LONG", "unsigned long long"),
    ("MPI_FLOAT", "float"),
    ("MPI_DOUBLE", "double"),
    ("MPI_LONG_DOUBLE", "long double"),
    ("MPI_INT8_T", "int8_t"),
    ("MPI_INT16_T", "int16_t"),
    ("MPI_INT32_T", "int32_t"),
    ("MPI_INT64_T", "int64_t"),
    ("MPI_UINT8_T", "uint8_t"),
    ("MPI_UINT16_T", "uint16_t"),
    ("MPI_UINT32_T", "uint32_t"),
    ("MPI_UINT64_T", "uint64_t"),
    ("MPI_AINT", "MPI_Aint"),
    ("MPI_COUNT", "MPI_Count"),
    ("MPI_OFFSET", "MPI_Offset"),
];

/// `source` is that of the constants. Clang knows a datatype by the number that its macro casts.
pub fn declarations(source: &str) -> String {
    let declaration = |(datatype, _, handle)| {
        let (_, name) = TYPES.iter().find(|it| it.0 == datatype)?;
        Some(format!("RMPI_TYPE_TAG({handle}, {name})\n"))
    };
    source.lines().filter_map(constants::parse).filter_map(declaration).collect()
}

/// A buffer's datatype is the next one among the parameters. Packed data has none.
pub fn attributes(function: &Function) -> String {
    let numbered = || (1..).zip(&function.parameters);
    let buffers = numbered().filter(|(_, it)| ["Input", "Address"].contains(&&*it.kind));
    let typed =
        buffers.filter(|(_, it)| !(function.name.starts_with("MPI_Unpack") && it.name == "inbuf"));
    let attribute = |buffer: usize| {
        let (datatype, next) =
            numbered().skip(buffer).find(|(_, it)| it.kind.contains("Datatype"))?;
        (next.kind == "Datatype").then(|| format!(" RMPI_HOLDS({buffer}, {datatype})"))
    };
    typed.filter_map(|(buffer, _)| attribute(buffer)).collect()
}
