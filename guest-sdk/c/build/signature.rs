//! Reads an entry point's Rust signature as the C functions that it stands for.

use quote::ToTokens;

/// One C function.
pub struct Function {
    pub name: String,
    pub module: String,
    /// The Rust function that does the work, with its type argument.
    pub callee: String,
    pub parameters: Vec<Parameter>,
    /// The constructor of the callee's `Form`, and how many of the last parameters it takes.
    pub form: Option<(&'static str, usize)>,
    /// `None` for an error code.
    pub result: Option<String>,
    pub large: bool,
}

/// A parameter's name, and its Rust type without spaces.
#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    pub kind: String,
}

/// One form of an operation: its C name, its `Form` constructor and the parameters that it adds.
type Variant = (fn(&str) -> String, &'static str, &'static [(&'static str, &'static str)]);

const REQUEST: (&str, &str) = ("request", "Out<Request>");
const BLOCKING: Variant = (str::to_owned, "blocking", &[]);
const WITH_STATUS: Variant = (str::to_owned, "with_status", &[("status", "StatusOut")]);
const NONBLOCKING: Variant =
    (|name| format!("MPI_I{}", name["MPI_".len()..].to_lowercase()), "nonblocking", &[REQUEST]);
const FILE_NONBLOCKING: Variant =
    (|name| name.replace("File_", "File_i"), "nonblocking", &[REQUEST]);
const TRACKED: Variant =
    (|name| format!("MPI_R{}", name["MPI_".len()..].to_lowercase()), "nonblocking", &[REQUEST]);
const PERSISTENT: Variant = (|name| format!("{name}_init"), "persistent", &[REQUEST]);
const WITH_INFO: Variant = (PERSISTENT.0, "with_info", &[("info", "Info"), REQUEST]);

/// The forms that the type of a last parameter asks for.
fn variants(kind: &str) -> Option<&'static [Variant]> {
    Some(match kind {
        "SendForm" => &[BLOCKING, NONBLOCKING, PERSISTENT],
        "ReceiveForm" => &[WITH_STATUS, NONBLOCKING, PERSISTENT],
        "OneShotForm" => &[WITH_STATUS, NONBLOCKING],
        "CollectiveForm" => &[BLOCKING, NONBLOCKING, WITH_INFO],
        "AccessForm" => &[BLOCKING, TRACKED],
        "FileForm" => &[WITH_STATUS, FILE_NONBLOCKING],
        _ => return None,
    })
}

/// How C spells a Rust type, with `@` for the name, in the usual function or its large-count twin.
pub fn declarator(kind: &str, large: bool) -> String {
    if let Some((outer, inner)) = kind.strip_suffix('>').and_then(|kind| kind.split_once('<')) {
        let inner = declarator(inner, large);
        return match outer {
            "In" => format!("const {}", inner.replace('@', "*@")),
            "Out" | "Nullable" => inner.replace('@', "*@"),
            "Array" => format!("const {inner}[]"),
            "ArrayOut" => format!("{inner}[]"),
            "Bytes" if large => inner,
            "Bytes" => "MPI_Aint @".into(),
            _ => panic!("{kind} has no C spelling"),
        };
    }
    match kind {
        "C" if large => "MPI_Count @",
        "Displacement" if large => "MPI_Aint @",
        "i32" | "C" | "Displacement" => "int @",
        "f64" => "double @",
        "Input" => "const void *@",
        "Address" | "AddressOut" | "Bits" => "void *@",
        "Text" => "const char *@",
        "TextOut" => "char *@",
        "Argv" => "char **@",
        "Strings" => "char *@[]",
        "StringLists" => "char **@[]",
        "StatusOut" | "StatusesOut" => "MPI_Status *@",
        "Weights" => "const int *@",
        "WeightsOut" => "int *@",
        "Ranges" => "int @[][3]",
        "Variadic" => "...",
        callback if callback.starts_with("MPI_") => return format!("{callback} *@"),
        other => return format!("MPI_{other} @"),
    }
    .into()
}

fn spelled(tokens: impl ToTokens) -> String {
    tokens.to_token_stream().to_string().replace(' ', "")
}

pub fn functions_in(module: &str, file: &syn::File) -> Vec<Function> {
    let entry_points = file.items.iter().filter_map(|item| match item {
        syn::Item::Fn(function) if function.sig.ident.to_string().starts_with("MPI_") => {
            Some(&function.sig)
        }
        _ => None,
    });
    entry_points.flat_map(|signature| expand(module, signature)).collect()
}

fn expand(module: &str, signature: &syn::Signature) -> Vec<Function> {
    let name = signature.ident.to_string();
    let parameter = |input: &syn::FnArg| match input {
        syn::FnArg::Typed(input) => Parameter {
            name: spelled(&input.pat).trim_matches('_').into(),
            kind: spelled(&input.ty),
        },
        syn::FnArg::Receiver(_) => unreachable!("{name} is a free function"),
    };
    let parameters: Vec<_> = signature.inputs.iter().map(parameter).collect();
    let result = Some(spelled(&signature.output).replace("->", "")).filter(|kind| kind != "Result");

    let forms = match parameters
        .split_last()
        .and_then(|(last, rest)| Some((variants(&last.kind)?, rest)))
    {
        None => vec![(name.clone(), parameters.clone(), None)],
        Some((variants, shared)) => {
            Vec::from_iter(variants.iter().map(|(rename, constructor, added)| {
                let extra = added
                    .iter()
                    .map(|&(name, kind)| Parameter { name: name.into(), kind: kind.into() });
                (
                    rename(&name),
                    shared.iter().cloned().chain(extra).collect(),
                    Some((*constructor, added.len())),
                )
            }))
        }
    };
    let widths: &[_] = if signature.generics.params.is_empty() {
        &[("", "")]
    } else {
        &[("", "::<i32>"), ("_c", "::<i64>")]
    };

    let mut functions = Vec::new();
    for (form_name, parameters, form) in forms {
        functions.extend(widths.iter().map(|(suffix, argument)| Function {
            name: format!("{form_name}{suffix}"),
            module: module.into(),
            callee: format!("{name}{argument}"),
            parameters: parameters.clone(),
            form,
            result: result.clone(),
            large: !suffix.is_empty(),
        }));
    }
    functions
}
