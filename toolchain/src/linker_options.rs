//! Drops the options of GNU's linker that mean nothing for a module, and that wasm-ld would refuse.

/// Without their dashes, since the linker takes one or two.
const DROPPED: &[&str] = &[
    // wasm-ld searches all libraries, whatever their order.
    "start-group",
    "end-group",
    "(",
    ")",
    // An undefined symbol is an error anyway.
    "no-undefined",
    // These concern shared libraries.
    "as-needed",
    "no-as-needed",
    "allow-shlib-undefined",
    "no-allow-shlib-undefined",
    "copy-dt-needed-entries",
    "enable-new-dtags",
    "disable-new-dtags",
    "Bsymbolic-functions",
    // These concern the layout of an ELF file.
    "sort-common",
    "warn-common",
];
/// Each has a value, after `=` or as the next word.
const DROPPED_WITH_VALUE: &[&str] = &["rpath", "rpath-link", "R", "hash-style"];
const DROPPED_AFTER_Z: &[&str] =
    &["relro", "norelro", "now", "lazy", "defs", "noexecstack", "origin"];

/// Reads the linker's words in their order. An option and its value may lie in two of the compiler's
/// arguments, as in `-Wl,-rpath -Wl,/lib`.
#[derive(Default)]
pub struct LinkerOptions {
    awaited: Awaited,
}

#[derive(Default)]
enum Awaited {
    #[default]
    Option,
    DroppedValue,
    /// What follows `-z`.
    Keyword,
}

impl LinkerOptions {
    /// What the linker is to get for its next word.
    pub fn translate<'a>(&mut self, word: &'a str) -> Vec<&'a str> {
        let name = word.strip_prefix("--").or(word.strip_prefix('-')).unwrap_or_default();
        match std::mem::take(&mut self.awaited) {
            Awaited::DroppedValue => {}
            Awaited::Keyword if DROPPED_AFTER_Z.contains(&word) => {}
            Awaited::Keyword => return vec!["-z", word],
            Awaited::Option if name == "z" => self.awaited = Awaited::Keyword,
            Awaited::Option if DROPPED_WITH_VALUE.contains(&name) => {
                self.awaited = Awaited::DroppedValue
            }
            Awaited::Option => {
                let has_dropped_value =
                    name.split_once('=').is_some_and(|it| DROPPED_WITH_VALUE.contains(&it.0));
                if !has_dropped_value && !DROPPED.contains(&name) {
                    return vec![word];
                }
            }
        }
        Vec::new()
    }
}
