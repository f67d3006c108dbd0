//! Maps an entry point's Rust signature to the C functions that it stands for.

use crate::source::{Parameter, Signature};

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

/// One form of an operation: its C name, its `Form` constructor and the parameters that it adds.
type Variant = (fn(&str) -> String, &'static str, &'static [(&'static str, &'static str)]);

const REQUEST: (&str, &str) = ("request", "Out<Request>");
const BLOCKING: Variant = (str::to_owned, "blocking", &[]);
const WITH_STATUS: Variant = (str::to_owned, "with_status", &[("status", "StatusOut")]);
const NONBLOCKING: Variant =
    (|name| format!("MPI_I{}", name["MPI_".len()..].to_lowercase()), "nonblocking", &[REQUEST]);
const FILE_NONBLOCKING: Variant =
    (|name| name.replace("File_", "File_i"), "nonblocking", &[REQUEST]);
const REQUEST_BASED: Variant =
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
        "AccessForm" => &[BLOCKING, REQUEST_BASED],
        "FileForm" => &[WITH_STATUS, FILE_NONBLOCKING],
        _ => return None,
    })
}

/// The C declarator for a Rust type, with `@` for the name. `large` selects the `_c` version.
pub fn declarator(kind: &str, large: bool) -> String {
    if let Some((outer, inner)) = kind.strip_suffix('>').and_then(|kind| kind.split_once('<')) {
        let inner = declarator(inner, large);
        return match outer {
            "In" => format!("const {}", inner.replace('@', "*@")),
            "Out" | "Nullable" => inner.replace('@', "*@"),
            "Array" => format!("const {inner}[]"),
            "ArrayOut" => format!("{inner}[]"),
            "Displacement" if large => "MPI_Aint @".into(),
            "Displacement" => "int @".into(),
            _ => panic!("{kind} has no C spelling"),
        };
    }
    match kind {
        "C" | "Bytes" if large => "MPI_Count @",
        "Bytes" => "MPI_Aint @",
        "i32" | "C" => "int @",
        "f64" => "double @",
        "Input" | "OpaqueInput" | "BytesIn" => "const void *@",
        "Address" | "AddressOut" | "BytesOut" | "Opaque" | "OpaqueOut" | "BoundObject" => "void *@",
        "Text" => "const char *@",
        "TextOut" => "char *@",
        "Argv" => "char **@",
        "Strings" => "char *@[]",
        "StringLists" => "char **@[]",
        "StatusOut" | "StatusesOut" => "MPI_Status *@",
        "FortranStatus" => "MPI_Fint @",
        "Weights" => "const int *@",
        "WeightsOut" => "int *@",
        "Ranges" => "int @[][3]",
        "Variadic" => "...",
        callback if callback.starts_with("MPI_") => return format!("{callback} *@"),
        other => return format!("MPI_{other} @"),
    }
    .into()
}

/// The C functions that an entry point stands for: each of its forms, with and without `_c`.
pub fn c_functions(signature: &Signature) -> Vec<Function> {
    let Signature { module, name, parameters, .. } = signature;
    let result = Some(signature.result.clone()).filter(|kind| kind != "Result");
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
                    rename(name),
                    shared.iter().cloned().chain(extra).collect(),
                    Some((*constructor, added.len())),
                )
            }))
        }
    };
    let widths: &[_] =
        if signature.is_generic { &[("", "::<i32>"), ("_c", "::<i64>")] } else { &[("", "")] };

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
