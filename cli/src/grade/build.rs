//! Compiles a submission as the playground's Check does, with a compiler that can read no other file.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use regex_lite::Regex;
use rmpi_wasm::{Program, PythonScript};
use serde_json::json;

use super::Verdict;
use super::submission::{Submission, is_header};
use crate::exercises::Settings;
use crate::installed::share;
use crate::{CANNOT_START, python, run};

/// Each of the compiler's processes gets 60 s and 4 GiB, and may write files of 32 MiB.
const LIMITED: &str = r#"ulimit -t 60 && ulimit -v 4194304 && ulimit -f 65536 && exec "$@""#;

pub struct Built {
    pub program: Program,
    /// Those that come before a check's.
    pub args: Vec<String>,
}

/// `folder` is an empty one of the caller's own.
pub fn build(
    submission: &Submission,
    settings: &Settings,
    folder: &Path,
    is_sanitized: bool,
) -> Result<Verdict<Built>> {
    let sources = folder.join("sources");
    fs::create_dir(&sources)?;
    let is_code = |name: &str| (is_header(name) || name.ends_with(".py")) && !name.contains('/');
    let given = settings.files.iter().filter(|(name, _)| is_code(name));
    for (name, text) in given.chain(&submission.texts) {
        fs::write(sources.join(name), text).with_context(|| format!("cannot write {name}"))?;
    }
    if !submission.is_python() {
        return compile(submission, folder, &sources, is_sanitized);
    }
    let args = vec![sources.join(&submission.main).to_string_lossy().into_owned()];
    let program =
        Program::python("python", PythonScript::new(&args)?.pack()?, &python::interpreters()?)?;
    Ok(Ok(Built { program: run::cached(program), args }))
}

fn compile(
    submission: &Submission,
    folder: &Path,
    sources: &Path,
    is_sanitized: bool,
) -> Result<Verdict<Built>> {
    // With `#include` or with assembly, a source could otherwise take in the solution or a hidden check.
    let visible = [sources.canonicalize()?, share(&[])?];
    let roots =
        visible.map(|it| json!({ "type": "directory-remap", "name": it, "external-contents": it }));
    let overlay =
        json!({ "version": 0, "fallthrough": false, "use-external-names": false, "roots": roots });
    fs::write(folder.join("overlay.json"), overlay.to_string())?;

    let units =
        || submission.texts.keys().filter(|name| !is_header(name) && !name.ends_with(".py"));
    let language = |name: &String| if name.ends_with(".c") { "c" } else { "c++" };
    let directive = Regex::new(r"(?m)^\s*#\s*pragma\s+omp\b")?;
    let output = Command::new("sh")
        .args(["-c", LIMITED, "sh"])
        .arg(std::env::current_exe()?)
        .arg(if units().all(|name| language(name) == "c") { "cc" } else { "c++" })
        .args([
            "-ivfsoverlay",
            "../overlay.json",
            "-fno-gnu-inline-asm",
            "-fno-crash-diagnostics",
            "-w",
        ])
        .args(is_sanitized.then_some("-fsanitize=address,undefined"))
        .args(["-o", "../app.wasm"])
        .args(submission.texts.values().any(|text| directive.is_match(text)).then_some("-fopenmp"))
        .args(units().flat_map(|name| ["-x", language(name), name]))
        .current_dir(sources)
        .stdin(Stdio::null())
        .output()
        .context("cannot run the compiler")?;
    let messages = String::from_utf8_lossy(&output.stderr);
    match output.status.code() {
        Some(0) => {}
        Some(status) if status == i32::from(CANNOT_START) => {
            bail!("{}", messages.trim().trim_start_matches("rmpi-wasm: "))
        }
        _ => {
            let first = messages.lines().find(|line| line.contains("error: ")).unwrap_or_default();
            return Ok(Err(format!("it does not compile.\n{first:.200}")));
        }
    }
    let program = Program::new("app.wasm", fs::read(folder.join("app.wasm"))?);
    Ok(program
        .map(|program| Built { program, args: Vec::new() })
        .map_err(|error| format!("it cannot run.\n{error}")))
}
