//! WIT types as Rust types, in memory and flattened into arguments.

use heck::{ToSnakeCase, ToUpperCamelCase};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};
use wit_parser::{Docs, Enum, Record, Type, TypeDefKind, TypeId};

use crate::Package;

pub fn snake(name: &str) -> Ident {
    format_ident!("{}", name.to_snake_case())
}

pub fn camel(name: &str) -> Ident {
    format_ident!("{}", name.to_upper_camel_case())
}

pub fn doc(docs: &Docs, name: &str) -> TokenStream {
    let text = docs.contents.clone().unwrap_or_else(|| format!("`{name}` of the WIT package."));
    quote!(#[doc = #text])
}

impl Package {
    /// Follows aliases to a primitive or a definition.
    pub(crate) fn unalias(&self, ty: Type) -> Type {
        match ty {
            Type::Id(id) => match self.resolve.types[id].kind {
                TypeDefKind::Type(inner) => self.unalias(inner),
                _ => ty,
            },
            _ => ty,
        }
    }

    fn name_of(&self, id: TypeId) -> &str {
        self.resolve.types[id].name.as_deref().expect("records and enums have names")
    }

    pub(crate) fn size_of(&self, ty: Type) -> usize {
        self.sizes.size(&ty).size_wasm32()
    }

    /// Whether a type is the package's `address`, which gets a Rust type of its own.
    fn is_address(&self, ty: Type) -> bool {
        matches!(ty, Type::Id(id) if self.resolve.types[id].name.as_deref() == Some("address"))
    }

    pub(crate) fn rust_type(&self, ty: Type) -> TokenStream {
        match self.unalias(ty) {
            _ if self.is_address(ty) => quote!(Address),
            Type::Bool => quote!(bool),
            Type::U32 => quote!(u32),
            Type::S32 => quote!(i32),
            Type::U64 => quote!(u64),
            Type::S64 => quote!(i64),
            Type::F64 => quote!(f64),
            Type::String => quote!(List<u8>),
            Type::Id(id) => match &self.resolve.types[id].kind {
                TypeDefKind::List(item) => {
                    let item = self.rust_type(*item);
                    quote!(List<#item>)
                }
                TypeDefKind::Record(_) | TypeDefKind::Enum(_) => {
                    let name = camel(self.name_of(id));
                    quote!(#name)
                }
                other => panic!("unsupported type {other:?}"),
            },
            other => panic!("unsupported type {other:?}"),
        }
    }

    /// An expression that builds a value from the next flat arguments; it may use `?`.
    pub(crate) fn lift(&self, ty: Type, flat: &mut impl Iterator<Item = Ident>) -> TokenStream {
        let (is_address, ty) = (self.is_address(ty), self.unalias(ty));
        let kind = match ty {
            Type::Id(id) => Some(&self.resolve.types[id].kind),
            _ => None,
        };
        let name = self.rust_type(ty);
        if let Some(TypeDefKind::Record(record)) = kind {
            let names = record.fields.iter().map(|field| snake(&field.name));
            let values: Vec<_> = record.fields.iter().map(|f| self.lift(f.ty, flat)).collect();
            return quote!(#name { #(#names: #values),* });
        }
        let mut next = || flat.next().expect("the signature has an argument for each scalar");
        let first = next();
        match (ty, kind) {
            _ if is_address => quote!(Address::from_bits(#first as u32)),
            (Type::String, _) | (_, Some(TypeDefKind::List(_))) => {
                let len = next();
                quote!(List::new(Address::from_bits(#first as u32), #len as u32))
            }
            (_, Some(TypeDefKind::Enum(_))) => quote!(#name::from_index(#first as u32)?),
            (Type::Bool, _) => quote!(#first != 0),
            (Type::U32, _) => quote!(#first as u32),
            (Type::U64, _) => quote!(#first as u64),
            _ => quote!(#first),
        }
    }

    /// The Rust definition of a record or an enum; other types need none.
    pub(crate) fn definition(&self, id: TypeId) -> TokenStream {
        let definition = &self.resolve.types[id];
        let item = match &definition.kind {
            TypeDefKind::Record(record) => self.record(id, record),
            TypeDefKind::Enum(cases) => self.enumeration(id, cases),
            _ => return quote!(),
        };
        let doc = doc(&definition.docs, self.name_of(id));
        quote!(#doc #item)
    }

    fn record(&self, id: TypeId, record: &Record) -> TokenStream {
        let name = camel(self.name_of(id));
        let size = Literal::usize_unsuffixed(self.size_of(Type::Id(id)));
        let fields: Vec<_> = record.fields.iter().map(|field| snake(&field.name)).collect();
        let types = record.fields.iter().map(|field| self.rust_type(field.ty));
        let offsets = self.sizes.field_offsets(record.fields.iter().map(|field| &field.ty));
        let offsets: Vec<_> =
            offsets.iter().map(|(at, _)| Literal::usize_unsuffixed(at.size_wasm32())).collect();
        quote! {
            #[derive(Clone, Copy, Debug, PartialEq)]
            pub struct #name { #(pub #fields: #types),* }

            impl GuestValue for #name {
                const SIZE: usize = #size;
                #[inline]
                fn decode(bytes: &[u8]) -> Result<Self> {
                    Ok(Self { #(#fields: GuestValue::decode(&bytes[#offsets..])?),* })
                }
                #[inline]
                fn encode(&self, bytes: &mut [u8]) {
                    #(self.#fields.encode(&mut bytes[#offsets..]);)*
                }
            }
        }
    }

    fn enumeration(&self, id: TypeId, cases: &Enum) -> TokenStream {
        assert_eq!(self.size_of(Type::Id(id)), 1, "an enum has at most 256 cases");
        let text = self.name_of(id);
        let name = camel(text);
        let variants: Vec<_> = cases.cases.iter().map(|case| camel(&case.name)).collect();
        let docs = cases.cases.iter().map(|case| doc(&case.docs, &case.name));
        let indices = (0..variants.len()).map(Literal::usize_unsuffixed);
        quote! {
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
            pub enum #name { #(#docs #variants),* }

            impl #name {
                #[inline]
                pub(crate) fn from_index(index: u32) -> Result<Self> {
                    match index {
                        #(#indices => Ok(Self::#variants),)*
                        _ => Err(crate::guest::no_such_case(#text, index)),
                    }
                }
            }

            impl GuestValue for #name {
                const SIZE: usize = 1;
                #[inline]
                fn decode(bytes: &[u8]) -> Result<Self> {
                    Self::from_index(bytes[0].into())
                }
                #[inline]
                fn encode(&self, bytes: &mut [u8]) {
                    bytes[0] = *self as u8;
                }
            }
        }
    }
}
