//! The `pub fn`s of `src/shmem`, as C declarations and Rust exports.
//!
//! Each is exported as `rmpi_shmem_NAME`, with the name of the program's call before its parameters.

use quote::ToTokens;
use syn::{FnArg, Item, ReturnType, Visibility};

pub struct Entry {
    module: String,
    name: String,
    /// Each parameter's name and Rust type.
    parameters: Vec<(String, String)>,
    result: String,
}

fn text(tokens: &impl ToTokens) -> String {
    tokens.to_token_stream().to_string().replace(' ', "")
}

pub fn entries_in(module: &str, file: &syn::File) -> Vec<Entry> {
    let entry = |item: &Item| match item {
        Item::Fn(function) if matches!(function.vis, Visibility::Public(_)) => {
            let parameter = |input: &FnArg| match input {
                FnArg::Typed(typed) => (text(&typed.pat), text(&typed.ty)),
                FnArg::Receiver(_) => unreachable!("a free function has no self"),
            };
            let ReturnType::Type(_, result) = &function.sig.output else {
                panic!("{} must return a Result", function.sig.ident)
            };
            Some(Entry {
                module: module.into(),
                name: function.sig.ident.to_string(),
                parameters: function.sig.inputs.iter().map(parameter).collect(),
                result: text(result),
            })
        }
        _ => None,
    };
    file.items.iter().filter_map(entry).collect()
}

impl Entry {
    /// Its result in C and in Rust.
    fn result(&self) -> (&'static str, &'static str) {
        match self.result.as_str() {
            "Result" => ("void", ""),
            "Result<i32>" => ("int", "-> i32"),
            "Result<u32>" => ("size_t", "-> u32"),
            "Result<u64>" => ("uint64_t", "-> u64"),
            "Result<Address>" | "Result<TeamHandle>" => ("void *", "-> u32"),
            other => panic!("{} returns {other}, which C cannot take", self.name),
        }
    }

    pub fn declaration(&self) -> String {
        let parameter = |(_, kind): &(String, String)| match kind.as_str() {
            "i32" | "bool" => ", int",
            "u32" => ", size_t",
            _ => ", const void *",
        };
        let parameters: String = self.parameters.iter().map(parameter).collect();
        format!("{} rmpi_shmem_{}(const char *{parameters});\n", self.result().0, self.name)
    }

    pub fn export(&self) -> String {
        let Self { module, name, parameters, .. } = self;
        let each = |write: fn(&String) -> String| -> String {
            parameters.iter().map(|(name, _)| write(name)).collect()
        };
        let declared = each(|name| format!(", {name}: i32"));
        let arguments = each(|name| format!("FromC::from_c({name}, {name:?})?, "));
        format!(
            "#[unsafe(no_mangle)]\n\
             unsafe extern \"C\" fn rmpi_shmem_{name}(call: *const c_char{declared}) {} {{\n    \
             unsafe {{ enter(call, || super::{module}::{name}({arguments})) }}\n}}\n",
            self.result().1
        )
    }
}
