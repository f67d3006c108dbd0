//! Reads folders of exercises, whose format `docs/teachers.md` gives. Solutions are never read.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;
use rmpi_wasm::{Cluster, Kill};
use serde::{Deserialize, Serialize};

use crate::installed::share;

const SETTINGS: &str = "exercise.toml";
const STARTERS: [&str; 2] = ["starter.c", "starter.cpp"];
const PYTHON_STARTER: &str = "starter.py";
const PYTHON_TASK: &str = "task.python.md";
/// The file of a site that has its exercises.
pub const LIST: &str = "exercises.json";
/// Of the files of a project that a student edits.
pub const SOURCE_ENDINGS: [&str; 8] = ["c", "cc", "cpp", "cxx", "py", "h", "hh", "hpp"];
/// The functions that no trace has, since they neither communicate nor wait.
const LOCAL_CALLS: &str = r"(?x) _c$ | ^MPI_( (Type|Group|Info|Op|Status|Error|Dims|Pack|Unpack|Aint).* | Wti(me|ck)
    | Get_(count|elements|address|processor_name|version) | Comm_(rank|size|group|compare|get_.*|set_.*)
    | Cart_(rank|coords|shift|get) | (Alloc|Free)_mem | Reduce_local )$";
/// What a tab can run.
const MAX_RANKS: u32 = 120;
const MAX_SECONDS: u32 = 3600;

/// The `Exercise` of `web/playground/src/exercises.ts`.
#[derive(Serialize)]
pub struct Exercise {
    id: String,
    task: String,
    pub extension: &'static str,
    starter: String,
    sources: Vec<Source>,
    #[serde(flatten)]
    pub settings: Settings,
}

#[derive(Serialize)]
struct Source {
    name: String,
    text: String,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    title: String,
    #[serde(default, skip_serializing)]
    sources: Vec<String>,
    #[serde(default)]
    pub uses: Vec<String>,
    #[serde(default)]
    pub avoids: Vec<String>,
    #[serde(default)]
    pub files: BTreeMap<String, String>,
    #[serde(rename(deserialize = "check"), serialize_with = "without_hidden")]
    pub checks: Vec<Check>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub ranks: u32,
    pub output: String,
    #[serde(default)]
    pub args: String,
    #[serde(default)]
    pub stdin: String,
    pub seed: Option<u32>,
    pub seconds: Option<u32>,
    pub tolerance: Option<f64>,
    /// Makes it a simulated run in place of a strict one.
    pub cluster: Option<Cluster>,
    /// The least that is wanted on that cluster, against a run on one rank.
    pub efficiency: Option<f64>,
    /// The failures to inject, which the run must survive.
    #[serde(default)]
    pub kill: Vec<Kill>,
    /// Whether only `grade` knows it.
    #[serde(default, skip_serializing)]
    hidden: bool,
}

fn without_hidden<S: serde::Serializer>(checks: &[Check], into: S) -> Result<S::Ok, S::Error> {
    into.collect_seq(checks.iter().filter(|check| !check.hidden))
}

/// Each folder's exercises by name. One takes the place of an earlier one with the same name.
pub fn read_all(folders: &[PathBuf]) -> Result<Vec<Exercise>> {
    let mut all = Vec::<Exercise>::new();
    for folder in folders {
        for (id, path) in subfolders(folder)? {
            let forms = read(&id, &path)?;
            let is_replaced =
                |earlier: &Exercise| earlier.id == id || earlier.id == format!("{id}.py");
            let place = all.iter().position(is_replaced);
            all.retain(|earlier| !is_replaced(earlier));
            let place = place.unwrap_or(all.len());
            all.splice(place..place, forms);
        }
    }
    Ok(all)
}

fn subfolders(folder: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let found: BTreeMap<_, _> = entries
        .with_context(|| format!("cannot read the exercises in {}", folder.display()))?
        .into_iter()
        .map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()))
        .filter(|(name, _)| !name.starts_with(['.', '_']))
        // A site may be exported among the exercises, to an empty folder or over itself.
        .filter(|(_, path)| {
            fs::read_dir(path).is_ok_and(|mut it| it.next().is_some()) && !path.join(LIST).exists()
        })
        .collect();
    ensure!(
        !found.is_empty(),
        "{} holds no exercise\nGive the folder that has a subfolder for each.",
        folder.display()
    );
    Ok(found)
}

/// A folder with both kinds of starter is two exercises. The Python one then has `.py` after its name.
pub fn read(id: &str, folder: &Path) -> Result<Vec<Exercise>> {
    read_forms(id, folder).with_context(|| format!("the exercise {} is faulty", folder.display()))
}

fn read_forms(id: &str, folder: &Path) -> Result<Vec<Exercise>> {
    let settings: Settings = toml::from_str(&text(folder, SETTINGS)?).context(SETTINGS)?;
    ensure!(!settings.checks.is_empty(), "{SETTINGS} has no [[check]]");
    ensure!(
        settings.checks.iter().any(|it| !it.hidden),
        "every [[check]] is hidden, and the page needs one"
    );
    check_calls(&settings)?;
    for &Check { ranks, seconds, tolerance, cluster, efficiency, ref kill, .. } in &settings.checks
    {
        ensure!(kill.is_empty() || cluster.is_none(), "a check with a cluster cannot kill");
        ensure!(kill.iter().all(|it| it.rank < ranks), "a check on {ranks} ranks kills another");
        if let Some(efficiency) = efficiency {
            ensure!(cluster.is_some(), "a check with an efficiency needs a cluster");
            ensure!(
                efficiency > 0.0 && efficiency <= 1.0,
                "efficiency is {efficiency}, not above 0 and up to 1"
            );
        }
        ensure!(
            tolerance.is_none_or(|it| it >= 0.0 && it.is_finite()),
            "a tolerance is not a number from 0 on"
        );
        ensure!((1..=MAX_RANKS).contains(&ranks), "ranks is {ranks}, not 1 to {MAX_RANKS}");
        if let Some(seconds) = seconds {
            let is_in_range = (1..=MAX_SECONDS).contains(&seconds);
            ensure!(is_in_range, "seconds is {seconds}, not 1 to {MAX_SECONDS}");
        }
    }
    let has = |name: &&str| folder.join(name).exists();
    let starters = Vec::from_iter(
        STARTERS.into_iter().find(has).into_iter().chain(Some(PYTHON_STARTER).filter(has)),
    );
    ensure!(!starters.is_empty(), "it has no {} or {PYTHON_STARTER}", STARTERS.join(" or "));
    let form = |(index, starter): (usize, &'static str)| {
        let task = Some(PYTHON_TASK).filter(|it| starter == PYTHON_STARTER && has(it));
        let is_for_starter = |name: &&String| name.ends_with(".py") == (starter == PYTHON_STARTER);
        let sources =
            settings.sources.iter().filter(is_for_starter).map(|name| source(folder, name));
        Ok(Exercise {
            sources: sources.collect::<Result<_>>()?,
            id: if index == 0 { id.into() } else { format!("{id}.py") },
            task: text(folder, task.unwrap_or("task.md"))?,
            extension: starter.trim_start_matches("starter"),
            starter: text(folder, starter)?,
            settings: settings.clone(),
        })
    };
    starters.into_iter().enumerate().map(form).collect()
}

fn source(folder: &Path, name: &str) -> Result<Source> {
    let has_ending =
        name.rsplit_once('.').is_some_and(|(_, ending)| SOURCE_ENDINGS.contains(&ending));
    ensure!(
        has_ending && !name.contains('/'),
        "sources has {name:?}, which is no source or header in the exercise's own folder"
    );
    Ok(Source { name: name.into(), text: text(folder, name)? })
}

/// Fails for an entry of `uses` that no run could meet.
fn check_calls(Settings { uses, avoids, .. }: &Settings) -> Result<()> {
    let include = share(&["include/mpi.h", "include/shmem.h"])?.join("include");
    let headers = text(&include, "mpi.h")? + &text(&include, "shmem.h")?;
    let local = Regex::new(LOCAL_CALLS)?;
    let obstacle = |name: &str| match name {
        _ if !headers.contains(&format!(" {name}(")) => Some("is no function of MPI's"),
        _ if local.is_match(name) => Some("is in no trace"),
        _ if avoids.iter().flat_map(|it| it.split('|')).any(|it| it == name) => {
            Some("is in avoids too")
        }
        _ => None,
    };
    for entry in uses {
        let obstacles: Option<Vec<_>> =
            entry.split('|').map(|name| Some(format!("{name} {}", obstacle(name)?))).collect();
        ensure!(
            obstacles.is_none(),
            "no run can meet uses: {}",
            obstacles.unwrap_or_default().join(", and ")
        );
    }
    Ok(())
}

fn text(folder: &Path, name: &str) -> Result<String> {
    let text = fs::read_to_string(folder.join(name));
    let text = text.with_context(|| format!("cannot read {name}"))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}
