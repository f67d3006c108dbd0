//! Generates the host side of a WIT world for *core* modules under the canonical ABI.
//!
//! The output is included by the engine, and serves every host: Rust types, a trait for each
//! interface, a flat function for each import, and a table and a macro that list those. Only the
//! type shapes that `rmpi:mpi` uses are supported; any other fails the build.

mod functions;
mod types;

use std::path::Path;

use quote::quote;
use wit_parser::{Resolve, SizeAlign, WorldItem};

/// A parsed package with its canonical-ABI layouts.
struct Package {
    resolve: Resolve,
    sizes: SizeAlign,
}

/// What WIT cannot say of a package's functions.
pub struct Roles<'a> {
    /// Those that may ask their host to wait, each as `interface.function`.
    pub blocking: &'a [&'a str],
    /// The interface whose functions may do nothing and return 0, as they do in an observed job.
    pub declining: &'a str,
    /// The interfaces whose functions come in the middle of MPI calls, and so pass no observer's hooks.
    pub unobserved: &'a [&'a str],
}

/// Rust source for the engine to include.
pub struct Generated {
    /// The body of its module `wit`: the package's types, and a trait for each interface.
    pub types: String,
    /// The module `imports`, and the macro that lists its functions.
    pub imports: String,
}

/// Returns Rust source for the only world of the package in `folder`.
///
/// # Panics
///
/// If the package is invalid or uses an unsupported shape, which suits a build script.
pub fn generate(folder: &Path, roles: &Roles) -> Generated {
    let mut resolve = Resolve::default();
    let (id, _) = resolve.push_dir(folder).unwrap_or_else(|error| panic!("{error:?}"));
    let world = resolve.select_world(&[id], None).expect("the package has one world");
    let mut sizes = SizeAlign::default();
    sizes.fill(&resolve);
    let package = Package { resolve, sizes };

    let interfaces: Vec<_> = package.resolve.worlds[world]
        .imports
        .values()
        .map(|item| match item {
            WorldItem::Interface { id, .. } => *id,
            other => panic!("the world may import only interfaces, not {other:?}"),
        })
        .collect();
    let types = package.resolve.types.iter().map(|(id, _)| package.definition(id));
    let traits = interfaces.iter().map(|&id| package.interface_trait(id, roles));
    let (imports, functions) = package.imports(&interfaces, roles);

    let types = quote! {
        /// The name of each function in `imports`, by the index that its hooks are given.
        pub const FUNCTIONS: &[&str] = &[#(#functions),*];
        #(#types)*
        #(#traits)*
    };
    let print =
        |source| prettyplease::unparse(&syn::parse2(source).expect("generated code parses"));
    Generated { types: print(types), imports: print(imports) }
}
