//! Gives each call through `mpif.h` exactly the arguments that the procedure has, as WebAssembly demands.
//!
//! Without an interface, the compiler adds the length of every string, also of one that is only a
//! buffer. And nothing has checked the call: beginners often forget `ierror`.

use std::collections::HashMap;

use super::module::{Call, Module};

struct Procedure<'a> {
    name: &'a str,
    arguments: usize,
    strings: usize,
}

/// Each line of the list has a name, and the numbers of its arguments and of the strings among them.
fn by_symbol(list: &str) -> HashMap<String, Procedure<'_>> {
    let mut procedures = HashMap::new();
    for mut words in list.lines().map(str::split_whitespace) {
        let Some(name) = words.next() else { continue };
        let mut number = || words.next().and_then(|word| word.parse().ok()).unwrap_or(0);
        let (arguments, strings) = (number(), number());
        for prefix in ["@", "@p"] {
            let symbol = format!("{prefix}{}_", name.to_lowercase());
            procedures.insert(symbol, Procedure { name, arguments, strings });
        }
    }
    procedures
}

/// Returns warnings.
pub fn fit(module: &mut Module, list: &str) -> Vec<String> {
    let mut procedures = by_symbol(list);
    // A profiling tool defines some itself.
    for function in &module.functions {
        procedures.remove(function.head.name());
    }

    module.rewrite_declarations(|declaration| {
        if let Some(it) = procedures.get(declaration.name()) {
            declaration.items =
                [vec!["ptr".into(); it.arguments], vec!["i64".into(); it.strings]].concat();
        }
    });
    let mut mistakes: Vec<(Call, String)> = Vec::new();
    for function in &mut module.functions {
        function.rewrite_calls(|mut call| {
            let &Procedure { name, arguments, strings } = procedures.get(call.name())?;
            let given = call
                .items
                .iter()
                .rposition(|item| !item.starts_with("i64 "))
                .map_or(0, |last| last + 1);
            let mut lengths = call.items.split_off(given);
            lengths.resize(strings, "i64 0".into());
            call.items.resize(arguments, "ptr null".into());
            call.items.extend(lengths);
            if given != arguments {
                let advice = if given + 1 == arguments { "; the last one is ierror" } else { "" };
                let plural = if arguments == 1 { "" } else { "s" };
                let text = format!(
                    "{name} takes {arguments} argument{plural}, and this call has {given}{advice}"
                );
                mistakes.push((call.clone(), text));
            }
            Some(call.to_string())
        });
    }
    mistakes.iter().map(|(call, text)| module.warning(call, text)).collect()
}
