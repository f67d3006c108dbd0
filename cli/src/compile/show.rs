//! `-show`, `-showme` and the other queries that build systems make of MPICH's and Open MPI's
//! compiler wrappers.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::{Result, bail};
use rmpi_toolchain::{Arguments, Defaults, Language};

use crate::print;

/// Libtool asks this, and clang would name the system's linker.
const LINKER: &str = "print-prog-name=ld";

fn name(arg: &OsStr) -> &str {
    arg.to_str().and_then(|arg| arg.strip_prefix('-')).unwrap_or_default().trim_start_matches('-')
}

pub fn is_query(arg: &OsStr) -> bool {
    let whole = ["show", "showme", "compile-info", "compile_info", "link-info", "link_info"];
    whole.contains(&name(arg)) || name(arg).starts_with("showme:") || name(arg) == LINKER
}

/// The compiler in an answer is our wrapper, since a bare clang would not pad variable arguments.
pub fn answer(
    query: &OsStr,
    share: &Path,
    language: Language,
    line: &Defaults,
    given: &Arguments,
) -> Result<u8> {
    let wrapper = match language {
        Language::C => "bin/mpicc",
        Language::Cxx => "bin/mpicxx",
        Language::Fortran => "bin/mpifort",
    };
    let (compiler, args) = (vec![share.join(wrapper).into()], given.args.clone());
    let include =
        share.join(if language == Language::Fortran { "fortran/include" } else { "include" });
    // Clang's flags are of no use to a Fortran compiler.
    let joined =
        |flag: &str, folder: &Path| vec![OsString::from_iter([flag.as_ref(), folder.as_os_str()])];
    let (target, compile, link) = match language {
        Language::Fortran => (
            &[][..],
            joined("-I", &include),
            ["lib", "fortran/lib"].map(|it| joined("-L", &share.join(it))).concat(),
        ),
        // Build systems look for `-I`. Clang still takes the folder for a system's.
        _ => (
            &line.target[..],
            [joined("-I", &include), line.target.clone(), line.compile.clone()].concat(),
            line.link.clone(),
        ),
    };
    let args: Vec<OsString> = match name(query) {
        "compile-info" | "compile_info" => [compiler, compile, args].concat(),
        LINKER => return print(share.join("lib/ld").display()).map(|()| 0),
        "showme:command" => compiler,
        "showme:compile" => compile,
        "showme:link" => [target, &link, &line.libraries].concat(),
        "showme:incdirs" => vec![include.into()],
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
        _ if language == Language::Fortran => {
            [compiler, compile, args, link, line.libraries.clone()].concat()
        }
        _ => [compiler, joined("-I", &include), line.around(args, true)].concat(),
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
