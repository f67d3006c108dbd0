//! Reads folders of exercises, whose format `docs/teachers.md` gives. Solutions are never read.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

const SETTINGS: &str = "exercise.toml";
const STARTERS: [&str; 2] = ["starter.c", "starter.cpp"];
/// What a tab can run.
const MAX_RANKS: u32 = 60;
const MAX_SECONDS: u32 = 3600;

/// The `Exercise` of `web/playground/src/exercises.ts`.
#[derive(Serialize)]
pub struct Exercise {
    id: String,
    task: String,
    extension: &'static str,
    starter: String,
    #[serde(flatten)]
    settings: Settings,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    title: String,
    #[serde(default)]
    uses: Vec<String>,
    #[serde(default)]
    avoids: Vec<String>,
    #[serde(default)]
    files: BTreeMap<String, String>,
    #[serde(rename(deserialize = "check"))]
    checks: Vec<Check>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Check {
    ranks: u32,
    output: String,
    #[serde(default)]
    args: String,
    #[serde(default)]
    stdin: String,
    seed: Option<u32>,
    seconds: Option<u32>,
}

/// Each folder's exercises by name. One takes the place of an earlier one with the same name.
pub fn read_all(folders: &[PathBuf]) -> Result<Vec<Exercise>> {
    let mut all = Vec::<Exercise>::new();
    for folder in folders {
        for (id, path) in subfolders(folder)? {
            let exercise = read(id, &path)
                .with_context(|| format!("the exercise {} is faulty", path.display()))?;
            match all.iter_mut().find(|earlier| earlier.id == exercise.id) {
                Some(earlier) => *earlier = exercise,
                None => all.push(exercise),
            }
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
        .filter(|(name, path)| path.is_dir() && !name.starts_with(['.', '_']))
        .collect();
    ensure!(
        !found.is_empty(),
        "{} holds no exercise\nGive the folder that has a subfolder for each.",
        folder.display()
    );
    Ok(found)
}

fn read(id: String, folder: &Path) -> Result<Exercise> {
    let settings: Settings = toml::from_str(&text(folder, SETTINGS)?).context(SETTINGS)?;
    ensure!(!settings.checks.is_empty(), "{SETTINGS} has no [[check]]");
    for &Check { ranks, seconds, .. } in &settings.checks {
        ensure!((1..=MAX_RANKS).contains(&ranks), "ranks is {ranks}, not 1 to {MAX_RANKS}");
        if let Some(seconds) = seconds {
            let is_in_range = (1..=MAX_SECONDS).contains(&seconds);
            ensure!(is_in_range, "seconds is {seconds}, not 1 to {MAX_SECONDS}");
        }
    }
    let starter = STARTERS.into_iter().find(|name| folder.join(name).exists());
    let starter = starter.with_context(|| format!("it has no {}", STARTERS.join(" or ")))?;
    Ok(Exercise {
        id,
        task: text(folder, "task.md")?,
        extension: starter.trim_start_matches("starter"),
        starter: text(folder, starter)?,
        settings,
    })
}

fn text(folder: &Path, name: &str) -> Result<String> {
    let text = fs::read_to_string(folder.join(name));
    let text = text.with_context(|| format!("cannot read {name}"))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}
