//! Finding a run and listing its files.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use whyidle_profile::ProcessFiles;

use crate::Error;

#[derive(Clone, Debug)]
pub struct Run {
    pub(crate) directory: PathBuf,
    /// In order of start.
    pub(crate) processes: Vec<ProcessFiles>,
    pub(crate) endings: Vec<ProcessFiles>,
}

impl Run {
    /// The run in `directory`, or else the newest in its subdirectories.
    pub fn find(directory: &Path) -> Result<Run, Error> {
        let paths = list(directory)?;
        let itself = Run::among(directory, &paths);
        if itself.started_unix_ns().is_some() {
            return Ok(itself);
        }
        let runs = paths.iter().filter_map(|path| {
            let paths = list(path).ok()?;
            let run = Run::among(path, &paths);
            // A run that has saved nothing yet must not pass for the one before it.
            let started = if paths.is_empty() { modified_unix_ns(path) } else { run.started_unix_ns() }?;
            Some((started, run))
        });
        let newest = runs.max_by_key(|(started, _)| *started);
        newest.map(|(_, run)| run).ok_or_else(|| Error::NoRun(directory.to_owned()))
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn processes(&self) -> &[ProcessFiles] {
        &self.processes
    }

    pub fn endings(&self) -> &[ProcessFiles] {
        &self.endings
    }

    fn among(directory: &Path, paths: &[PathBuf]) -> Run {
        let mut processes: Vec<_> =
            paths.iter().filter_map(|path| ProcessFiles::of_process_file(path)).collect();
        processes.sort_by_cached_key(ProcessFiles::started_unix_ns);
        let endings = paths.iter().filter_map(|path| ProcessFiles::of_ending_file(path)).collect();
        Run { directory: directory.to_owned(), processes, endings }
    }

    /// By the files' names, which survive a copy as their times may not.
    fn started_unix_ns(&self) -> Option<u64> {
        self.processes.iter().chain(&self.endings).filter_map(ProcessFiles::started_unix_ns).min()
    }
}

fn list(directory: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut paths = fs::read_dir(directory)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>())
        .map_err(|cause| Error::Directory { path: directory.to_owned(), cause })?;
    paths.sort();
    Ok(paths)
}

fn modified_unix_ns(path: &Path) -> Option<u64> {
    let modified = fs::metadata(path).ok()?.modified().ok()?;
    modified.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_nanos().try_into().ok()
}
