//! Writes a C function as a prototype, a forwarder and a Rust export.

use crate::signature::{Function, declarator};
use crate::source::Parameter;
use crate::{type_tags, wasm32};

/// The kinds of parameter that decide whose error handler applies. A function's first one counts.
const WITH_ERRHANDLER: [&str; 5] = ["Comm", "Win", "File", "Session", "Errhandler"];

/// The declarators of C's `int` and its like.
const INTS: [&str; 3] = ["int @", "MPI_Fint @", "MPI_T_cb_safety @"];

/// Those of the integers that have 64 bits even where a pointer has 32.
const LONGS: [&str; 3] = ["MPI_Aint @", "MPI_Count @", "MPI_Offset @"];

fn joined(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn prototype(function: &Function, prefix: &str) -> String {
    let declare = |parameter: &Parameter| {
        declarator(&parameter.kind, function.large).replace('@', &parameter.name)
    };
    let parameters = joined(function.parameters.iter().map(declare));
    let parameters = if parameters.is_empty() { "void" } else { &parameters };
    let result = declarator(function.result.as_deref().unwrap_or("i32"), false);
    result.replace('@', &format!("{prefix}{}({parameters})", function.name))
}

pub fn prototypes(functions: &[Function], prefix: &str) -> String {
    let section = |functions: &[Function]| {
        let lines: String = functions
            .iter()
            .map(|function| prototype(function, prefix) + &type_tags::attributes(function) + ";\n")
            .collect();
        format!("\n/* {} */\n{lines}", functions[0].module.replace('_', " "))
    };
    functions.chunk_by(|a, b| a.module == b.module).map(section).collect()
}

/// Wasmtime passes this many arguments in registers. It stores a later `int` on the stack as four
/// bytes and loads it as eight, which defeats store forwarding and stalls the processor. So the
/// library's own calls pass those as 64-bit integers, on wasm64.
fn in_registers() -> usize {
    if wasm32::is_target() { usize::MAX } else { 4 }
}

/// What Rust exports: `PMPI_X` itself, or a function with wide parameters that `PMPI_X` calls.
fn symbol(function: &Function) -> String {
    let suffix = if function.parameters.len() > in_registers() { "_wide" } else { "" };
    format!("P{}{suffix}", function.name)
}

/// The weak `MPI_*` symbols of the profiling interface, in C since stable Rust has no weak symbols.
pub fn forwarders(functions: &[Function]) -> String {
    let forwarder = |function: &Function| {
        let named = function.parameters.iter().filter(|parameter| parameter.kind != "Variadic");
        let (types, arguments): (Vec<_>, Vec<_>) = (named.enumerate())
            .map(|(index, Parameter { name, kind })| match declarator(kind, function.large) {
                declarator if index < in_registers() => {
                    (declarator.replace('@', name), name.clone())
                }
                _ => ("long long".into(), format!("(long long){name}")),
            })
            .unzip();
        let symbol = symbol(function);
        let body = format!("{{ return {symbol}({}); }}\n", arguments.join(", "));
        let weak = format!("__attribute__((weak)) {} {body}", prototype(function, ""));
        if types.len() <= in_registers() {
            return weak;
        }
        format!("int {symbol}({});\n{} {body}{weak}", types.join(", "), prototype(function, "P"))
    };
    format!("#include \"mpi.h\"\n{}", functions.iter().map(forwarder).collect::<String>())
}

/// The Rust export: it tries the fast path if there is one, checks C's arguments, calls the entry
/// point, and passes an error to its handler.
pub fn export(function: &Function, has_fast_path: bool) -> String {
    let Function { name, module, callee, parameters, .. } = function;
    let is_int = |kind: &str| INTS.contains(&&*declarator(kind, function.large));
    let mut narrowing = String::new();
    let declared =
        joined(parameters.iter().enumerate().map(|(index, Parameter { name, kind })| {
            let long = !is_int(kind);
            if long && wasm32::is_target() && !LONGS.contains(&&*declarator(kind, function.large)) {
                narrowing += &format!("let {name} = i64::from({name}); ");
                return format!("{name}: Pointer");
            }
            if !long && index >= in_registers() {
                narrowing += &format!("let {name} = {name} as i32; ");
            }
            format!("{name}: {}", if long || index >= in_registers() { "i64" } else { "i32" })
        }));
    let check = if function.result.is_some() { ".unwrap_or_else(|_| unreachable!())" } else { "?" };
    let mut arguments: Vec<_> = parameters
        .iter()
        .map(|Parameter { name, .. }| format!("FromC::from_c({name}, {name:?}){check}"))
        .collect();
    if let Some((constructor, count)) = function.form {
        let taken = arguments.split_off(arguments.len() - count).join(", ");
        arguments.push(format!("Form::{constructor}({taken})?"));
    }
    let call = format!("unsafe {{ api::{module}::{callee}({}) }}", arguments.join(", "));

    let (result, body) = match &function.result {
        Some(result) => {
            // Rust has a handle in 32 bits.
            let is_handle = !["i32", "f64", "Aint", "Fint"].contains(&result.as_str());
            let (result, widening) =
                if is_handle { ("Pointer", ".widen()") } else { (&**result, "") };
            (result, format!("libc::deliver_signals(); {call}{widening}"))
        }
        None if name.starts_with("MPI_T_") => {
            ("i32", format!("crate::tools::enter({name:?}, || {call})"))
        }
        None => {
            let object = parameters
                .iter()
                .find(|parameter| WITH_ERRHANDLER.contains(&parameter.kind.as_str()));
            let object = object.map_or("None".into(), |Parameter { name, kind }| {
                format!("{kind}(u32::narrow({name} as Pointer))")
            });
            ("i32", format!("enter({name:?}, RaisedOn::{object}, || {call})"))
        }
    };
    let mut body = format!("{narrowing}{body}");
    if has_fast_path {
        let names = |cast: &str| joined(parameters.iter().map(|it| format!("{}{cast}", it.name)));
        let wide = parameters.iter().filter(|it| !is_int(&it.kind)).map(|it| it.name.as_str());
        let wide = Vec::from_iter(wide.map(|name| format!("i64::from({name})")));
        let fits = format!("({}) >> 32 == 0", wide.join(" | "));
        body = format!(
            "#[inline(never)] unsafe extern \"C\" fn general({declared}) -> i32 {{ {body} }}
    unsafe {{ if {fits} && !libc::has_hooks() && crate::fast_path::{name}({}) {{ MPI_SUCCESS }} else {{ general({}) }} }}",
            names(" as _"),
            names("")
        );
    }
    let symbol = symbol(function);
    format!(
        "#[unsafe(no_mangle)]\nunsafe extern \"C\" fn {symbol}({declared}) -> {result} {{\n    {body}\n}}\n"
    )
}
