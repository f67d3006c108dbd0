//! Lets a file call a function with other types than it has elsewhere in that file, as old C does
//! without prototypes: with an `int` for a `long`, or with 0 in one call and a pointer in the next.
//!
//! LLVM would make such a call trap. Through a pointer it works, since the loader adapts those calls.

use std::collections::{HashMap, HashSet};

use crate::ir::outermost_lists;

/// The kinds of a function's result and parameters, as far as WebAssembly tells them apart.
type Signature<'a> = Vec<&'a [u8]>;

/// A function's definition or declaration, or a direct call of it.
struct Mention<'a> {
    /// With its `@`, and where that starts in the line.
    name: &'a [u8],
    at: usize,
    signature: Signature<'a>,
}

fn kind(written: &[u8]) -> &[u8] {
    match written {
        b"i1" | b"i8" | b"i16" => b"i32",
        b"ptr" => b"i64",
        other => other,
    }
}

/// `None` for a variadic function too. A name in quotes is C++'s, whose calls always match.
fn mention(line: &[u8]) -> Option<Mention<'_>> {
    let at = line.iter().position(|&byte| byte == b'@')?;
    let list = outermost_lists(line).into_iter().find(|list| list[0].0 > at)?;
    let name = &line[at..list[0].0 - 1];
    let result = line[..at].trim_ascii_end().rsplit(|&byte| byte == b' ').next()?;
    let first_word = |&(start, end): &(usize, usize)| {
        line[start..end].trim_ascii_start().split(|&byte| byte == b' ').next()
    };
    let types = [result].into_iter().chain(list.iter().filter_map(first_word));
    let signature: Signature = types.map(kind).collect();
    let is_variadic = result.ends_with(b"...)") || signature.contains(&&b"..."[..]);
    let is_plain = !name.iter().any(|byte| b" \",".contains(byte)) && !name.starts_with(b"@llvm.");
    (is_plain && !is_variadic).then_some(Mention { name, at, signature })
}

fn direct_call(line: &[u8]) -> Option<Mention<'_>> {
    let call = line.starts_with(b"  ").then(|| mention(line))??;
    let mut words = line[..call.at].split(|&byte| byte == b' ');
    words.any(|word| word == b"call" || word == b"invoke").then_some(call)
}

/// Each name that stands somewhere without a list after it, and so for its address.
fn addresses(ir: &[u8]) -> HashSet<&[u8]> {
    let starts = ir.iter().enumerate().filter(|&(_, &byte)| byte == b'@');
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.$".contains(byte);
    let address = |(start, _)| {
        let end = start + 1 + ir[start + 1..].iter().position(|byte| !is_in_name(byte))?;
        (ir[end] != b'(').then_some(&ir[start..end])
    };
    starts.filter_map(address).collect()
}

/// Rewrites the text of a module of LLVM IR.
pub fn make_indirect(ir: &[u8]) -> Vec<u8> {
    let lines = || ir.split_inclusive(|&byte| byte == b'\n');
    let heads = |keyword: &[u8]| -> HashMap<_, _> {
        let heads = lines().filter(|line| line.starts_with(keyword));
        heads.filter_map(mention).map(|it| (it.name, it.signature)).collect()
    };
    let (defined, mut declared, addresses) = (heads(b"define "), heads(b"declare "), addresses(ir));

    // Where a direct call does not fit another file's function, the linker gives that function the
    // address 0 in this file. So one whose type is in doubt and whose address is needed gets none.
    let mut always_indirect = HashSet::new();
    for call in lines().filter_map(direct_call).filter(|call| !defined.contains_key(call.name)) {
        let lacks_prototype = !declared.contains_key(call.name);
        // A function without a prototype gets the types of its first call.
        let signature = declared.entry(call.name).or_insert_with(|| call.signature.clone());
        if *signature != call.signature || lacks_prototype && addresses.contains(call.name) {
            always_indirect.insert(call.name);
        }
    }

    let mut rewritten = Vec::with_capacity(ir.len());
    for (number, line) in lines().enumerate() {
        let call = direct_call(line).filter(|call| match defined.get(call.name) {
            Some(signature) => *signature != call.signature,
            None => always_indirect.contains(call.name),
        });
        let Some(Mention { name, at, .. }) = call else {
            rewritten.extend(line);
            continue;
        };
        // The empty assembly hides the pointer's value, or the call would become direct again.
        let pointer = format!("%mismatched.{number}");
        let hide = format!("  {pointer} = call ptr asm \"\", \"=r,0\"(ptr ");
        let parts = [hide.as_bytes(), name, b")\n", &line[..at], pointer.as_bytes()];
        rewritten.extend(parts.concat());
        rewritten.extend(&line[at + name.len()..]);
    }
    rewritten
}
