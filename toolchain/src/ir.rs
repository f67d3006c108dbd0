//! Reads the lists in a line of LLVM IR, such as a call's arguments.

/// The start and the end of each item, of each list in parentheses that lies in no other bracket.
pub fn outermost_lists(line: &[u8]) -> Vec<Vec<(usize, usize)>> {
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
