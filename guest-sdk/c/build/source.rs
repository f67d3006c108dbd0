//! Reads the signatures of the public functions in the library's Rust source.

use std::error::Error;
use std::fs;
use std::path::Path;

use quote::ToTokens;
use syn::{FnArg, Item, Visibility};

use crate::family;

pub struct Signature {
    pub module: String,
    pub name: String,
    pub is_generic: bool,
    pub parameters: Vec<Parameter>,
    /// The result's type without spaces.
    pub result: String,
}

/// A parameter's name, and its Rust type without spaces.
#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    pub kind: String,
}

fn text(tokens: impl ToTokens) -> String {
    tokens.to_token_stream().to_string().replace(' ', "")
}

pub fn in_file(path: &Path) -> Result<Vec<Signature>, Box<dyn Error>> {
    let module = path.file_stem().expect("a source file has a name").to_string_lossy();
    let mut items = Vec::new();
    for item in syn::parse_file(&fs::read_to_string(path)?)?.items {
        match item {
            Item::Macro(call) if call.mac.path.is_ident("family") => {
                items.extend(family::expand(&call.mac.tokens.to_string())?)
            }
            item => items.push(item),
        }
    }
    let parameter = |input: &FnArg| match input {
        FnArg::Typed(input) => {
            Parameter { name: text(&input.pat).trim_matches('_').into(), kind: text(&input.ty) }
        }
        FnArg::Receiver(_) => unreachable!("a free function has no self"),
    };
    let signature = |item: Item| match item {
        Item::Fn(syn::ItemFn { vis: Visibility::Public(_), sig, .. }) => Some(Signature {
            module: module.to_string(),
            name: sig.ident.to_string(),
            is_generic: !sig.generics.params.is_empty(),
            parameters: sig.inputs.iter().map(parameter).collect(),
            result: text(&sig.output).replace("->", ""),
        }),
        _ => None,
    };
    Ok(items.into_iter().filter_map(signature).collect())
}

/// The files are sorted by name, so that the generated headers are the same on every machine.
pub fn in_folder(folder: &str) -> Result<Vec<Signature>, Box<dyn Error>> {
    let mut entries = fs::read_dir(folder)?.collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_key(fs::DirEntry::path);
    let files = entries.iter().map(|entry| in_file(&entry.path()));
    Ok(files.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}
