//! WebAssembly has no common symbols, which `-fcommon` and OpenMP's critical sections make. Weak ones
//! are merged by the linker in the same way.

/// Rewrites the text of a module of LLVM IR.
pub fn make_weak(ir: &[u8]) -> Vec<u8> {
    let weaken = |line: &[u8]| {
        let (name, rest) = str::from_utf8(line).ok()?.split_once(" = ")?;
        let rest = rest.strip_prefix("common ").filter(|_| name.starts_with('@'))?;
        Some(format!("{name} = weak {rest}").into_bytes())
    };
    let lines = ir.split_inclusive(|&byte| byte == b'\n');
    lines.flat_map(|line| weaken(line).unwrap_or_else(|| line.into())).collect()
}
