//! Reads the few kinds of instruction that addresses, counters and checks are made of.

use super::function::names;
use crate::ir::outermost_lists;

pub struct Instruction<'a> {
    /// The value that it defines.
    pub name: Option<&'a str>,
    pub opcode: &'a str,
    /// The rest, split at its outermost commas, without metadata.
    pub items: Vec<&'a str>,
}

/// An operand that is an integer or a pointer.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub kind: &'a str,
    pub value: &'a str,
}

impl<'a> Operand<'a> {
    /// Reads an item such as `nsw i32 %x`, or `ptr noundef @y`.
    pub fn parse(item: &'a str) -> Option<Self> {
        let (word, rest) = item.split_once(' ')?;
        if word != "ptr" && bits(word).is_none() {
            return Self::parse(rest).filter(|_| word.chars().all(char::is_alphabetic));
        }
        let name = names(rest).last().filter(|name| rest.ends_with(name));
        Some(Self { kind: word, value: name.unwrap_or(rest) })
    }

    /// Another operand of the same type.
    pub fn with(self, value: &'a str) -> Self {
        Self { value, ..self }
    }
}

/// The width of an integer type.
pub fn bits(kind: &str) -> Option<u32> {
    kind.strip_prefix('i')?.parse().ok()
}

/// The items of the last list in parentheses.
fn list(text: &str) -> Vec<&str> {
    let items = outermost_lists(text.as_bytes()).pop().unwrap_or_default();
    items.into_iter().map(|(start, end)| text[start..end].trim()).collect()
}

fn split(text: &str) -> Vec<&str> {
    let items = outermost_lists(format!("({text})").as_bytes()).pop().unwrap_or_default();
    items.into_iter().map(|(start, end)| text[start - 1..end - 1].trim()).collect()
}

impl<'a> Instruction<'a> {
    pub fn parse(line: &'a str) -> Self {
        let name = names(line).next().filter(|_| line.starts_with('%'));
        let rest = &line[name.map_or(0, |name| name.len() + " = ".len())..];
        let rest = rest.strip_prefix("tail ").unwrap_or(rest);
        let (opcode, rest) = rest.split_once(' ').unwrap_or((rest, ""));
        let items = split(rest).into_iter().filter(|item| !item.starts_with('!')).collect();
        Self { name, opcode, items }
    }

    pub fn operand(&self, index: usize) -> Option<Operand<'a>> {
        Operand::parse(self.items.get(index)?)
    }

    /// The operands of an instruction such as `add` or `icmp`, where only the first has the type.
    pub fn pair(&self) -> Option<[Operand<'a>; 2]> {
        let left = self.operand(0)?;
        Some([left, left.with(self.items.get(1)?)])
    }

    /// The operand of a conversion.
    pub fn source(&self) -> Option<Operand<'a>> {
        Operand::parse(self.items.first()?.rsplit_once(" to ")?.0)
    }

    /// The name and the arguments of a direct call.
    pub fn call(&self) -> Option<(&'a str, Vec<&'a str>)> {
        let item = self.items.first().filter(|_| self.opcode == "call")?;
        let (before, callee) = item.split_once('@')?;
        names(before).next().is_none().then_some((callee.split_once('(')?.0, list(callee)))
    }

    /// For a call such as `llvm.sadd.with.overflow`: `add`, and the operands.
    pub fn checked_operation(&self) -> Option<(&'a str, [Operand<'a>; 2])> {
        let (callee, arguments) = self.call()?;
        let (operation, _) = callee.strip_prefix("llvm.s")?.split_once(".with.overflow.")?;
        Some((operation, [Operand::parse(arguments[0])?, Operand::parse(arguments[1])?]))
    }

    /// The condition of a branch that has one.
    pub fn condition(&self) -> Option<&'a str> {
        Some(self.operand(0).filter(|_| self.opcode == "br")?.value)
    }

    /// Each value of a `phi`, with the label that it comes from.
    pub fn incoming(&self) -> Option<Vec<(&'a str, &'a str)>> {
        let pair = |item: &&'a str| item.split_once("[ ")?.1.strip_suffix(" ]")?.rsplit_once(", ");
        self.items.iter().map(pair).collect()
    }

    /// The type of its value, if that is a number or a pointer, or a vector of those.
    pub fn result_type(&self) -> Option<&'a str> {
        let first = *self.items.first()?;
        match self.opcode {
            "icmp" | "fcmp" => {
                scalar_or_vector(first).filter(|it| !it.starts_with('<')).and(Some("i1"))
            }
            "getelementptr" => self.items.iter().all(|it| !it.starts_with('<')).then_some("ptr"),
            "select" => scalar_or_vector(self.items.get(1)?),
            "extractvalue" => {
                let fields = first.strip_prefix("{ ")?.split_once(" }")?.0;
                let index: usize =
                    self.items.get(1).filter(|_| self.items.len() == 2)?.parse().ok()?;
                scalar_or_vector(split(fields).get(index)?)
            }
            "trunc" | "zext" | "sext" | "fptrunc" | "fpext" | "fptoui" | "fptosi" | "uitofp"
            | "sitofp" | "ptrtoint" | "inttoptr" | "bitcast" => {
                scalar_or_vector(first.rsplit_once(" to ")?.1)
            }
            "phi" | "load" | "call" | "freeze" | "add" | "sub" | "mul" | "udiv" | "sdiv"
            | "urem" | "srem" | "shl" | "lshr" | "ashr" | "and" | "or" | "xor" | "fneg"
            | "fadd" | "fsub" | "fmul" | "fdiv" | "frem" | "insertelement" => {
                scalar_or_vector(first)
            }
            _ => None,
        }
    }
}

/// The type that an item starts with, after any flags.
fn scalar_or_vector(item: &str) -> Option<&str> {
    let (word, rest) = item.split_once(' ').unwrap_or((item, ""));
    match word {
        "ptr" | "float" | "double" | "fp128" => Some(word),
        _ if bits(word).is_some() => Some(word),
        _ if word.strip_prefix('<').is_some_and(|count| count.parse::<u32>().is_ok()) => {
            Some(&item[..=item.find('>')?])
        }
        _ if !word.is_empty() && word.chars().all(char::is_alphabetic) => scalar_or_vector(rest),
        _ => None,
    }
}
