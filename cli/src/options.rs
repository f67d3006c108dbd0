//! The options that describe a job, whatever then runs it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use rmpi_service::Spec;
use rmpi_wasm::{Grant, Job, Program, PythonScript, collective};

use crate::python;

/// The size of the one job that `run` or `submit` starts.
#[derive(Args)]
pub struct RankCount {
    /// How many ranks to start, whatever the number of cores
    #[arg(short = 'n', long, value_name = "N", default_value_t = 1, env = "RMPI_WASM_RANKS")]
    pub ranks: u32,
}

/// What `run`, `scale` and `submit` share.
#[derive(Args)]
pub struct JobOptions {
    /// Set a variable for the ranks; NAME alone passes on your own
    #[arg(long, value_name = "NAME[=VALUE]", value_parser = variable)]
    env: Vec<(String, Option<String>)>,

    /// End the job after this time, with status 110
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,

    /// Limit each rank's memory, as in 512M or 2G [default: 4G]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_memory: Option<u64>,

    /// Start each line of output with its rank
    #[arg(long)]
    pub tag_output: bool,

    /// Set the priorities of collective modules, as in shared=0,tuned=90
    #[arg(long, value_name = "MODULE=PRIORITY,...", value_parser = priorities)]
    coll: Option<String>,

    /// Say which algorithm each collective uses
    #[arg(short, long)]
    verbose: bool,

    /// Let the ranks spawn this module, besides their own
    #[arg(long, value_name = "MODULE")]
    spawn: Vec<PathBuf>,

    /// Let a Python script import from this folder, or this pure-Python wheel
    #[arg(long, value_name = "PATH")]
    packages: Vec<PathBuf>,

    /// Go on when ranks or nodes fail, and let the program recover by <mpi-ext.h>
    #[arg(long)]
    survive: bool,

    /// Kill a rank as it begins one of its MPI calls, counted from 1 as in a trace
    #[arg(long, value_name = "RANK@CALL", help_heading = "Debugging")]
    kill: Vec<rmpi_wasm::Kill>,

    /// Be strict and slower: fail a program that works only by luck
    #[arg(long, help_heading = "Debugging")]
    check: bool,

    /// Run one rank at a time, in an order that this number decides
    #[arg(long, value_name = "S", help_heading = "Debugging")]
    pub seed: Option<u32>,

    /// The module or the Python script, and the arguments that it gets
    #[arg(required = true, trailing_var_arg = true, value_names = ["MODULE", "ARGS"], num_args = 1..)]
    pub program: Vec<OsString>,
}

impl JobOptions {
    /// The program, and then those that it may spawn.
    pub fn load(&self) -> Result<Vec<Program>> {
        let own = match self.script()? {
            Some((name, script)) => Program::python(name, script, &python::interpreters()?)?,
            None => Program::load(&self.program[0])?,
        };
        Ok([Ok(own)]
            .into_iter()
            .chain(self.spawn.iter().map(Program::load))
            .collect::<Result<_, _>>()?)
    }

    /// The same as names and bytes, for a service, which has interpreters of its own.
    pub fn modules(&self) -> Result<Vec<(String, Vec<u8>)>> {
        let load = |path: &Path| Program::load(path).map(Program::into_parts);
        let own = self.script()?.map_or_else(|| load(self.program[0].as_ref()), Ok);
        Ok([own]
            .into_iter()
            .chain(self.spawn.iter().map(|it| load(it)))
            .collect::<Result<_, _>>()?)
    }

    fn script(&self) -> Result<Option<(String, Vec<u8>)>> {
        let program = &self.program[0];
        if !python::is_interpreter(program) && !python::is_script(program) {
            ensure!(
                self.packages.is_empty(),
                "--packages is for a Python script, and {} is none",
                program.display()
            );
            return Ok(None);
        }
        let mut options =
            self.program[1..].iter().take_while(|it| it.as_encoded_bytes().starts_with(b"-"));
        let ignores_variables = python::is_interpreter(program) && options.any(|it| it == "-E");
        let variables = self
            .env
            .iter()
            .rfind(|(name, _)| name == "PYTHONPATH" && !ignores_variables)
            .and_then(|it| it.1.as_ref());
        // Python passes over those of `PYTHONPATH` that it cannot use.
        let listed = variables
            .into_iter()
            .flat_map(std::env::split_paths)
            .filter(|it| it.is_dir() || it.extension().is_some_and(|it| it == "whl"));
        let mut packages = self.packages.iter().cloned().chain(listed);
        let script = packages
            .try_fold(PythonScript::new(&self.args()?)?, |script, path| script.packages(&path))?;
        Ok(Some(("python".into(), script.pack()?)))
    }

    /// A script is its interpreter's first argument.
    fn args(&self) -> Result<Vec<String>> {
        let args = self.program.iter().skip(usize::from(!python::is_script(&self.program[0])));
        let text = |arg: &OsString| {
            let text = arg.to_str().map(String::from);
            text.ok_or_else(|| anyhow!("the argument {arg:?} is not UTF-8, as WASI needs"))
        };
        args.map(text).collect()
    }

    pub fn spec(&self, ranks: u32) -> Result<Spec> {
        let given = self.env.iter().cloned().filter_map(|(name, value)| Some((name, value?)));
        let env = thread_settings().chain(given);
        Ok(Spec {
            ranks,
            args: self.args()?,
            env: env.collect(),
            timeout: self.timeout.map(|limit| limit.as_secs_f64()),
            max_memory: self.max_memory,
            coll: self.coll.clone(),
            verbose: self.verbose,
            check: self.check,
            seed: self.seed,
            survive: self.survive,
            kill: self.kill.clone(),
            ..Spec::default()
        })
    }
}

/// Builds a job of the first program from a spec. The caller sets the time-out.
pub fn describe<'a>(spec: &Spec, programs: &'a [Program]) -> Result<Job<'a>> {
    let job = programs[1..].iter().fold(Job::new(&programs[0]), Job::may_spawn);
    let job = job.ranks(spec.ranks).args(&spec.args).verbose(spec.verbose).check(spec.check);
    let job = spec.env.iter().fold(job, |job, (name, value)| job.env(name, value));
    let job = spec.max_memory.into_iter().fold(job, Job::max_memory);
    let job = spec.seed.into_iter().fold(job, Job::seed);
    let job = spec.kill.iter().copied().fold(job.survive(spec.survive), Job::kill);
    spec.coll.as_deref().into_iter().try_fold(job, Job::priorities).map_err(anyhow::Error::msg)
}

/// The user's own variables that say how a program is to use threads. Ranks get no others unasked.
fn thread_settings() -> impl Iterator<Item = (String, String)> {
    let all = std::env::vars_os();
    let all = all.filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    all.filter(|(name, _)| name.starts_with("OMP_") || name == "RAYON_NUM_THREADS")
}

pub fn grant(text: &str) -> Result<Grant, &'static str> {
    match text.rsplit_once("::") {
        Some(("", _) | (_, "")) => Err("`::` needs a folder on each side"),
        Some((host, guest)) => Ok(Grant::new(host).named(guest)),
        None => Ok(Grant::new(text)),
    }
}

fn variable(text: &str) -> Result<(String, Option<String>), String> {
    match text.split_once('=') {
        _ if text.is_empty() => Err("the name is missing".into()),
        Some(("", _)) => Err("the name before `=` is missing".into()),
        Some((name, value)) => Ok((name.into(), Some(value.into()))),
        None => match std::env::var(text) {
            Err(error @ std::env::VarError::NotUnicode(_)) => Err(error.to_string()),
            value => Ok((text.into(), value.ok())),
        },
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text
        .strip_suffix('s')
        .unwrap_or(text)
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("give a number of seconds above 0, such as 30 or 0.5")
}

/// A number of seconds, or one with a unit.
pub fn time(text: &str) -> Result<Duration, &'static str> {
    let time = seconds(text).ok().or_else(|| humantime::parse_duration(text).ok());
    time.ok_or("give a time such as 90s, 15m, 12h or 30d")
}

pub fn size(text: &str) -> Result<u64, &'static str> {
    const ADVICE: &str = "give a number of bytes, or one with K, M or G after it, such as 512M";
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let shift = match unit.to_ascii_uppercase().as_str() {
        "" | "B" => 0,
        "K" | "KB" | "KIB" => 10,
        "M" | "MB" | "MIB" => 20,
        "G" | "GB" | "GIB" => 30,
        "T" | "TB" | "TIB" => 40,
        _ => return Err(ADVICE),
    };
    let number: f64 = number.trim().parse().ok().filter(|number| *number > 0.0).ok_or(ADVICE)?;
    Ok((number * (1u64 << shift) as f64) as u64)
}

fn priorities(text: &str) -> Result<String, String> {
    collective::Modules::default().set_priorities(text).map(|()| text.into())
}
