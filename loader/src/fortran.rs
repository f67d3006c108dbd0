//! The names that a Fortran program's symbols have in its source.

/// The ends of the specific names of one MPI procedure (MPI-5 section 19.1.5).
const SPECIFIC: [&str; 4] = ["_f08ts", "_f08", "_fts", "_cptr"];

/// For `mpi_comm_rank_f08_` and its like, the standard's spelling: `MPI_Comm_rank`.
pub fn mpi_name(symbol: &str) -> Option<String> {
    let (prefix, name) = symbol
        .strip_suffix('_')?
        .split_once('_')
        .filter(|(start, _)| ["mpi", "pmpi", "mpix", "pmpix"].contains(start))?;
    let name = SPECIFIC.iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name);
    let (first, rest) = name.split_at_checked(1)?;
    Some(format!("{}_{}{rest}", prefix.to_uppercase(), first.to_uppercase()))
}

/// The name of a procedure that is defined in this file, if that is Fortran.
///
/// An external one's symbol ends with `_`. Any other's starts with `_Q`, and has each enclosing unit's
/// name and then its own, in lower case and each after a capital letter: `_QMgridPexchange`. That of a
/// parallel region adds something after a dot.
pub fn procedure_name<'a>(symbol: &'a str, file: &str) -> Option<&'a str> {
    let ending = file.rsplit_once('.')?.1;
    ending.starts_with(['f', 'F']).then(|| {
        let symbol = symbol.split('.').next().unwrap_or(symbol);
        match symbol.strip_prefix("_Q") {
            Some(path) => {
                path.rsplit(|letter: char| letter.is_ascii_uppercase()).next().unwrap_or(path)
            }
            None => symbol.strip_suffix('_').unwrap_or(symbol),
        }
    })
}
