//! A Python script in the form of a module, so that it can go wherever one goes.
//!
//! It has no code, only custom sections. The first, `rmpi.python`, lists the folders and wheels for
//! `sys.path`, each followed by a NUL. Each other is a file, named `rmpi.python/` and its path. A host runs
//! an interpreter in its place, to which it passes all of these bytes.
//!
//! The interpreter's sites are positions: the files that end in `.py` follow each other, each taking
//! one more position than it has bytes, and a line's number is added to its file's first position.

use std::collections::HashSet;

use rmpi_engine::debug::Site;
use wasm_encoder::{CustomSection, Module};
use wasmparser::{Parser, Payload};

use crate::Frame;

const SECTION: &str = "rmpi.python";

/// So many bytes at a module's start are enough for [`is_script`].
pub const SIGNATURE_BYTES: usize = 8 + 1 + 5 + 1 + SECTION.len();

/// A script with one of these words gets the interpreter that has threads.
const THREAD_WORDS: [&str; 7] = [
    "threading",
    "_thread",
    "concurrent",
    "futures",
    "asyncio",
    "multiprocessing",
    "QueueListener",
];
/// One with any of these may meet other jobs.
const DYNAMIC_WORDS: [&str; 11] = [
    "Spawn",
    "Spawn_multiple",
    "Open_port",
    "Accept",
    "Connect",
    "Join",
    "Publish_name",
    "Lookup_name",
    "Unpublish_name",
    "futures",
    "MPIPoolExecutor",
];

/// The runs of letters, digits and underscores in a source.
pub fn words(source: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    source.split(move |byte| !is_part(byte)).filter(|word| !word.is_empty())
}

/// Whether a file's name is `python`, `python3` or `python3.13`.
pub fn is_interpreter(name: &str) -> bool {
    name.strip_prefix("python")
        .is_some_and(|it| it.chars().all(|it| it.is_ascii_digit() || it == '.'))
}

/// Whether a module that starts with these bytes is a script.
pub fn is_script(start: &[u8]) -> bool {
    let Some(section) = start.strip_prefix(&Module::HEADER).and_then(|it| it.strip_prefix(&[0]))
    else {
        return false;
    };
    let after_size =
        section.iter().position(|byte| byte & 0x80 == 0).map(|last| &section[last + 1..]);
    after_size
        .is_some_and(|it| it.starts_with(&[&[SECTION.len() as u8], SECTION.as_bytes()].concat()))
}

/// Makes a script of the entries of `sys.path`, and of files by their paths.
pub fn pack<'a>(
    search_path: &[String],
    files: impl IntoIterator<Item = (&'a str, &'a [u8])>,
) -> Vec<u8> {
    let (mut module, entries) = (Module::new(), search_path.iter().map(|it| format!("{it}\0")));
    module.section(&CustomSection {
        name: SECTION.into(),
        data: String::from_iter(entries).into_bytes().into(),
    });
    for (path, contents) in files {
        module.section(&CustomSection {
            name: format!("{SECTION}/{path}").into(),
            data: contents.into(),
        });
    }
    module.finish()
}

/// The sources of a script.
pub struct Script<'a> {
    sources: Vec<(&'a str, &'a [u8])>,
    /// The words of a wheel cannot be seen.
    has_wheel: bool,
}

impl<'a> Script<'a> {
    /// `None` for any other module. Whatever follows a damaged section is left out.
    pub fn read(module: &'a [u8]) -> Option<Self> {
        if !is_script(module) {
            return None;
        }
        let file = |payload| match payload {
            Payload::CustomSection(it) => {
                Some((it.name().strip_prefix(SECTION)?.strip_prefix('/')?, it.data()))
            }
            _ => None,
        };
        let mut sources =
            Vec::from_iter(Parser::new(0).parse_all(module).map_while(Result::ok).filter_map(file));
        let has_wheel = sources.iter().any(|(path, _)| path.ends_with(".whl"));
        sources.retain(|(path, _)| path.ends_with(".py"));
        Some(Self { sources, has_wheel })
    }

    fn mentions(&self, any: &[&str]) -> bool {
        let wanted: HashSet<_> = any.iter().map(|word| word.as_bytes()).collect();
        self.sources.iter().flat_map(|(_, source)| words(source)).any(|word| wanted.contains(word))
    }

    /// The file name of the interpreter that it needs.
    pub fn interpreter(&self) -> &'static str {
        if self.has_wheel || self.mentions(&THREAD_WORDS) {
            "python-threads.wasm"
        } else {
            "python.wasm"
        }
    }

    /// Whether it may open ports, use names or spawn.
    pub fn is_dynamic(&self) -> bool {
        self.mentions(&DYNAMIC_WORDS)
    }

    /// The line that a site stands for.
    pub fn place(&self, site: Site) -> Option<Frame> {
        let mut line = site.address() as usize;
        let &(path, source) = self.sources.iter().find(|(_, source)| {
            let rest = line.checked_sub(source.len() + 1).filter(|&rest| rest > 0);
            rest.inspect(|&rest| line = rest).is_none()
        })?;
        let source = String::from_utf8_lossy(source);
        let lines = Vec::from_iter(source.trim_start_matches('\u{feff}').lines().take(line));
        let text = lines
            .get(line.checked_sub(1)?)?
            .trim()
            .chars()
            .take(crate::backtrace::MAX_LINE_CHARS)
            .collect();
        let function = enclosing_function(&lines).unwrap_or("<module>").into();
        Some(Frame { function, file: Some(path.into()), line: Some(line as u32), text: Some(text) })
    }
}

/// The innermost `def` that the last of these lines is indented under.
fn enclosing_function<'a>(lines: &[&'a str]) -> Option<&'a str> {
    let mut indent = usize::MAX;
    lines.iter().rev().find_map(|line| {
        let code = line.trim_start();
        let own = line.len() - code.len();
        if own >= indent || code.is_empty() || code.starts_with(['#', ')']) {
            return None;
        }
        indent = own;
        code.trim_start_matches("async ")
            .strip_prefix("def ")?
            .split(['(', '['])
            .next()
            .map(str::trim)
    })
}
