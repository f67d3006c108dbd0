//! Sorts arguments that were written for gfortran into flang's and clang's.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::Arguments;

/// Flang does this anyway, or they only choose among gfortran's messages.
const DROPPED: &[&str] = &[
    "-fallow-argument-mismatch",
    "-fallow-invalid-boz",
    "-fautomatic",
    "-fbacktrace",
    "-fcray-pointer",
    "-fdollar-ok",
    "-fno-backtrace",
    "-fno-range-check",
    "-fno-second-underscore",
    "-frange-check",
    "-frecursive",
    "-pedantic",
    "-pedantic-errors",
    "-pipe",
    "-static-libgfortran",
];
const DROPPED_PREFIXES: &[&str] =
    &["-W", "-std=", "-ffree-line-length-", "-fmax-errors=", "-fdiagnostics-"];

const FOR_THE_LINK: &[&str] = &["-static", "-shared", "-s", "-r", "-v", "-###"];
const FOR_THE_LINK_PREFIXES: &[&str] = &["-L", "-l", "-Wl,"];
/// With one of these, flang makes no code.
const FOR_FLANG_ALONE: &[&str] = &["-E", "-fsyntax-only", "--version", "-dumpversion", "--help"];

const ENDINGS: &[&str] = &["f", "for", "ftn", "fpp", "f77", "f90", "f95", "f03", "f08"];

/// A Fortran file among the arguments.
#[derive(Clone)]
pub struct Source {
    path: OsString,
    /// What `-x` has called its language.
    language: Option<OsString>,
    /// Its place among clang's arguments.
    place: usize,
}

impl Source {
    pub fn arguments(&self) -> Vec<OsString> {
        let language = self.language.iter().flat_map(|language| ["-x".into(), language.clone()]);
        language.chain([self.path.clone()]).collect()
    }

    pub fn stem(&self) -> &OsStr {
        Path::new(&self.path).file_stem().unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Command {
    pub sources: Vec<Source>,
    /// The options for flang, and those for clang when it compiles flang's IR.
    pub for_flang: Vec<OsString>,
    pub for_code: Vec<OsString>,
    /// The arguments for the link and for sources in other languages. A Fortran source leaves a gap.
    rest: Vec<Option<OsString>>,
    other_inputs: usize,
    pub output: Option<OsString>,
    /// Of the file that each source becomes, unless they are linked.
    pub ending_of_output: Option<&'static str>,
    pub has_address_sanitizer: bool,
    pub shows_warnings: bool,
    /// What the user must be told.
    pub notes: Vec<String>,
}

impl Command {
    pub fn read(arguments: &Arguments) -> Self {
        let mut command = Self {
            has_address_sanitizer: arguments.has_address_sanitizer,
            shows_warnings: !arguments.has("-w"),
            for_flang: Vec::from_iter(arguments.has_openmp.then(|| "-fopenmp".into())),
            ..Self::default()
        };
        let (mut given, mut language) = (arguments.args.iter().cloned(), None);
        while let Some(arg) = given.next() {
            let text = arg.to_string_lossy().into_owned();
            let starts_with = |starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
            match text.as_str() {
                "-o" => command.output = given.next(),
                "-c" => command.ending_of_output = Some("o"),
                "-S" => command.ending_of_output = Some("s"),
                "-x" => language = given.next().filter(|name| name != "none"),
                "-I" | "-D" | "-U" | "-isystem" => {
                    let option = if text == "-isystem" { "-I".into() } else { arg };
                    command.for_both([option].into_iter().chain(given.next()));
                }
                "-J" | "-module-dir" | "-fintrinsic-modules-path" | "-Xflang" | "-mmlir" => {
                    command.for_flang.extend([arg].into_iter().chain(given.next()))
                }
                "-L" | "-l" | "-Xlinker" => command.rest.extend([Some(arg), given.next()]),
                "-mllvm" => command.for_code.extend([arg].into_iter().chain(given.next())),
                "-MF" | "-MT" | "-MQ" => drop(given.next()),
                "-M" | "-MM" | "-MD" | "-MMD" | "-MP" => command
                    .notes
                    .push(format!("ignoring {text}: flang does not list a file's dependencies")),
                "-Ofast" => {
                    command.optimise("-O3");
                    command.for_flang.push("-ffast-math".into());
                }
                "-O" | "-Og" => command.optimise("-O1"),
                "-Os" | "-Oz" => command.optimise("-O2"),
                _ if starts_with(&["-O"]) => command.optimise(&text),
                "-g0" => command.for_both([arg]),
                "-g" | "-g2" | "-g3" | "-ggdb" | "-ggdb3" if arguments.has("-O0") => {
                    // Flang's driver would prefer our `-gline-tables-only` to a later `-g`.
                    command
                        .for_flang
                        .extend(["-Xflang".into(), "-debug-info-kind=standalone".into()]);
                    command.rest.push(Some(arg));
                }
                // Reports need the lines alone, which every program has.
                _ if starts_with(&["-g"]) => {}
                _ if starts_with(&["-o"]) => command.output = Some(text["-o".len()..].into()),
                _ if starts_with(&["-I", "-D", "-U"]) => command.for_both([arg]),
                _ if FOR_THE_LINK.contains(&&*text) || starts_with(FOR_THE_LINK_PREFIXES) => {
                    command.rest.push(Some(arg))
                }
                _ if DROPPED.contains(&&*text) || starts_with(DROPPED_PREFIXES) => {}
                // The address sanitizer makes these, for checks of C's that flang lacks.
                _ if starts_with(&["-fno-sanitize"]) => {}
                _ if text != "-" && starts_with(&["-"]) => command.for_flang.push(arg),
                _ => command.add_input(arg, language.clone()),
            }
        }
        command
    }

    fn for_both(&mut self, args: impl IntoIterator<Item = OsString>) {
        for arg in args {
            self.for_flang.push(arg.clone());
            self.rest.push(Some(arg));
        }
    }

    fn optimise(&mut self, level: &str) {
        self.for_both([level.into()]);
        self.for_code.push(level.into());
    }

    fn add_input(&mut self, path: OsString, language: Option<OsString>) {
        let ending = Path::new(&path).extension().unwrap_or_default();
        let is_fortran = match &language {
            Some(name) => name.as_encoded_bytes().starts_with(b"f"),
            None => ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known)),
        };
        if is_fortran {
            self.sources.push(Source { path, language, place: self.rest.len() });
            self.rest.push(None);
            return;
        }
        self.other_inputs += 1;
        match language {
            Some(name) => {
                self.rest.extend(["-x".into(), name, path, "-x".into(), "none".into()].map(Some))
            }
            None => self.rest.push(Some(path)),
        }
    }

    /// Why nothing can be built.
    pub fn refusal(&self) -> Option<String> {
        let makes_several =
            self.ending_of_output.is_some() && self.sources.len() + self.other_inputs > 1;
        (makes_several && self.output.is_some())
            .then(|| "-o names one file, and -c or -S makes one for each source".into())
    }

    pub fn is_for_flang_alone(&self) -> bool {
        self.for_flang.iter().any(|arg| FOR_FLANG_ALONE.iter().any(|option| arg == option))
    }

    /// Leaves out an option that flang has refused, or gives false if it is none of the user's.
    pub fn ignore(&mut self, option: &str) -> bool {
        let is_given = self.for_flang.extract_if(.., |arg| arg == option).count() > 0;
        let checks_bounds =
            ["-fcheck=", "-fbounds-check"].iter().any(|start| option.starts_with(start));
        let advice = if checks_bounds {
            "; -fsanitize=address finds an access outside an array"
        } else {
            ""
        };
        self.notes
            .extend(is_given.then(|| format!("ignoring {option}, which flang lacks{advice}")));
        is_given
    }

    /// Gives the link a source's object.
    pub fn replace_source(&mut self, source: &Source, object: PathBuf) {
        self.rest[source.place] = self.ending_of_output.is_none().then(|| object.into());
    }

    /// Clang's arguments for what is left to do, if anything is.
    pub fn for_clang(&self) -> Option<Vec<OsString>> {
        let action = self.ending_of_output.map(|ending| if ending == "s" { "-S" } else { "-c" });
        let output = self.output.iter().flat_map(|path| ["-o".into(), path.clone()]);
        let args = self.rest.iter().flatten().cloned().chain(action.map(Into::into)).chain(output);
        (action.is_none() || self.other_inputs > 0 || self.sources.is_empty())
            .then(|| args.collect())
    }
}
