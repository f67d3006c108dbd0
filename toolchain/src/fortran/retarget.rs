//! Takes what is particular to Arm out of flang's IR, and adds what `cc` asks of clang by its flags.

use super::module::{Function, Module};

const ARMS_ATTRIBUTES: [&str; 3] =
    ["\"target-cpu\"=", "\"target-features\"=", "\"frame-pointer\"="];

/// Flang's symbol for every main program.
const MAIN_PROGRAM: &str = "_QQmain";

pub fn to_webassembly(module: &mut Module, has_address_sanitizer: bool) {
    module.lines.retain(|line| !line.starts_with("target "));
    for line in module.lines.iter_mut().filter(|line| line.starts_with("attributes ")) {
        let is_kept = |word: &&str| !ARMS_ATTRIBUTES.iter().any(|start| word.starts_with(start));
        *line = Vec::from_iter(line.split(' ').filter(is_kept))
            .join(" ")
            .replace("{ }", "{ nounwind }");
    }
    // LLVM would remove a path that uses an array which is not allocated, and the program would succeed.
    let sanitizer = if has_address_sanitizer { " sanitize_address" } else { "" };
    for function in &mut module.functions {
        function.head.end.insert_str(0, &format!(" null_pointer_is_valid{sanitizer}"));
        start_scalars_at_zero(function);
    }
    // LLVM would merge like calls in two branches, and a report could then name neither line.
    module.rewrite_declarations(|declaration| {
        if ["@mpi_", "@pmpi_", "@_FortranA"]
            .iter()
            .any(|start| declaration.name().starts_with(start))
        {
            declaration.end.insert_str(0, " nomerge");
        }
    });
    start_main_program(module);
}

/// gfortran's code survives a variable that was never set. LLVM would remove all that depends on it.
fn start_scalars_at_zero(function: &mut Function) {
    for line in &mut function.body {
        let Some((variable, rest)) = line.split_once(" = alloca ") else { continue };
        if let Some((kind @ ("i32" | "i64" | "float" | "double"), _)) = rest.split_once(", i64 1,")
        {
            *line = format!("{line}\n  store {kind} zeroinitializer, ptr {}", variable.trim());
        }
    }
}

/// Flang's `main` starts the runtime and calls the program. As `__main_void`, reports take it for the
/// start-up code that it is. The program gets a symbol with its own name, as a procedure has.
fn start_main_program(module: &mut Module) {
    let Some(main) = module.functions.iter_mut().find(|it| it.head.name() == "@main") else {
        return;
    };
    main.head.start = main.head.start.replace("@main", "@__main_void");
    main.head.items.clear();
    main.rewrite_calls(|mut call| {
        (call.name() == "@_FortranAProgramStart").then(|| {
            call.start = "  call void @rmpi_fortran_start".into();
            call.items.drain(..3);
            call.to_string()
        })
    });
    module.lines.push("declare void @rmpi_fortran_start(ptr)".into());

    let link = format!("\", linkageName: \"{MAIN_PROGRAM}\"");
    let written = module.lines.iter().find_map(|line| line.split_once(&link)?.0.rsplit('"').next());
    let Some(written) = written.map(String::from) else { return };
    let name = if written == MAIN_PROGRAM { "main".into() } else { written.to_lowercase() };
    let symbol = format!("_QQP{name}");
    for line in &mut module.lines {
        *line = line.replace(&format!("\"{written}{link}"), &format!("\"{name}{link}"));
    }
    for function in &mut module.functions {
        for line in function.body.iter_mut().chain([&mut function.head.start]) {
            *line = line.replace(&format!("@{MAIN_PROGRAM}"), &format!("@{symbol}"));
        }
    }
}
