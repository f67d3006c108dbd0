//! `-show`, `-showme` and the other queries that build systems make of MPICH's and Open MPI's
//! compiler wrappers.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::{Result, bail};

use super::ClangCommand;
use super::dialect::Arguments;
use crate::print;

fn name(arg: &OsStr) -> &str {
    arg.to_str().and_then(|arg| arg.strip_prefix('-')).unwrap_or_default().trim_start_matches('-')
}

pub fn is_query(arg: &OsStr) -> bool {
    let whole = ["show", "showme", "compile-info", "compile_info", "link-info", "link_info"];
    whole.contains(&name(arg)) || name(arg).starts_with("showme:")
}

pub fn answer(query: &OsStr, line: &ClangCommand, share: &Path, given: &Arguments) -> Result<u8> {
    let (clang, args) = (vec![line.clang.clone()], given.args.clone());
    let target = line.compile.iter().take_while(|flag| *flag != "-O2").cloned().collect();
    let args: Vec<OsString> = match name(query) {
        "compile-info" | "compile_info" => [clang, line.compile.clone(), args].concat(),
        "showme:command" => clang,
        "showme:compile" => line.compile.clone(),
        "showme:link" => [target, line.link.clone(), line.libraries.clone()].concat(),
        "showme:incdirs" => vec![share.join("include").into()],
        "showme:libdirs" => vec![share.join("lib").into()],
        "showme:libs" => line
            .libraries
            .iter()
            .flat_map(|it| it.to_str()?.strip_prefix("-l"))
            .map(Into::into)
            .collect(),
        "showme:version" => vec!["rmpi-wasm".into(), env!("CARGO_PKG_VERSION").into()],
        other if other.starts_with("showme:") => bail!(
            "-showme: takes command, compile, link, incdirs, libdirs, libs or version, not {other:?}"
        ),
        _ => [clang, line.around(args, true)].concat(),
    };
    let args: Vec<_> = args.iter().map(|arg| quote(&arg.to_string_lossy())).collect();
    print(args.join(" ")).map(|()| 0)
}

/// The answer is most often used as `$(mpicc -showme:compile)`, where needless quotes would stay.
fn quote(arg: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "-_=+,./:@%".contains(letter);
    match shlex::try_quote(arg) {
        Ok(quoted) if !arg.chars().all(is_plain) || arg.is_empty() => quoted.into(),
        _ => arg.into(),
    }
}
