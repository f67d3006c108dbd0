//! Gives each variable argument of a call 8 bytes, as x86-64 does.
//!
//! Programs print a `long` with `%d` and an `int` with `%ld`, and on Linux get the right numbers.
//! WebAssembly packs variable arguments, so there every later one would be read from the wrong place.
//! This puts a zero after each argument of 4 bytes, and our `<stdarg.h>` makes `va_arg` step by 8.
//!
//! A call with no variable argument gets a zero. Functions such as `fcntl` read one whether or not it
//! is there, and WebAssembly would pass them a null pointer to read it from.

use crate::ir::outermost_lists;

/// The types that take 4 bytes among the arguments.
const NARROW: [&[u8]; 6] = [b"i1 ", b"i8 ", b"i16 ", b"i32 ", b"half ", b"float "];

/// Rewrites the text of a module of LLVM IR.
pub fn pad_calls(ir: &[u8]) -> Vec<u8> {
    let mut padded = Vec::with_capacity(ir.len());
    for line in ir.split_inclusive(|&byte| byte == b'\n') {
        // Only instructions are indented.
        let may_call = line.starts_with(b"  ") && line.windows(4).any(|part| part == b"...)");
        let mut from = 0;
        for (end, padding) in if may_call { paddings(line) } else { Vec::new() } {
            padded.extend([&line[from..end], padding.as_bytes()].concat());
            from = end;
        }
        padded.extend(&line[from..]);
    }
    padded
}

/// What to insert, and where. A call of a variadic function reads
/// `call RESULT (FIXED, ...) CALLEE(ARGUMENTS)`.
fn paddings(line: &[u8]) -> Vec<(usize, &'static str)> {
    let mut lists = outermost_lists(line).into_iter();
    let item = |&(start, end): &(usize, usize)| line[start..end].trim_ascii_start();
    let Some(types) = lists.find(|list| list.last().is_some_and(|last| item(last) == b"..."))
    else {
        return Vec::new();
    };
    // A callee that is a constant expression has a list of its own, after a space.
    let arguments = lists.find(|list| line[list[0].0 - 2] != b' ').unwrap_or_default();
    match arguments.last() {
        Some(last) if item(last).is_empty() => return vec![(last.1, "i64 0")],
        Some(last) if arguments.len() < types.len() => return vec![(last.1, ", i64 0")],
        _ => {}
    }
    let variable = arguments.iter().skip(types.len() - 1);
    let narrow = variable.filter(|at| NARROW.iter().any(|kind| item(at).starts_with(kind)));
    narrow.map(|&(_, end)| (end, ", i32 0")).collect()
}

#[cfg(test)]
mod tests {
    /// `|` marks where padding belongs, and `$` and `^` where a missing argument does.
    const LINES: &str = r#"declare i32 @printf(ptr, ...)
@text = constant [20 x i8] c"  (...) @f(i32 1)"
  %1 = tail call i32 (ptr, ...) @printf(ptr dereferenceable(1) @s, i32 noundef %a|, i64 2, double %x, i32 -1|), !dbg !7
  %2 = call range(i32 0, 9) i32 (i32, ptr, ...) @"odd(, name"(i32 1, ptr getelementptr (i8, ptr @s, i64 4), float %f|, i8 1|)
  invoke void (...) %callee(i32 1|, <4 x i32> <i32 1, i32 2, i32 3, i32 4>, i128 3) [ "funclet"(token %t) ]
  %3 = call { i32, i32 } ({ i32, i32 }, ...) inttoptr (i64 5 to ptr)({ i32, i32 } zeroinitializer, i16 7|)
  call void (ptr, ...) @none(ptr byval(%"pair<a, b>") %p$)
  call void (...) @empty(^)
  call void @plain(i32 1, i32 2)
"#;

    #[test]
    fn only_narrow_variable_arguments_are_padded() {
        let padded = super::pad_calls(LINES.replace(['|', '$', '^'], "").as_bytes());
        let wanted = LINES.replace('|', ", i32 0").replace('$', ", i64 0").replace('^', "i64 0");
        assert_eq!(String::from_utf8(padded).unwrap(), wanted);
    }
}
