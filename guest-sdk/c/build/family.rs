//! Expands the `family!` macro of `src/family.rs`, since `syn` expands no macros.

/// The functions that a call of the macro stands for, given the text between its braces.
pub fn expand(call: &str) -> syn::Result<Vec<syn::Item>> {
    let (table, functions) = call.split_once("=>").expect("`=>` follows the table");
    let mut rows = table
        .split('[')
        .skip(1)
        .map(|row| Vec::from_iter(row.split(',').map(|cell| cell.trim_matches([' ', '$', ']']))));
    let columns = rows.next().expect("the first row names the columns");
    let mut source = String::new();
    for row in rows {
        let mut pieces = functions.split('$').map(str::trim_start);
        source.extend(pieces.next());
        for piece in pieces {
            let rest = piece.trim_start_matches(|it: char| it.is_alphanumeric() || it == '_');
            let name = &piece[..piece.len() - rest.len()];
            let column = columns.iter().position(|column| *column == name);
            source.extend([row[column.expect("a column's name follows `$`")], rest]);
        }
    }
    Ok(syn::parse_file(&source)?.items)
}
