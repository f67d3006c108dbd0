//! Turns code offsets of a running module into function names, files and lines.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;

use addr2line::Context;
use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian};
use rmpi_engine::Node;
use rmpi_engine::debug::Site;
use serde::{Deserialize, Serialize};
use wasmparser::{KnownCustom, Name, Parser, Payload, TypeRef};

use super::instrument::Instrumented;
use crate::python::Script;
use crate::{Backtrace, Frame, Variant, fortran};

/// The most calls that a backtrace holds, not counting inlined ones.
pub const MAX_FRAMES: usize = 100;

/// A rank's raw call stack, innermost first. Each entry is a function's index, and an offset in the
/// instrumented module.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stack(pub Vec<(u32, u32)>);

impl Stack {
    /// The offset of every entry from a runtime that names only functions, as WebKit does.
    pub const NO_OFFSET: u32 = u32::MAX;

    fn lacks_offsets(&self) -> bool {
        self.0.first().is_some_and(|&(_, offset)| offset == Self::NO_OFFSET)
    }
}

/// A module's names and line tables. Whatever is missing or damaged is left out.
pub(super) struct Names<'a> {
    functions: HashMap<u32, &'a str>,
    /// The address of the last instruction of each function that is not imported.
    ends: Vec<u32>,
    pub imported: usize,
    lines: Option<Context<EndianSlice<'a, LittleEndian>>>,
}

impl<'a> Names<'a> {
    pub fn read(module: &'a [u8]) -> Self {
        let (mut functions, mut sections) = (HashMap::new(), HashMap::new());
        let (mut ends, mut imported, mut code) = (Vec::new(), 0, 0);
        for payload in Parser::new(0).parse_all(module).map_while(Result::ok) {
            match &payload {
                Payload::ImportSection(imports) => {
                    let all = imports.clone().into_imports().map_while(Result::ok);
                    imported = all.filter(|it| matches!(it.ty, TypeRef::Func(_))).count();
                }
                Payload::CodeSectionStart { range, .. } => code = range.start,
                Payload::CodeSectionEntry(body) => ends.push((body.range().end - 1 - code) as u32),
                _ => {}
            }
            let Payload::CustomSection(section) = payload else { continue };
            sections.insert(section.name(), section.data());
            let KnownCustom::Name(parts) = section.as_known() else { continue };
            for part in parts.map_while(Result::ok) {
                if let Name::Function(map) = part {
                    let names = map.into_iter().map_while(Result::ok);
                    functions.extend(names.map(|it| (it.index, it.name)));
                }
            }
        }
        let Ok(dwarf) = Dwarf::load(|id| {
            let data = sections.get(id.name()).copied().unwrap_or_default();
            Ok::<_, Infallible>(EndianSlice::new(data, LittleEndian))
        });
        Self { functions, ends, imported, lines: Context::from_dwarf(dwarf).ok() }
    }

    pub fn functions_named(&self, is_sought: impl Fn(&str) -> bool) -> HashSet<u32> {
        self.functions.iter().filter(|(_, name)| is_sought(name)).map(|(&index, _)| index).collect()
    }

    pub fn symbol(&self, function: u32) -> Option<&str> {
        self.functions.get(&function).copied()
    }

    pub fn of(&self, function: u32) -> String {
        self.functions
            .get(&function)
            .map_or_else(|| format!("function {function}"), |it| demangle(it))
    }

    /// The frames at an address: those of inlined calls, innermost first, and then the function's
    /// own.
    pub fn frames(&self, function: u32, address: u32) -> Vec<Frame> {
        let mut frames = self.dwarf_frames(address).unwrap_or_default();
        match frames.last_mut() {
            // Line tables may have only the last part of a name, where the module has it whole.
            Some(own) if let Some(symbol) = self.symbol(function) => {
                let in_fortran =
                    own.file.as_ref().and_then(|file| fortran::procedure_name(symbol, file));
                own.function = in_fortran.map_or_else(|| demangle(symbol), Into::into);
            }
            Some(_) => {}
            None => frames.push(Frame::named(self.of(function))),
        }
        frames
    }

    /// A function's own frame, with its file but no line.
    pub fn frame_without_line(&self, function: u32) -> Frame {
        let end = (function as usize).checked_sub(self.imported).and_then(|it| self.ends.get(it));
        let own = end.and_then(|&end| self.frames(function, end).pop());
        Frame { line: None, ..own.unwrap_or_else(|| Frame::named(self.of(function))) }
    }

    fn dwarf_frames(&self, address: u32) -> Option<Vec<Frame>> {
        let mut found = self.lines.as_ref()?.find_frames(address.into()).skip_all_loads().ok()?;
        let mut frames = Vec::new();
        while let Some(frame) = found.next().ok()? {
            let (function, location) = (frame.function.as_ref(), frame.location.as_ref());
            let name = function.and_then(|function| function.raw_name().ok());
            frames.push(Frame {
                file: location.and_then(|location| location.file).map(Into::into),
                line: location.and_then(|location| location.line),
                ..Frame::named(name.map_or("a function".into(), |name| demangle(&name)))
            });
        }
        Some(frames)
    }
}

fn demangle(symbol: &str) -> String {
    match (symbol, symbol.rsplit_once("::h")) {
        ("__main_argc_argv" | "__original_main", _) => "main".into(),
        // One function has both names, and the module keeps only its profiling one.
        _ if symbol.starts_with("pshmem_") => symbol[1..].into(),
        // So have `malloc` and its kin, and the module keeps the C library's own.
        _ if let Some(name) = symbol.strip_prefix("__libc_") => name.into(),
        _ if let Some(name) = fortran::mpi_name(symbol) => name,
        // The linker demangles libmpi's Rust names as if they were C++, which leaves their hashes.
        (_, Some((name, hash))) if hash.len() == 16 && u64::from_str_radix(hash, 16).is_ok() => {
            name.into()
        }
        _ => rustc_demangle::try_demangle(symbol)
            .map_or_else(|_| symbol.into(), |name| format!("{name:#}")),
    }
}

/// Whether a module starts OpenSHMEM, and not MPI itself.
pub fn is_openshmem(module: &[u8]) -> bool {
    let functions = Names::read(module).functions;
    let has = |start| functions.values().any(|name| name.starts_with(start));
    has("rmpi_shmem_init") && !has("PMPI_Init")
}

/// Resolves the raw stacks and call sites that the ranks of one module report.
pub struct Symbols<'a> {
    names: Names<'a>,
    instrumented: Instrumented,
    /// A script has only sites. Its ranks' stacks are the interpreter's, and say nothing to its author.
    script: Option<Script<'a>>,
}

impl<'a> Symbols<'a> {
    /// Takes the original module, not the instrumented one.
    pub fn read(module: &'a [u8]) -> Self {
        Self::of_variant(module, Variant::default())
    }

    /// The same, for the stacks of a node's ranks. Those of a simulated job have run a metered module.
    pub fn on_node(module: &'a [u8], node: &Node) -> Self {
        Self::of_variant(
            module,
            Variant { is_metered: node.cluster.is_some(), ..Variant::default() },
        )
    }

    fn of_variant(module: &'a [u8], variant: Variant) -> Self {
        let names = Names::read(module);
        let mut instrumented = Instrumented::new(module, &names, variant).unwrap_or_default();
        instrumented.bytes = Vec::new();
        Self { instrumented, names, script: Script::read(module) }
    }

    fn calls(&self, stack: &Stack) -> impl Iterator<Item = (u32, u32)> {
        stack
            .0
            .iter()
            .filter(|_| self.script.is_none())
            .filter_map(|&call| self.instrumented.before_rewriting(call))
    }

    /// The calls of a stack, with those that were inlined.
    pub fn backtrace(&self, stack: &Stack) -> Backtrace {
        self.backtrace_near(stack, Site::UNKNOWN)
    }

    /// Where a stack lacks offsets, the `latest` site gives the line of the call that it stands for.
    fn backtrace_near(&self, stack: &Stack, latest: Site) -> Backtrace {
        let (mut site, mut inner) = (self.instrumented.sites.get(&latest), None);
        let first_added = self.instrumented.lowered.as_ref().map_or(u32::MAX, |it| it.first_added);
        let own = self.calls(stack).filter(|&(function, _)| function < first_added);
        let frames = own.flat_map(|(function, offset)| {
            if !stack.lacks_offsets() {
                return self.names.frames(function, self.instrumented.address(offset));
            }
            let call = (function, inner.replace(function));
            match site.take_if(|site| **site == call) {
                Some(_) => self.names.frames(function, latest.address()),
                None => vec![self.names.frame_without_line(function)],
            }
        });
        Backtrace(frames.collect())
    }

    /// The same for a rank that is in the MPI call at a site.
    pub fn backtrace_in_call(&self, stack: &Stack, call: Site) -> Backtrace {
        match &self.script {
            Some(script) => Backtrace(script.place(call).into_iter().collect()),
            None => self.backtrace_near(stack, call),
        }
    }

    /// The backtrace of a rank whose MPI call at the site `call` has raised a fatal error. A Rust
    /// program returns such an error before it exits, and an exception that nobody catches may have
    /// unwound the stack, so the frame of the failed call or of the `throw` is added.
    pub fn backtrace_of_error(&self, stack: &Stack, call: Site) -> Backtrace {
        let mut backtrace = self.backtrace_in_call(stack, call);
        if let Some((at, place)) = self.index_for(call, &backtrace).zip(self.place(call))
            && backtrace.0.get(at) != Some(&place)
        {
            backtrace.0.insert(at, place);
        }
        backtrace
    }

    /// Where the frame of the latest call site belongs, unless the error has nothing to do with it.
    fn index_for(&self, call: Site, backtrace: &Backtrace) -> Option<usize> {
        let frames = &backtrace.0;
        if !frames.iter().any(|frame| frame.function == "rmpi_libc_fail") {
            let own = frames.iter().position(Frame::is_user_code).unwrap_or(frames.len());
            return (!call.is_whole()).then_some(own);
        }
        // The C library fails for a false assertion too, long after the last site was stored.
        let start_up = backtrace.start_up();
        let own = frames[..start_up].iter().position(|frame| frame.file.is_some());
        let library = &frames[..own.unwrap_or(start_up)];
        let is_uncaught = library.iter().any(|frame| frame.function.contains("terminate"))
            || frames.get(library.len()).is_some_and(|it| it.function == "rmpi_libc_guard");
        let callee = self.instrumented.sites.get(&call)?.1?;
        (is_uncaught && Frame::named(self.names.of(callee)).throws()).then_some(library.len())
    }

    /// Whether the module has a 64-bit memory, in which a null pointer traps.
    pub fn traps_null(&self) -> bool {
        self.instrumented.lowered.is_some()
    }

    /// Whether a stack ends in the check that a copy or a fill makes for null pointers.
    pub fn has_found_null(&self, stack: &Stack) -> bool {
        let check = self.instrumented.lowered.as_ref().map(|layout| layout.null_access);
        self.calls(stack).next().is_some_and(|(function, _)| Some(function) == check)
    }

    /// Whether the module has names for its functions.
    pub fn has_names(&self) -> bool {
        !self.names.functions.is_empty()
    }

    /// Whether the module has no such site.
    pub fn lacks(&self, site: Site) -> bool {
        !self.instrumented.sites.contains_key(&site) && self.place(site).is_none()
    }

    /// The innermost frame of the user's own code at a call site.
    pub fn place(&self, site: Site) -> Option<Frame> {
        if let Some(script) = &self.script {
            return script.place(site);
        }
        let &(function, _) = self.instrumented.sites.get(&site)?;
        self.names.frames(function, site.address()).into_iter().find(Frame::is_user_code)
    }

    /// The C function that a site calls.
    pub fn call(&self, site: Site) -> Option<String> {
        let &(_, callee) = self.instrumented.sites.get(&site).filter(|_| site.is_whole())?;
        Some(self.names.of(callee?))
    }
}
