//! Writes a C function as a prototype, a forwarder and a Rust export.

use crate::signature::{Function, Parameter, declarator};

/// The kinds of parameter that decide whose error handler applies. A function's first one counts.
const SUBJECTS: [&str; 5] = ["Comm", "Win", "File", "Session", "Errhandler"];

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
        let lines: String =
            functions.iter().map(|function| prototype(function, prefix) + ";\n").collect();
        format!("\n/* {} */\n{lines}", functions[0].module.replace('_', " "))
    };
    functions.chunk_by(|a, b| a.module == b.module).map(section).collect()
}

/// Stable Rust has no weak symbols, so the names that a program may replace are written in C.
pub fn forwarders(functions: &[Function]) -> String {
    let forwarder = |function: &Function| {
        let named = function.parameters.iter().filter(|parameter| parameter.kind != "Variadic");
        let arguments = joined(named.map(|parameter| parameter.name.clone()));
        format!(
            "__attribute__((weak)) {} {{ return P{}({arguments}); }}\n",
            prototype(function, ""),
            function.name
        )
    };
    format!("#include \"mpi.h\"\n{}", functions.iter().map(forwarder).collect::<String>())
}

pub fn export(function: &Function) -> String {
    let Function { name, module, callee, parameters, .. } = function;
    let declared = joined(parameters.iter().map(|Parameter { name, kind }| {
        let wide = ["MPI_Count @", "MPI_Offset @"].contains(&&*declarator(kind, function.large));
        format!("{name}: {}", if wide { "i64" } else { "i32" })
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
        Some(result) => (result.as_str(), call),
        None => {
            let subject =
                parameters.iter().find(|parameter| SUBJECTS.contains(&parameter.kind.as_str()));
            let subject = subject
                .map_or("None".into(), |Parameter { name, kind }| format!("{kind}({name} as u32)"));
            ("i32", format!("enter({name:?}, Subject::{subject}, || {call})"))
        }
    };
    format!(
        "#[unsafe(no_mangle)]\nunsafe extern \"C\" fn P{name}({declared}) -> {result} {{\n    {body}\n}}\n"
    )
}
