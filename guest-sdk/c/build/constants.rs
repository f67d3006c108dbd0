//! Turns the constants of `rmpi_sys::abi` into the `#define`s of `mpi.h`.

/// The name, type and value of a line that defines a constant.
pub fn parse(line: &str) -> Option<(&str, &str, &str)> {
    let (name, rest) = line.strip_prefix("pub const ")?.strip_suffix(';')?.split_once(": ")?;
    let (kind, value) = rest.split_once(" = ")?;
    Some((name, kind, value))
}

pub fn defines(source: &str) -> String {
    let define = |line: &str| {
        if let Some(heading) = line.strip_prefix("// ") {
            return Some(format!("\n/* {heading} */\n"));
        }
        let (name, kind, value) = parse(line)?;
        Some(match kind {
            "i32" if value.starts_with('-') => format!("#define {name} ({value})\n"),
            "i32" => format!("#define {name} {value}\n"),
            "Address" => format!("#define {name} ((void *){value})\n"),
            handle => format!("#define {name} ((MPI_{handle}){value})\n"),
        })
    };
    source.lines().filter_map(define).collect()
}

/// A Rust slice of each predefined datatype with its name.
pub fn datatype_names(source: &str) -> String {
    let datatypes = source.lines().filter_map(parse).filter(|(_, kind, _)| *kind == "Datatype");
    let row = |(constant, ..): (&str, _, _)| {
        // Of these two synonyms, MPICH gives the older one.
        let name = if constant == "MPI_LONG_LONG" { "MPI_LONG_LONG_INT" } else { constant };
        format!("({constant}, {name:?}),")
    };
    format!("&[{}]", datatypes.map(row).collect::<String>())
}
