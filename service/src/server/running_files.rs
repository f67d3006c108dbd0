//! The files of a job that has started, wherever it runs.

use std::sync::Arc;

use anyhow::Result;

use super::returned::ReturnedFiles;
use crate::blocking::blocking;
use crate::folder::{DiskUsage, Folder};
use crate::{File, Limits};

#[derive(Clone)]
pub enum RunningFiles {
    /// In the job's own folder, which held these inputs at its start.
    Here(Arc<DiskUsage>, Limits),
    /// On a cluster's nodes, which send copies.
    Returned(Arc<ReturnedFiles>),
}

impl RunningFiles {
    /// Those that the job has made or changed so far.
    pub async fn list(self, folder: Folder) -> Result<Vec<File>> {
        match self {
            Self::Here(inputs, limits) => {
                let made = blocking(move || folder.scan(&limits)).await?.changed_since(&inputs);
                let mut files: Vec<_> =
                    made.into_iter().map(|(path, it)| File { path, size: it.size }).collect();
                files.sort_by(|a, b| a.path.cmp(&b.path));
                Ok(files)
            }
            Self::Returned(files) => Ok(files.list().await),
        }
    }

    pub async fn open(self, folder: &Folder, path: &str) -> Option<std::fs::File> {
        match self {
            Self::Here(..) => folder.open(path).ok(),
            Self::Returned(files) => files.open(path).await,
        }
    }

    /// Once the job has ended: leaves its results in its folder, and returns what that held before
    /// and holds now. It blocks, and the error may be a [`LimitExceeded`](crate::LimitExceeded).
    pub fn collect(&self, folder: &Folder) -> Result<(Arc<DiskUsage>, DiskUsage)> {
        match self {
            Self::Here(inputs, limits) => Ok((inputs.clone(), folder.scan(limits)?)),
            Self::Returned(files) => Ok((Arc::default(), files.merge(folder)?)),
        }
    }
}
