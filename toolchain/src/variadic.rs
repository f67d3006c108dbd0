//! Gives each variable argument of a call 8 bytes, as x86-64 does.
//!
//! Programs print a `long` with `%d` and an `int` with `%ld`, and on Linux get the right numbers.
//! WebAssembly packs variable arguments, so there every later one would be read from the wrong place.
//! This puts a zero after each argument of 4 bytes, and our `<stdarg.h>` makes `va_arg` step by 8.

/// The types that take 4 bytes among the arguments.
const NARROW: [&[u8]; 6] = [b"i1 ", b"i8 ", b"i16 ", b"i32 ", b"half ", b"float "];

/// Rewrites the text of a module of LLVM IR.
pub fn pad_calls(ir: &[u8]) -> Vec<u8> {
    let mut padded = Vec::with_capacity(ir.len());
    for line in ir.split_inclusive(|&byte| byte == b'\n') {
        // Only instructions are indented.
        let may_call = line.starts_with(b"  ") && line.windows(4).any(|part| part == b"...)");
        let mut from = 0;
        for end in if may_call { narrow_argument_ends(line) } else { Vec::new() } {
            padded.extend([&line[from..end], b", i32 0"].concat());
            from = end;
        }
        padded.extend(&line[from..]);
    }
    padded
}

/// A call of a variadic function reads `call RESULT (FIXED, ...) CALLEE(ARGUMENTS)`.
fn narrow_argument_ends(line: &[u8]) -> Vec<usize> {
    let mut lists = outermost_lists(line).into_iter();
    let item = |&(start, end): &(usize, usize)| line[start..end].trim_ascii_start();
    let Some(types) = lists.find(|list| list.last().is_some_and(|last| item(last) == b"..."))
    else {
        return Vec::new();
    };
    // A callee that is a constant expression has a list of its own, after a space.
    let arguments = lists.find(|list| line[list[0].0 - 2] != b' ').unwrap_or_default();
    let variable = arguments.iter().skip(types.len() - 1);
    let narrow = variable.filter(|at| NARROW.iter().any(|kind| item(at).starts_with(kind)));
    narrow.map(|&(_, end)| end).collect()
}

/// The start and the end of each item, of each list in parentheses that lies in no other bracket.
fn outermost_lists(line: &[u8]) -> Vec<Vec<(usize, usize)>> {
    let (mut lists, mut items) = (Vec::new(), Vec::new());
    let (mut depth, mut is_quoted, mut start) = (0, false, 0);
    for (at, &byte) in line.iter().enumerate() {
        match (byte, depth) {
            (b'"', _) => is_quoted = !is_quoted,
            _ if is_quoted => {}
            (b'(' | b'[' | b'{' | b'<', 0) => (depth, start, items) = (1, at + 1, Vec::new()),
            (b'(' | b'[' | b'{' | b'<', _) => depth += 1,
            (b',', 1) => items.push((std::mem::replace(&mut start, at + 1), at)),
            (b')', 1) => {
                items.push((start, at));
                lists.push(std::mem::take(&mut items));
                depth = 0;
            }
            (b')' | b']' | b'}' | b'>', 1..) => depth -= 1,
            _ => {}
        }
    }
    lists
}

#[cfg(test)]
mod tests {
    /// Each `|` marks where padding belongs.
    const LINES: &str = r#"declare i32 @printf(ptr, ...)
@text = constant [20 x i8] c"  (...) @f(i32 1)"
  %1 = tail call i32 (ptr, ...) @printf(ptr dereferenceable(1) @s, i32 noundef %a|, i64 2, double %x, i32 -1|), !dbg !7
  %2 = call range(i32 0, 9) i32 (i32, ptr, ...) @"odd(, name"(i32 1, ptr getelementptr (i8, ptr @s, i64 4), float %f|, i8 1|)
  invoke void (...) %callee(i32 1|, <4 x i32> <i32 1, i32 2, i32 3, i32 4>, i128 3) [ "funclet"(token %t) ]
  %3 = call { i32, i32 } ({ i32, i32 }, ...) inttoptr (i64 5 to ptr)({ i32, i32 } zeroinitializer, i16 7|)
  call void (ptr, ...) @none(ptr byval(%"pair<a, b>") %p)
  call void (...) @empty()
  call void @plain(i32 1, i32 2)
"#;

    #[test]
    fn only_narrow_variable_arguments_are_padded() {
        let padded = super::pad_calls(LINES.replace('|', "").as_bytes());
        assert_eq!(String::from_utf8(padded).unwrap(), LINES.replace('|', ", i32 0"));
    }
}
