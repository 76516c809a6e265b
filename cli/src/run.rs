//! `whyidle run`.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::time::{Duration, Instant, SystemTime};
use std::{env, fs, thread};

use nix::sys::signal::Signal;
use whyidle_profile::{Ending, ProcessFiles, Settings, new_run_name};
use whyidle_report::text::{self, View, printable};
use whyidle_report::{Options, Profile, Run};

use crate::failure::Failure;
use crate::job::{self, Job, program};
use crate::{arguments, library, output};

pub fn run(arguments: &arguments::Run) -> Result<ExitCode, Failure> {
    let mut settings = arguments.settings()?;
    settings.run.get_or_insert_with(new_run_name);
    let name = &arguments.command[0];
    let mut command = Command::new(name);
    command.args(&arguments.command[1..]);
    inject(&mut command, &library::place()?, &settings);
    let directory = settings.run_directory();
    let unused = NewDirectory::create(&directory)?;
    if let Some(obstacle) = program::obstacle(name) {
        output::warn(&format!("nothing can be injected into {}, because {obstacle}", name.display()));
    }

    let (started, clock) = (SystemTime::now(), Instant::now());
    let job = Job::start(command).map_err(|error| program::failure(name, &error))?;
    unused.keep();
    let pid = job.pid();
    let status = job.wait().map_err(|error| Failure::new(format!("cannot wait for the job: {error}")))?;

    if let Err(error) = record_ending(&directory, pid, started, clock.elapsed(), status) {
        output::warn(&format!("cannot write to {}: {error}", directory.display()));
    }
    // On a thread of its own, so that not even a panic changes the status that the job's owner sees.
    let quiet = arguments.quiet;
    let summary = thread::Builder::new().spawn(move || summarise(&directory, quiet));
    if let Ok(Ok(Err(failure))) = summary.map(thread::JoinHandle::join) {
        output::warn(&failure.message);
    }
    Ok(job::end_like(status))
}

pub fn inject(command: &mut Command, library: &Path, settings: &Settings) {
    command.envs(settings.to_env()).env("LD_PRELOAD", library::preload_list(library));
}

/// A directory that has been shown to take files. Unless it is kept, all that was created for it goes again.
pub struct NewDirectory {
    /// Innermost first.
    created: Vec<PathBuf>,
}

impl NewDirectory {
    pub fn create(directory: &Path) -> Result<NewDirectory, Failure> {
        let missing = directory.ancestors().take_while(|path| !path.exists());
        let new = NewDirectory { created: missing.map(Path::to_owned).collect() };
        match fs::create_dir_all(directory).and_then(|()| tempfile::tempfile_in(directory)) {
            Ok(_) => Ok(new),
            Err(error) => Err(Failure::new(format!(
                "cannot write to {}: {error}. Choose another directory with -o",
                directory.parent().unwrap_or(directory).display()
            ))),
        }
    }

    fn keep(mut self) {
        self.created.clear();
    }
}

impl Drop for NewDirectory {
    fn drop(&mut self) {
        for path in &self.created {
            // This fails, as it should, if another run has begun to use it.
            let _ = fs::remove_dir(path);
        }
    }
}

fn record_ending(
    directory: &Path,
    pid: u32,
    started: SystemTime,
    elapsed: Duration,
    status: ExitStatus,
) -> io::Result<()> {
    let host = nix::unistd::gethostname()?.to_string_lossy().into_owned();
    let started = started.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let name = |number| {
        Signal::try_from(number).map_or_else(|_| format!("signal {number}"), |known| known.to_string())
    };
    ProcessFiles::new(directory, &host, pid, started.as_nanos() as u64).save_ending(&Ending {
        host,
        pid,
        elapsed_ns: elapsed.as_nanos() as u64,
        status: status.code(),
        signal: status.signal().map(name),
    })
}

/// Reading the run is what saves its names, so it is read even when nothing is to be printed.
fn summarise(directory: &Path, quiet: bool) -> Result<(), Failure> {
    let profile = Profile::read(&Run::find(directory)?, &Options::default())?;
    if !quiet {
        let _ = output::to(io::stderr(), |out| {
            write!(out, "\nwhyidle: ")?;
            text::write(&profile, &[View::Brief], &output::style(&io::stderr()), out)?;
            writeln!(out, "\nFor more: whyidle report {}", as_typed(directory))
        });
    }
    Ok(())
}

/// A path as one would give it to a shell.
fn as_typed(path: &Path) -> String {
    let relative = env::current_dir().ok().and_then(|base| path.strip_prefix(base).ok());
    let text = printable(&relative.unwrap_or(path).to_string_lossy());
    let text = if text.starts_with('-') { format!("./{text}") } else { text };
    let plain = text.chars().all(|c| c.is_alphanumeric() || "/._-+:,@".contains(c));
    if plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
