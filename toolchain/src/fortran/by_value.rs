//! Passes complex numbers and structures by value as WebAssembly's C does: as the address of a copy.
//!
//! For Arm they come as an array, such as `[2 x double]`. Fortran has no other arrays among its
//! arguments. Results need nothing, since LLVM returns several values through memory as C does.

use super::module::{Call, Function, Module};

/// Stands for every structure of up to 8 bytes with an integer in it. WebAssembly passes one with a
/// single component as that component, and any other by its address.
const SMALL_STRUCTURE: &str = "[1 x i64]";

/// An array of several elements and what follows it, which is its value or nothing.
fn array(item: &str) -> Option<(&str, &str)> {
    let end = item.find(']').filter(|_| item.starts_with('[') && !item.starts_with("[1 x "))?;
    Some(item.split_at(end + 1))
}

/// Returns warnings.
pub fn pass_addresses(module: &mut Module) -> Vec<String> {
    module.rewrite_declarations(|declaration| {
        for item in declaration.items.iter_mut().filter(|item| array(item).is_some()) {
            *item = "ptr".into();
        }
    });
    let mut doubtful = Vec::new();
    for function in &mut module.functions {
        load_parameters(function);
        store_arguments(function, &mut doubtful);
    }
    let is_defined = |call: &Call| module.functions.iter().any(|it| it.head.name() == call.name());
    let warning = |call: &Call| {
        let text = format!(
            "{} takes or gives a derived type of at most 8 bytes by value, which agrees with C only if \
             the type has one component; pass it by reference",
            &call.name()[1..]
        );
        module.warning(call, &text)
    };
    doubtful.iter().filter(|call| !is_defined(call)).map(warning).collect()
}

fn load_parameters(function: &mut Function) {
    let mut loads = Vec::new();
    for (number, item) in function.head.items.iter_mut().enumerate() {
        let Some((kind, _)) = array(item) else { continue };
        let name = item.rsplit(' ').next().unwrap_or_default();
        // Flang's first and only use of the parameter is to store it.
        let (used, loaded) = (format!("store {kind} {name},"), format!("%parameter.{number}"));
        for line in &mut function.body {
            *line = line.replace(&used, &format!("store {kind} {loaded},"));
        }
        loads.push(format!("  {loaded} = load {kind}, ptr {name}, align 4"));
        *item = format!("ptr {name}");
    }
    function.prepend(loads);
}

fn store_arguments(function: &mut Function, doubtful: &mut Vec<Call>) {
    let mut copies = Vec::new();
    function.rewrite_calls(|mut call| {
        if call.items.iter().chain([&call.start]).any(|text| text.contains(SMALL_STRUCTURE)) {
            doubtful.push(call.clone());
        }
        let mut stores = String::new();
        for item in &mut call.items {
            let Some((kind, value)) = array(item) else { continue };
            let copy = format!("%argument.{}", copies.len());
            copies.push(format!("  {copy} = alloca {kind}, align 16"));
            stores += &format!("  store {kind}{value}, ptr {copy}\n");
            *item = format!("ptr {copy}");
        }
        (!stores.is_empty()).then(|| format!("{stores}{call}"))
    });
    function.prepend(copies);
}
