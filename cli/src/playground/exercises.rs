//! Reads folders of exercises, whose format `docs/teachers.md` gives. Solutions are never read.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

const SETTINGS: &str = "exercise.toml";
const STARTERS: [&str; 2] = ["starter.c", "starter.cpp"];
const PYTHON_STARTER: &str = "starter.py";
const PYTHON_TASK: &str = "task.python.md";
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

#[derive(Clone, Deserialize, Serialize)]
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

#[derive(Clone, Deserialize, Serialize)]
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
            let forms = read(&id, &path)
                .with_context(|| format!("the exercise {} is faulty", path.display()))?;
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
        .filter(|(name, path)| path.is_dir() && !name.starts_with(['.', '_']))
        .collect();
    ensure!(
        !found.is_empty(),
        "{} holds no exercise\nGive the folder that has a subfolder for each.",
        folder.display()
    );
    Ok(found)
}

/// A folder with both kinds of starter is two exercises. The Python one then has `.py` after its name.
fn read(id: &str, folder: &Path) -> Result<Vec<Exercise>> {
    let settings: Settings = toml::from_str(&text(folder, SETTINGS)?).context(SETTINGS)?;
    ensure!(!settings.checks.is_empty(), "{SETTINGS} has no [[check]]");
    for &Check { ranks, seconds, .. } in &settings.checks {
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
        Ok(Exercise {
            id: if index == 0 { id.into() } else { format!("{id}.py") },
            task: text(folder, task.unwrap_or("task.md"))?,
            extension: starter.trim_start_matches("starter"),
            starter: text(folder, starter)?,
            settings: settings.clone(),
        })
    };
    starters.into_iter().enumerate().map(form).collect()
}

fn text(folder: &Path, name: &str) -> Result<String> {
    let text = fs::read_to_string(folder.join(name));
    let text = text.with_context(|| format!("cannot read {name}"))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}
