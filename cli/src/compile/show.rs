//! The questions that build systems ask of MPICH's and Open MPI's compilers.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::{Result, bail};

use super::Line;
use super::dialect::Arguments;
use crate::print;

fn name(word: &OsStr) -> &str {
    word.to_str()
        .and_then(|word| word.strip_prefix('-'))
        .unwrap_or_default()
        .trim_start_matches('-')
}

pub fn is_question(word: &OsStr) -> bool {
    let whole = ["show", "showme", "compile-info", "compile_info", "link-info", "link_info"];
    whole.contains(&name(word)) || name(word).starts_with("showme:")
}

pub fn answer(question: &OsStr, line: &Line, share: &Path, given: &Arguments) -> Result<u8> {
    let (clang, words) = (vec![line.clang.clone()], given.words.clone());
    let target = line.compile.iter().take_while(|flag| *flag != "-O2").cloned().collect();
    let words: Vec<OsString> = match name(question) {
        "compile-info" | "compile_info" => [clang, line.compile.clone(), words].concat(),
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
        _ => [clang, line.around(words, true)].concat(),
    };
    let words: Vec<_> = words.iter().map(|word| quote(&word.to_string_lossy())).collect();
    print(words.join(" ")).map(|()| 0)
}

/// The answer is most often used as `$(mpicc -showme:compile)`, where needless quotes would stay.
fn quote(word: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "-_=+,./:@%".contains(letter);
    match shlex::try_quote(word) {
        Ok(quoted) if !word.chars().all(is_plain) || word.is_empty() => quoted.into(),
        _ => word.into(),
    }
}
