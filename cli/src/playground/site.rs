//! The playground's files: those that `make` staged, and the list of exercises.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::exercises::{self, LIST as EXERCISES};
use crate::installed::share;

pub const PAGE: &str = "index.html";

pub struct Site {
    /// By their paths in the site. No other file is ever served.
    staged: BTreeMap<String, PathBuf>,
    exercise_folders: Vec<PathBuf>,
}

impl Site {
    /// Fails if an exercise is faulty, so that its teacher hears of it before the students do.
    pub fn find(added_exercises: Vec<PathBuf>) -> Result<Self> {
        let share = share(&["playground/index.html", "exercises"])?;
        let mut site = Self {
            staged: BTreeMap::new(),
            exercise_folders: [vec![share.join("exercises")], added_exercises].concat(),
        };
        site.add_staged(&share.join("playground"), "")?;
        site.read(EXERCISES)?;
        Ok(site)
    }

    fn add_staged(&mut self, folder: &Path, prefix: &str) -> Result<()> {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let name = format!("{prefix}{}", entry.file_name().display());
            if entry.path().is_dir() {
                self.add_staged(&entry.path(), &format!("{name}/"))?;
            } else {
                self.staged.insert(name, entry.path());
            }
        }
        Ok(())
    }

    /// Exercises are read afresh, so that a reload shows an edit.
    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        if name == EXERCISES {
            return Ok(Some(serde_json::to_vec(&exercises::read_all(&self.exercise_folders)?)?));
        }
        let Some(path) = self.staged.get(name) else { return Ok(None) };
        fs::read(path).map(Some).with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn export(&self, folder: &Path) -> Result<()> {
        ensure!(
            !folder.join(PAGE).exists() || folder.join(EXERCISES).exists(),
            "{} holds another site, whose {PAGE} would be lost\nExport to a folder of its own.",
            folder.display()
        );
        // The folder may lie among the exercises, and is known for a site only once it has their list.
        let list = self.read(EXERCISES)?.unwrap_or_default();
        // The page comes last, so that a site which is being served never refers to missing files.
        let assets = self.staged.keys().map(String::as_str).filter(|name| *name != PAGE);
        for name in assets.chain([EXERCISES, PAGE]) {
            let contents =
                if name == EXERCISES { list.clone() } else { self.read(name)?.unwrap_or_default() };
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder))
                .and_then(|()| fs::write(&path, contents))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }
}
