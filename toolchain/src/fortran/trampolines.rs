//! Lets an internal procedure be passed as an argument.
//!
//! Such a procedure has a further parameter, for its host's variables. Flang would write code on the
//! stack that adds it, a trampoline, and WebAssembly cannot run that. So the procedure gets a fixed
//! number of entries, each of which adds what a slot of its own holds. A call that passes the
//! procedure has a slot until it returns: see `guest-sdk/fortran/runtime/trampolines.c`.

use std::collections::BTreeSet;

use super::module::{Call, Function, Module};

/// The runtime's message names this number.
const ENTRIES: usize = 64;

const RUNTIME: [&str; 2] = [
    "declare ptr @rmpi_fortran_take_entry(ptr, ptr, i32, ptr, ptr)",
    "declare void @rmpi_fortran_release_entry(ptr, i32, ptr)",
];

pub fn replace(module: &mut Module) {
    let passed = BTreeSet::from_iter(module.functions.iter_mut().flat_map(take_entries));
    for function in &mut module.functions {
        let is_hosts = |item: &String| item.starts_with("ptr nest ");
        let Some(host) = function.head.items.iter().position(is_hosts) else { continue };
        function.head.items[host] = function.head.items[host].replacen(" nest", "", 1);
        if passed.contains(function.head.name()) {
            module.lines.extend(entries(&function.head, host));
        }
    }
    module.lines.extend(RUNTIME.map(String::from));
}

/// The name of one of the things that a procedure gets. Reports leave out what starts so.
fn symbol(procedure: &str, thing: &str) -> String {
    format!("@rmpi_fortran_entry.{}.{thing}", &procedure[1..])
}

/// Returns the procedures that the function passes.
fn take_entries(function: &mut Function) -> BTreeSet<String> {
    let mut passed = BTreeSet::new();
    let mut number = 0;
    function.rewrite_calls(|call| match (call.name(), &call.items[..]) {
        ("@llvm.init.trampoline", [trampoline, procedure, variables]) => {
            let procedure = procedure.strip_prefix("ptr ")?;
            let (slots, table) = (symbol(procedure, "slots"), symbol(procedure, "table"));
            passed.insert(procedure.to_owned());
            number += 1;
            Some(format!(
                "  %entry.{number} = call ptr @rmpi_fortran_take_entry(ptr {slots}, ptr {table}, i32 {ENTRIES}, \
                 {variables}, ptr %owner){}\n  store ptr %entry.{number}, {trampoline}, align 1",
                call.location()
            ))
        }
        ("@llvm.adjust.trampoline", [trampoline]) => {
            Some(format!("{} = load ptr, {trampoline}, align 1", call.start.split_once(" = ")?.0))
        }
        _ => None,
    });
    if passed.is_empty() {
        return passed;
    }
    function.prepend(["  %owner = alloca i8".into()]);
    for line in function.body.iter_mut().filter(|line| line.starts_with("  ret ")) {
        for slots in passed.iter().map(|procedure| symbol(procedure, "slots")) {
            *line = format!(
                "  call void @rmpi_fortran_release_entry(ptr {slots}, i32 {ENTRIES}, ptr %owner)\n{line}"
            );
        }
    }
    passed
}

/// The slots, the entries and their table, for a procedure whose parameter `host` is the further one.
fn entries(head: &Call, host: usize) -> Vec<String> {
    let name = head.name();
    let result = head
        .start
        .trim_start_matches("define ")
        .trim_start_matches("internal ")
        .trim_end_matches(name)
        .trim();
    let kind = |item: &str| item.split(' ').next().unwrap_or_default().to_owned();
    let arguments = Vec::from_iter(
        head.items.iter().enumerate().map(|(at, item)| format!("{} %a{at}", kind(item))),
    );
    let parameters = [&arguments[..host], &arguments[host + 1..]].concat().join(", ");
    let (assign, value) = if result == "void" { ("", "") } else { ("%result = ", " %result") };

    let (slots, names) =
        (symbol(name, "slots"), (0..ENTRIES).map(|number| symbol(name, &number.to_string())));
    let table = Vec::from_iter(names.clone().map(|entry| format!("ptr {entry}"))).join(", ");
    let mut lines = vec![
        format!("{slots} = internal global [{ENTRIES} x [2 x ptr]] zeroinitializer"),
        format!("{} = internal constant [{ENTRIES} x ptr] [{table}]", symbol(name, "table")),
    ];
    // Inlined here, the procedure would lose its lines.
    lines.extend(names.enumerate().map(|(number, entry)| {
        format!(
            "define internal {result} {entry}({parameters}) {{\n  \
             %a{host} = load ptr, ptr getelementptr ([2 x ptr], ptr {slots}, i64 {number})\n  \
             {assign}call {result} {name}({}) noinline\n  ret {result}{value}\n}}",
            arguments.join(", ")
        )
    }));
    lines
}
