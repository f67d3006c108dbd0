//! WIT functions as trait methods and as flat core-wasm imports.

use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};
use wit_parser::abi::{AbiVariant, WasmType};
use wit_parser::{Function, Int, InterfaceId, Type, TypeDefKind};

use crate::types::{camel, doc, snake};
use crate::{Package, Roles};

/// The two shapes that a function's result may have.
enum Returns {
    /// Nothing, or a scalar that is returned flat.
    Flat(Option<Type>),
    /// `result<ok, error>`, written through a return pointer.
    Fallible { ok: Option<Type>, size: usize, payload: usize },
}

/// One import's share of each generated list.
struct Import {
    name: String,
    function: TokenStream,
    table_row: TokenStream,
    macro_call: TokenStream,
}

fn core_type(ty: &WasmType) -> &'static str {
    match ty {
        WasmType::I32 | WasmType::Pointer | WasmType::Length => "i32",
        WasmType::I64 | WasmType::PointerOrI64 => "i64",
        WasmType::F32 => "f32",
        WasmType::F64 => "f64",
    }
}

impl Package {
    fn interface_name(&self, id: InterfaceId) -> &str {
        self.resolve.interfaces[id].name.as_deref().expect("interfaces have names")
    }

    fn blocks(&self, id: InterfaceId, function: &Function, roles: &Roles) -> bool {
        roles.blocking.contains(&format!("{}.{}", self.interface_name(id), function.name).as_str())
    }

    fn returns(&self, function: &Function) -> Returns {
        if let Some(ty @ Type::Id(id)) = function.result.map(|ty| self.unalias(ty))
            && let TypeDefKind::Result(result) = &self.resolve.types[id].kind
        {
            assert_eq!(result.err.map(|ty| self.unalias(ty)), Some(Type::S32));
            let cases = [result.ok.as_ref(), result.err.as_ref()];
            let payload = self.sizes.payload_offset(Int::U8, cases).size_wasm32();
            return Returns::Fallible { ok: result.ok, size: self.size_of(ty), payload };
        }
        Returns::Flat(function.result)
    }

    fn rust_type_or_unit(&self, ty: Option<Type>) -> TokenStream {
        ty.map_or_else(|| quote!(()), |ty| self.rust_type(ty))
    }

    pub(crate) fn interface_trait(&self, id: InterfaceId, roles: &Roles) -> TokenStream {
        let interface = &self.resolve.interfaces[id];
        if interface.functions.is_empty() {
            return quote!();
        }
        let methods = interface.functions.values().map(|function| {
            let name = snake(&function.name);
            let doc = doc(&function.docs, &function.name);
            let names = function.params.iter().map(|param| snake(&param.name));
            let types = function.params.iter().map(|param| self.rust_type(param.ty));
            let result = match self.returns(function) {
                Returns::Flat(ty) => {
                    let ty = self.rust_type_or_unit(ty);
                    quote!(std::result::Result<#ty, Stop>)
                }
                Returns::Fallible { ok, .. } => {
                    let ok = self.rust_type_or_unit(ok);
                    if self.blocks(id, function, roles) {
                        quote!(Result<Waited<#ok>>)
                    } else {
                        quote!(Result<#ok>)
                    }
                }
            };
            quote!(#doc fn #name(&mut self, #(#names: #types),*) -> #result;)
        });
        let name = camel(self.interface_name(id));
        quote! {
            #[allow(clippy::too_many_arguments, clippy::wrong_self_convention)]
            pub trait #name { #(#methods)* }
        }
    }

    fn import(
        &self,
        index: usize,
        interface: InterfaceId,
        function: &Function,
        roles: &Roles,
    ) -> Import {
        let blocks = self.blocks(interface, function, roles);
        let signature = self.resolve.wasm_signature(AbiVariant::GuestImport, function);
        assert!(!signature.indirect_params, "{} has too many arguments", function.name);
        let module = self.resolve.id_of(interface).expect("interfaces have names");
        let field = &function.name;
        let rust_name = snake(&format!("{}-{field}", self.interface_name(interface)));

        let names: Vec<_> = (0..signature.params.len()).map(|i| format_ident!("a{i}")).collect();
        let types: Vec<_> = signature.params.iter().map(|ty| snake(core_type(ty))).collect();
        let result = signature.results.first().map(|ty| snake(core_type(ty)));
        let result = result.map_or_else(|| quote!(()), |ty| quote!(#ty));

        let mut flat = names.iter().cloned();
        let arguments: Vec<_> =
            function.params.iter().map(|p| self.lift(p.ty, &mut flat)).collect();
        let (owner, method) = (camel(self.interface_name(interface)), snake(field));
        let call = quote!(#owner::#method(engine, #(#arguments),*));
        let body = match self.returns(function) {
            Returns::Flat(ty) if signature.retptr => {
                let (pointer, size) = (flat.next(), self.size_of(ty.expect("a result")));
                quote!(let value = #call?; engine.give::<#size, _>(Address::from_bits(#pointer as u32), &value))
            }
            Returns::Flat(None) => call,
            Returns::Flat(Some(_)) => quote!(#call.map(|value| value as #result)),
            Returns::Fallible { ok, size, payload } => {
                let (pointer, given) = (flat.next(), &names[..names.len() - 1]);
                let (size, payload) =
                    (Literal::usize_unsuffixed(size), Literal::usize_unsuffixed(payload));
                let answer = if blocks { quote!(answer_wait) } else { quote!(answer) };
                let ok = self.rust_type_or_unit(ok);
                let ok = if blocks { quote!(Waited<#ok>) } else { ok };
                // A closure would not be inlined, and would take each argument by reference.
                quote! {
                    #[inline(always)]
                    fn lift(engine: &mut Engine, #(#given: #types),*) -> crate::error::Result<#ok> {
                        #call
                    }
                    let result = lift(engine, #(#given),*);
                    engine.#answer::<#size, #payload, _>(Address::from_bits(#pointer as u32), result)
                }
            }
        };

        let doc = format!("The import `{field}` of `{module}`.");
        let text = rust_name.to_string();
        let core = |ty: &WasmType| camel(core_type(ty));
        let core_params = signature.params.iter().map(core);
        let core_result = signature.results.first().map(core);
        let core_result =
            core_result.map_or_else(|| quote!(None), |ty| quote!(Some(CoreType::#ty)));
        let declines = self.interface_name(interface) == roles.declining;
        let kind = match (blocks, declines) {
            (false, _) => quote!(plain),
            (true, false) => quote!(blocking),
            (true, true) => quote!(willing),
        };
        // Those that may decline do so whenever the hooks are on, and so need none.
        let entry = if declines || roles.unobserved.contains(&self.interface_name(interface)) {
            body
        } else {
            quote! {
                #[inline(never)]
                fn run(engine: &mut Engine, #(#names: #types),*) -> Result<#result, Stop> {
                    #body
                }
                if engine.is_observed() {
                    engine.observe_import(#index, #blocks, move |engine| run(engine, #(#names),*))
                } else {
                    run(engine, #(#names),*)
                }
            }
        };
        Import {
            name: text.clone(),
            function: quote! {
                #[doc = #doc]
                #[inline(always)]
                pub fn #rust_name(engine: &mut Engine, #(#names: #types),*) -> Result<#result, Stop> {
                    #entry
                }
            },
            table_row: quote! {
                Import {
                    module: #module,
                    name: #field,
                    function: #text,
                    params: &[#(CoreType::#core_params),*],
                    result: #core_result,
                }
            },
            macro_call: quote!($each!(#kind #module #field #rust_name (#(#names: #types),*) -> #result);),
        }
    }

    /// The module `imports` and its macro, and the names of its functions.
    pub(crate) fn imports(
        &self,
        interfaces: &[InterfaceId],
        roles: &Roles,
    ) -> (TokenStream, Vec<String>) {
        let imports: Vec<_> = interfaces
            .iter()
            .flat_map(|&id| {
                let functions = self.resolve.interfaces[id].functions.values();
                functions.map(move |function| (id, function))
            })
            .enumerate()
            .map(|(index, (id, function))| self.import(index, id, function, roles))
            .collect();
        let functions = imports.iter().map(|import| &import.function);
        let rows = imports.iter().map(|import| &import.table_row);
        let calls = imports.iter().map(|import| &import.macro_call);
        let source = quote! {
            /// What a host binds to a guest's imports: one function each, in core wasm types.
            #[allow(clippy::too_many_arguments, clippy::redundant_closure)]
            #[allow(clippy::unnecessary_cast, clippy::map_identity)]
            pub mod imports {
                use crate::guest::{Address, List};
                use crate::wit::*;
                use crate::{Engine, Stop, Waited};

                /// A core wasm number type.
                #[derive(Clone, Copy, Debug, PartialEq, Eq)]
                #[allow(missing_docs)]
                pub enum CoreType { I32, I64, F32, F64 }

                /// One function that a guest may import.
                #[derive(Clone, Copy, Debug)]
                pub struct Import {
                    /// The import's module name.
                    pub module: &'static str,
                    /// The import's field name.
                    pub name: &'static str,
                    /// The function of this module that implements it.
                    pub function: &'static str,
                    /// Its parameters.
                    pub params: &'static [CoreType],
                    /// Its result.
                    pub result: Option<CoreType>,
                }

                /// Every import.
                pub const ALL: &[Import] = &[#(#rows),*];

                #(#functions)*
            }

            /// Calls the given macro once for each import, as
            /// `each!(plain "module" "name" function (a0: i32, a1: i64) -> ());`.
            /// An import that may wait has `blocking` in place of `plain`, or `willing` if the host
            /// may as well return 0 when it is asked to wait.
            #[macro_export]
            macro_rules! for_each_import {
                ($each:ident) => { #(#calls)* };
            }
        };
        (source, imports.into_iter().map(|import| import.name).collect())
    }
}
