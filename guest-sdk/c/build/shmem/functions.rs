//! Expands a row of the table into C: prototypes, definitions and a generic name.

use super::table::Row;
use super::types::Type;

/// A C function, in parts so that the profiling interface's `p` can go before its name.
pub struct Function {
    result: String,
    name: String,
    parameters: String,
    body: String,
}

impl Function {
    pub fn prototype(&self, prefix: &str) -> String {
        format!("{}{prefix}{}({})", self.result, self.name, self.parameters)
    }

    /// The function under its profiling name, and a weak alias that a program may replace.
    pub fn definition(&self) -> String {
        let name = &self.name;
        let mut pieces = self.body.split('$');
        let mut body = pieces.next().unwrap_or_default().to_string();
        for (entry, rest) in pieces.map(|piece| piece.split_once('(').expect("a call follows $")) {
            let comma = if rest.starts_with(')') { "" } else { ", " };
            body += &format!("rmpi_shmem_{entry}({name:?}{comma}{rest}");
        }
        format!(
            "{} {{ {body} }}\n__attribute__((weak, alias(\"p{name}\"))) {};\n",
            self.prototype("p"),
            self.prototype("")
        )
    }
}

impl Row {
    fn takes_context(&self) -> bool {
        self.body.contains("(ctx")
    }

    fn types(&self) -> impl Iterator<Item = &'static Type> {
        self.types.iter().copied().flatten()
    }

    /// The result, the name and the parameters, with their placeholders.
    fn parts(&self) -> (&str, &str, &str) {
        let (head, parameters) = self.prototype.split_once('(').expect("a prototype");
        let (result, name) = head.split_at(head.rfind([' ', '*']).expect("a result") + 1);
        (result, name, parameters.trim_end_matches(')'))
    }

    fn function(&self, of: &Type, with_context: bool) -> Function {
        let fill = |text: &str| {
            text.replace('@', of.name).replace("TYPE", of.spelling).replace("ELEMENT", of.datatype)
        };
        let (result, name, parameters) = self.parts();
        let [result, mut name, mut parameters, mut body] =
            [result, name, parameters, &self.body].map(fill);
        if with_context {
            name = name.replacen("shmem_", "shmem_ctx_", 1);
            parameters = format!("shmem_ctx_t ctx, {parameters}");
            parameters = parameters.strip_suffix(", void").unwrap_or(&parameters).into();
        } else {
            body = body.replace("(ctx", "(SHMEM_CTX_DEFAULT");
        }
        Function { result, name, parameters, body }
    }

    pub fn functions(&self) -> impl Iterator<Item = Function> {
        let forms: &[bool] = if self.takes_context() { &[false, true] } else { &[false] };
        forms.iter().flat_map(move |&form| self.types().map(move |of| self.function(of, form)))
    }

    /// The C11 generic macro, which selects a function by the type of its first data pointer.
    pub fn generic(&self) -> Option<String> {
        let (_, name, parameters) = self.parts();
        if !name.contains("@_") || name.ends_with("_to_all") {
            return None;
        }
        let select = |object: &str, with_context| {
            let choice =
                |of: &Type| format!(", {}: {}", of.spelling, self.function(of, with_context).name);
            let choices: String = self.types().filter(|of| of.distinct).map(choice).collect();
            format!("_Generic(*{object}{choices})")
        };
        let first = "RMPI_SHMEM_FIRST(__VA_ARGS__, 0)";
        let function = if self.takes_context() {
            let data = "RMPI_SHMEM_AFTER_CONTEXT(__VA_ARGS__, 0)";
            let (given, default) = (select(data, true), select(data, false));
            format!("_Generic({first}, shmem_ctx_t: {given}, default: {default})")
        } else if parameters.starts_with("shmem_team_t") {
            select("RMPI_SHMEM_SECOND(__VA_ARGS__, 0)", false)
        } else {
            select(first, false)
        };
        Some(format!("#define {}(...) {function}(__VA_ARGS__)\n", name.replace("@_", "")))
    }
}
