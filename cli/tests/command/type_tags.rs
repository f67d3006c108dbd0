//! `cc` warns of a buffer that does not hold what its datatype stands for.

use crate::support::{Scratch, finish, rmpi_wasm};

/// A declaration, the buffer, the datatype, and the types in the warning if there is one.
const CASES: [(&str, &str, &str, Option<[&str; 2]>); 15] = [
    ("float v", "&v", "MPI_INT", Some(["float", "int"])),
    ("long v[4]", "v", "MPI_INT", Some(["long", "int"])),
    ("real v[4][4]", "v", "MPI_DOUBLE", Some(["float", "double"])),
    ("double *v", "&v", "MPI_DOUBLE", Some(["double *", "double"])),
    ("long *v[4]", "v", "MPI_LONG", Some(["long *", "long"])),
    ("int v", "&v", "MPI_UNSIGNED", Some(["int", "unsigned int"])),
    ("int v[4][4]", "v", "MPI_INT", None),
    ("real v[4]", "&v", "MPI_FLOAT", None),
    ("long v", "&v", "MPI_LONG_LONG", None),
    ("size_t v", "&v", "MPI_UINT64_T", None),
    ("struct { int x, y; } v", "&v", "MPI_INT", None),
    ("enum { RED } v", "&v", "MPI_INT", None),
    ("double v", "&v", "MPI_BYTE", None),
    ("int *v", "&v", "MPI_AINT", None),
    ("int v[sizeof(int)]", "v", "MPI_CHAR", None),
];

#[test]
fn only_a_buffer_of_another_type_gets_a_warning() {
    let scratch = Scratch::new();
    let line = |(index, (declaration, buffer, datatype, _)): (usize, &(_, _, _, _))| {
        format!(
            "void f{index}(void) {{ {declaration}; MPI_Bcast({buffer}, 1, {datatype}, 0, MPI_COMM_WORLD); }}\n"
        )
    };
    let lines = String::from_iter(CASES.iter().enumerate().map(line));
    for (driver, name) in [("cc", "types.c"), ("c++", "types.cpp")] {
        let source = scratch.write(name, format!("#include <mpi.h>\ntypedef float real;\n{lines}"));
        let mut command = rmpi_wasm();
        command.args([driver, "-Wall", "-Werror", "-c", "-o"]).arg(scratch.path("types.o"));
        let ran = finish(command.arg(source)).exits(0).says(&["6 warnings generated"]);
        for (number, (.., types)) in (3..).zip(CASES) {
            let warning =
                ran.stderr.lines().find(|line| line.contains(&format!("{name}:{number}:")));
            let wanted = types.map(|[given, wanted]| {
                format!("the buffer holds '{given}', but the MPI datatype is for '{wanted}'")
            });
            assert_eq!(warning.is_some(), wanted.is_some(), "line {number}: {ran}");
            assert!(
                warning.zip(wanted).is_none_or(|(line, wanted)| line.contains(&wanted)),
                "{ran}"
            );
        }
    }
}
