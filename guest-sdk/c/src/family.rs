//! The macro for entry points that differ only in a few names.

/// Repeats functions for each row of a table. The first row names the columns:
///
/// ```text
/// family! {
///     [$name, $mode]
///     [MPI_Send, Standard]
///     [MPI_Ssend, Synchronous]
///     =>
///     pub fn $name(buf: Input, ...) -> Result { ... Mode::$mode ... }
/// }
/// ```
///
/// A cell is one token. `build/family.rs` makes the same substitutions, to read the signatures.
macro_rules! family {
    ([$($dollar:tt $column:ident),+] $([$($cell:tt),+])+ => $($functions:tt)+) => {
        macro_rules! row {
            ($($dollar $column:tt),+) => { $($functions)+ };
        }
        $(row!($($cell),+);)+
    };
}

pub(crate) use family;
