//! The text of the LLVM IR that flang writes, in the pieces that the rewriting needs.

use std::fmt::{self, Display, Formatter};

use crate::ir::outermost_lists;

pub struct Module {
    /// All lines that are not in a function's definition.
    pub lines: Vec<String>,
    pub functions: Vec<Function>,
}

pub struct Function {
    pub head: Call,
    pub body: Vec<String>,
}

/// A line with a list of arguments or parameters: a call, a declaration or a definition's first.
#[derive(Clone)]
pub struct Call {
    /// All that comes before the parenthesis.
    pub start: String,
    pub items: Vec<String>,
    pub end: String,
}

impl Call {
    pub fn parse(line: &str) -> Option<Self> {
        let is_call = line.starts_with("  ") && line.contains(" call ");
        if !is_call && !line.starts_with("declare ") && !line.starts_with("define ") {
            return None;
        }
        let list = outermost_lists(line.as_bytes()).pop()?;
        let items = list.iter().map(|&(start, end)| line[start..end].trim().to_owned());
        Some(Self {
            start: line[..list.first()?.0 - 1].into(),
            items: items.filter(|item| !item.is_empty()).collect(),
            end: line[list.last()?.1 + 1..].into(),
        })
    }

    /// The function's name with its `@`, or for an indirect call the pointer with its `%`.
    pub fn name(&self) -> &str {
        self.start.rsplit(' ').next().unwrap_or_default()
    }

    /// The end of an instruction that is to have this call's line in the source.
    pub fn location(&self) -> &str {
        let start = self.end.find(", !dbg ").unwrap_or(self.end.len());
        let rest = &self.end[start..];
        &rest[..rest.match_indices(',').nth(1).map_or(rest.len(), |(end, _)| end)]
    }
}

impl Display for Call {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}({}){}", self.start, self.items.join(", "), self.end)
    }
}

impl Function {
    /// Adds instructions that run first.
    pub fn prepend(&mut self, instructions: impl IntoIterator<Item = String>) {
        let after_label = usize::from(self.body.first().is_some_and(|line| !line.starts_with(' ')));
        self.body.splice(after_label..after_label, instructions);
    }

    /// Lets `rewrite` replace any call with one or more lines.
    pub fn rewrite_calls(&mut self, mut rewrite: impl FnMut(Call) -> Option<String>) {
        for line in &mut self.body {
            if let Some(new) = Call::parse(line).and_then(&mut rewrite) {
                *line = new;
            }
        }
    }
}

impl Module {
    pub fn parse(text: &str) -> Self {
        let mut module = Self { lines: Vec::new(), functions: Vec::new() };
        let mut lines = text.lines().map(String::from);
        while let Some(line) = lines.next() {
            match Call::parse(&line).filter(|_| line.starts_with("define ")) {
                Some(head) => {
                    let body = lines.by_ref().take_while(|line| line != "}").collect();
                    module.functions.push(Function { head, body });
                }
                None => module.lines.push(line),
            }
        }
        module
    }

    pub fn rewrite_declarations(&mut self, mut rewrite: impl FnMut(&mut Call)) {
        for line in &mut self.lines {
            if let Some(mut declaration) = Call::parse(line) {
                rewrite(&mut declaration);
                *line = declaration.to_string();
            }
        }
    }

    /// A field of the node of debug information that has a name such as `!12`.
    fn field(&self, node: &str, field: &str) -> Option<&str> {
        let start = format!("{node} = ");
        let line = self.lines.iter().find(|line| line.starts_with(&start))?;
        let value = line.split_once(&format!("{field}: "))?.1;
        match value.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => value.split([',', ')']).next(),
        }
    }

    /// A compiler's warning about a call.
    pub fn warning(&self, call: &Call, text: &str) -> String {
        let place = || {
            let node = call.location().rsplit(' ').next()?;
            let file = self.field(self.field(self.field(node, "scope")?, "file")?, "filename")?;
            Some(format!("{}:{}: ", unescaped(file), self.field(node, "line")?))
        };
        format!("{}warning: {text}\n", place().unwrap_or_default())
    }
}

/// IR writes each byte outside ASCII as a backslash and two hexadecimal digits.
fn unescaped(text: &str) -> String {
    let mut pieces = text.split('\\');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].iter().chain(&piece.as_bytes()[2..])),
            None => bytes.extend(piece.as_bytes()),
        }
    }
    String::from_utf8_lossy(&bytes).into()
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        // A type must be defined before a function uses it.
        self.lines.iter().try_for_each(|line| writeln!(f, "{line}"))?;
        for function in &self.functions {
            writeln!(f, "{}\n{}\n}}", function.head, function.body.join("\n"))?;
        }
        Ok(())
    }
}
