//! `mpiexec`, `mpirun` and `oshrun`: MPICH's and Open MPI's options, turned into those of `run`.

mod environment;
mod hosts;

use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::{self, Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use clap::{CommandFactory, FromArgMatches};
use rmpi_wasm::Program;

use self::environment::{Inherited, setting};
use crate::run::{self, RunOptions};
use crate::{print, python};

const USAGE: &str = "\
Usage: mpiexec [OPTIONS] PROGRAM [ARGS...] [: [OPTIONS] PROGRAM [ARGS...]]...

  -n, -np N          how many ranks [default: the hosts' slots, or else one for each core]
  -ppn N             the same, unless -n is given: all ranks are on this machine
  -host NAME:SLOTS   this machine, with so many slots
  -hostfile FILE     the same from a file, with lines such as `localhost slots=4`
  -wdir DIR          the one folder that they may use [default: the working directory]
  -x NAME[=VALUE]    set a variable for all ranks, or pass on your own
  -genv NAME VALUE   set a variable for all ranks
  -env NAME VALUE    set a variable for this program's ranks
  -genvlist A,B      pass on only these of your variables [default: all but RMPI_WASM_TOKEN]
  -genvnone          pass on none of them
  -l                 start each line of output with its rank
  --with-ft ulfm     go on when ranks fail, as with --survive

Options that place ranks, such as --oversubscribe and --bind-to, are accepted and have no effect.
The long options of `rmpi-wasm run`, such as --check and --timeout, work too.
MPIEXEC_TIMEOUT gives the default for --timeout, in seconds.";

/// The options that place ranks or tune a transport, and how many values each takes.
const IGNORED: &[(&str, usize)] = &[
    ("oversubscribe", 0),
    ("allow-run-as-root", 0),
    ("use-hwthread-cpus", 0),
    ("report-bindings", 0),
    ("quiet", 0),
    ("q", 0),
    ("bind-to", 1),
    ("map-by", 1),
    ("rank-by", 1),
    ("launcher", 1),
    ("mca", 2),
];

/// The global options, which hold for the whole job wherever they appear.
#[derive(Default)]
struct Shared {
    /// As options of `run`.
    options: Vec<OsString>,
    inherited: Inherited,
    slots: Option<u32>,
}

/// One application context: a program's part of the command line, between colons.
#[derive(Default)]
struct AppContext {
    ranks: Option<OsString>,
    folder: Option<PathBuf>,
    inherited: Option<Inherited>,
    /// As options of `run`.
    options: Vec<OsString>,
    program: Vec<OsString>,
}

pub fn launch(args: Vec<OsString>) -> Result<u8> {
    match args.first().and_then(option_name) {
        Some("h" | "help") => return print(USAGE).map(|()| 0),
        Some("V" | "version") => {
            return print(concat!("mpiexec (rmpi-wasm) ", env!("CARGO_PKG_VERSION"))).map(|()| 0);
        }
        _ => {}
    }
    let mut shared = Shared::default();
    // As with Hydra, anything but a positive number of seconds sets no limit.
    let timeout = env::var("MPIEXEC_TIMEOUT").ok().and_then(|it| it.parse::<NonZeroU32>().ok());
    shared.options.extend(timeout.map(|seconds| format!("--timeout={seconds}").into()));
    let apps = args.split(|arg| arg == ":").map(|args| AppContext::read(args, &mut shared));
    let apps = apps.collect::<Result<Vec<_>>>()?;
    let ranks = if apps.len() > 1 { 1 } else { shared.slots.map_or_else(hosts::cores, Ok)? };
    let apps = apps.into_iter().map(|app| app.load(&shared, ranks));
    run::run(&apps.collect::<Result<Vec<_>>>()?)
}

/// Runs a program that was started without a launcher, as a job of one rank.
pub fn singleton(program: Vec<OsString>) -> Result<u8> {
    ensure!(!program.is_empty(), "a program is missing");
    run::run(&[AppContext { program, ..AppContext::default() }.load(&Shared::default(), 1)?])
}

/// Both launchers take most options with one dash or with two.
fn option_name(arg: &OsString) -> Option<&str> {
    arg.to_str()?.strip_prefix('-').map(|name| name.strip_prefix('-').unwrap_or(name))
}

impl AppContext {
    fn read(args: &[OsString], shared: &mut Shared) -> Result<Self> {
        let (mut app, mut args) = (Self::default(), args.iter());
        while let Some(arg) = args.next() {
            let Some(option) = option_name(arg) else {
                app.program = [arg].into_iter().chain(args).cloned().collect();
                return Ok(app);
            };
            let (name, mut attached) = match option.split_once('=') {
                Some((name, value)) => (name, Some(value.into())),
                None => (option, None),
            };
            let mut value = || {
                let value = attached.take().or_else(|| args.next().cloned());
                value.with_context(|| format!("{} needs a value", arg.display()))
            };
            match name {
                "n" | "np" | "c" => app.ranks = Some(value()?),
                "ppn" | "npernode" | "N" => _ = app.ranks.get_or_insert(value()?),
                "wdir" | "wd" => app.folder = Some(value()?.into()),
                "x" => shared.options.extend(["--env".into(), value()?]),
                "genv" | "env" => {
                    let (is_own, name) = (name == "env", value()?);
                    let is_whole = name.as_encoded_bytes().contains(&b'=');
                    let args = match is_whole {
                        true => vec!["--env".into(), name],
                        false => vec![setting(&name, &value()?)],
                    };
                    if is_own { &mut app.options } else { &mut shared.options }.extend(args);
                }
                "genvall" => shared.inherited = Inherited::All,
                "genvnone" => shared.inherited = Inherited::Only(Vec::new()),
                "genvlist" => shared.inherited = Inherited::listed(&value()?),
                "envall" => app.inherited = Some(Inherited::All),
                "envnone" => app.inherited = Some(Inherited::Only(Vec::new())),
                "envlist" => app.inherited = Some(Inherited::listed(&value()?)),
                "l" | "prepend-rank" | "tag-output" => shared.options.push("--tag-output".into()),
                "disable-auto-cleanup" => shared.options.push("--survive".into()),
                "with-ft" => match value()?.to_str() {
                    Some("ulfm" | "mpi" | "yes" | "true") => {
                        shared.options.push("--survive".into())
                    }
                    Some("no" | "false") => {}
                    _ => bail!("--with-ft takes ulfm or no"),
                },
                "host" | "hosts" | "H" => {
                    shared.slots = hosts::slots_in_list(&value()?.to_string_lossy())?
                }
                "hostfile" | "machinefile" | "f" => {
                    // Open MPI takes `-host` to choose among the file's hosts.
                    shared.slots = shared.slots.or(hosts::slots_in_file(value()?.as_ref())?)
                }
                _ if let Some(&(_, values)) = IGNORED.iter().find(|(other, _)| *other == name) => {
                    (0..values).try_for_each(|_| value().map(drop))?
                }
                _ => {
                    let run = RunOptions::command();
                    let own = run.get_arguments().find(|own| own.get_long() == Some(name));
                    let own = own.with_context(|| {
                        format!("there is no option {}: see mpiexec --help", arg.display())
                    })?;
                    shared.options.push(format!("--{name}").into());
                    if own.get_action().takes_values() {
                        shared.options.push(value()?);
                    }
                }
            }
        }
        bail!("a program is missing\n{USAGE}")
    }

    fn load(mut self, shared: &Shared, ranks: u32) -> Result<run::AppContext> {
        let folder = self.folder.unwrap_or(".".into());
        let folder = folder.canonicalize().with_context(|| format!("cannot use {folder:?}"))?;
        let mut args = vec!["mpiexec".into(), "-n".into()];
        args.push(self.ranks.unwrap_or(ranks.to_string().into()));
        // Grant the folder as `.` and under its absolute path. To a guest, `/` is the same as `.`.
        for guest in [Path::new("."), &folder].into_iter().filter(|guest| *guest != "/") {
            let grant = [folder.as_os_str(), "::".as_ref(), guest.as_ref()];
            args.extend(["--dir".into(), grant.into_iter().collect()]);
        }
        if !python::is_interpreter(&self.program[0]) {
            self.program[0] = find(self.program[0].as_ref(), &folder).into();
        } else if let Some(script) = self.program[1..].iter_mut().find(|it| python::is_script(it)) {
            *script = find(script.as_ref(), &folder).into();
        }
        // What the command line sets comes later, and so wins.
        args.extend(self.inherited.as_ref().unwrap_or(&shared.inherited).options());
        let args = [args, shared.options.clone(), self.options, vec!["--".into()]].concat();
        let args = args.iter().chain(&self.program);
        let matches = RunOptions::command().args_override_self(true).get_matches_from(args);
        let mut app = run::AppContext::load(RunOptions::from_arg_matches(&matches)?)?;
        if app.program().is_dynamic() {
            app.may_spawn(modules_in(&folder, path::absolute(&self.program[0])?)?);
        }
        Ok(app)
    }
}

/// A program lies where its path says, or in the ranks' folder, or on `PATH`.
fn find(program: &Path, folder: &Path) -> PathBuf {
    let search = env::var_os("PATH").filter(|_| program.components().count() == 1);
    let folders = ["".into(), folder.into()].into_iter();
    let folders = folders.chain(search.iter().flat_map(env::split_paths));
    let mut places = folders.map(|folder: PathBuf| folder.join(program));
    places.find(|place| place.is_file()).unwrap_or(program.into())
}

/// The other programs that the ranks may spawn: those that they could read anyway.
fn modules_in(folder: &Path, own: PathBuf) -> Result<impl Iterator<Item = Program>> {
    let files =
        fs::read_dir(folder)?.flatten().filter(|it| it.file_type().is_ok_and(|it| it.is_file()));
    let others = files.map(|file| file.path()).filter(move |path| *path != own);
    Ok(others.flat_map(Program::load))
}
