//! Does the work of clang's driver, so that each file's LLVM IR can be changed on its way.
//!
//! With `-###` the driver prints the commands that it would run, its *jobs*. Each job that generates
//! code is run as two: one that ends with optimised IR, and one that starts from it.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use crate::{Output, Tools, common_symbols, link, loop_versioning, mismatched_calls, variadic};

/// Without it, the C library's headers make an object that does not link. One from a bare clang would
/// link and then print wrong numbers.
const IS_PADDED: &str = "-D__RMPI_PADDED_VARARGS__";

/// Runs clang with just these arguments, and pads the variable arguments in the code that it makes.
pub fn run_clang(
    tools: &mut dyn Tools,
    clang: &Path,
    args: &[OsString],
    stdin: &[u8],
) -> io::Result<Output> {
    let has = |flag| args.iter().any(|arg| arg == flag);
    let planning = [&[clang.into(), "-###".into(), IS_PADDED.into()], args].concat();
    let plan = tools.run(&quiet_about_padding(planning), &[])?;
    let (jobs, remarks) = read_plan(&plan.stderr);
    // The driver answers questions such as `--version` itself, and reports its own errors.
    if plan.status != 0 || jobs.is_empty() || has("-###") {
        return tools.run(&[&[clang.into()], args].concat(), stdin);
    }

    let mut all =
        Output { stderr: if has("-v") { plan.stderr } else { remarks }, ..<_>::default() };
    for job in jobs {
        // After an error the other sources are still compiled, but nothing is linked.
        if all.status == 0 || position(&job, "-cc1").is_some() {
            all.extend(run_job(tools, clang, &job, stdin)?);
        }
    }
    Ok(all)
}

/// A link has no use for the macro, and the driver would say so.
fn quiet_about_padding(mut command: Vec<OsString>) -> Vec<OsString> {
    command.insert(3, "--end-no-unused-arguments".into());
    command.insert(2, "--start-no-unused-arguments".into());
    command
}

pub(crate) fn position(job: &[OsString], flag: &str) -> Option<usize> {
    job.iter().position(|word| word == flag)
}

fn run_job(
    tools: &mut dyn Tools,
    clang: &Path,
    job: &[OsString],
    stdin: &[u8],
) -> io::Result<Output> {
    let action = position(job, "-emit-obj").or_else(|| position(job, "-S"));
    // Such a job ends with `-o OUTPUT -x LANGUAGE INPUT`.
    let output = job.iter().rposition(|word| word == "-o");
    let (Some(_), Some(action), Some(output)) = (position(job, "-cc1"), action, output) else {
        let ran = link::run(tools, clang, job, stdin)?;
        // With `--version`, the linker does nothing else.
        let has_linked = ran.status == 0
            && position(job, "wasm64").is_some_and(|at| job[at - 1] == "-m")
            && position(job, "--version").is_none();
        let linked = output.filter(|_| has_linked).map(|at| job[at + 1].clone().into());
        return Ok(Output { linked, ..ran });
    };
    let mut front = job.to_vec();
    (front[action], front[output + 1]) = ("-emit-llvm".into(), "-".into());
    let front = make_ir(tools, &front, stdin)?;
    if front.status != 0 {
        return Ok(Output { stdout: Vec::new(), ..front });
    }
    let mut back = reading_stdin(job, "ir");
    back.insert(action, "-disable-llvm-passes".into());
    let ir = common_symbols::make_weak(&mismatched_calls::make_indirect(&front.stdout));
    let back = tools.run(&back, &variadic::pad_calls(&ir))?;
    Ok(Output { stderr: [front.stderr, back.stderr].concat(), ..back })
}

/// Runs a job that prints IR. If loops in that get copies without the sanitizers' checks, it optimises those.
fn make_ir(tools: &mut dyn Tools, job: &[OsString], stdin: &[u8]) -> io::Result<Output> {
    let first = tools.run(job, stdin)?;
    let has_checks = first.status == 0 && position(job, "-fsanitize=address").is_some();
    let Some(ir) = has_checks.then(|| loop_versioning::version_loops(&first.stdout)).flatten()
    else {
        return Ok(first);
    };
    let mut again = reading_stdin(job, "ir");
    // The sanitizers must not instrument the code again.
    again.retain(|word| !word.as_encoded_bytes().starts_with(b"-fsanitize"));
    let second = tools.run(&again, ir.as_bytes())?;
    Ok(Output { stderr: [first.stderr, second.stderr].concat(), ..second })
}

/// A compiler's job, which ends with `-x LANGUAGE INPUT`, with its standard input in place of that.
pub(crate) fn reading_stdin(job: &[OsString], language: &str) -> Vec<OsString> {
    [&job[..job.len() - 3], &["-x", language, "-"].map(OsString::from)].concat()
}

/// The jobs in what `-###` has printed, and the driver's own warnings.
pub(crate) fn read_plan(mut text: &[u8]) -> (Vec<Vec<OsString>>, Vec<u8>) {
    let (mut jobs, mut remarks) = (Vec::new(), Vec::new());
    while !text.is_empty() {
        let job: Vec<_> = std::iter::from_fn(|| take_word(&mut text)).collect();
        let end = text.iter().position(|&byte| byte == b'\n').map_or(text.len(), |at| at + 1);
        let line = text.split_off(..end).unwrap_or_default();
        if !job.is_empty() {
            jobs.push(job);
        } else if String::from_utf8_lossy(line).contains("warning: ") {
            remarks.extend(line);
        }
    }
    (jobs, remarks)
}

/// Each word of a job stands after a space and in quotes, with `\` before any `"`, `\` or `$`.
fn take_word(text: &mut &[u8]) -> Option<OsString> {
    let (mut rest, mut word) = (text.strip_prefix(b" \"")?.iter(), Vec::new());
    loop {
        match *rest.next()? {
            b'"' => break,
            b'\\' => word.push(*rest.next()?),
            byte => word.push(byte),
        }
    }
    *text = rest.as_slice();
    #[cfg(unix)]
    return Some(std::os::unix::ffi::OsStringExt::from_vec(word));
    #[cfg(not(unix))]
    return Some(String::from_utf8_lossy(&word).into_owned().into());
}
