//! One test's directory, and the commands that it runs there.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::{Outcome, Report, Stacks, WHYIDLE, finish, simulated_cuda, source};

pub struct Scene {
    directory: TempDir,
    variables: Vec<(&'static str, OsString)>,
    libraries: Vec<OsString>,
}

impl Default for Scene {
    fn default() -> Self {
        Self::new()
    }
}

impl Scene {
    pub fn new() -> Self {
        // Not the system's, which may be mounted `noexec`.
        let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let variables = vec![
            ("PATH", std::env::var_os("PATH").unwrap()),
            ("HOME", directory.path().into()),
            ("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR").into()),
        ];
        Self { directory, variables, libraries: vec!["-ldl".into()] }
    }

    /// Programs link to the simulated driver and runtime if they use them, and whyidle finds its CUPTI.
    pub fn with_gpu() -> Self {
        let cuda = simulated_cuda();
        let directories = [cuda.to_owned(), cuda.join("cupti")];
        let mut scene = Self::new().with("LD_LIBRARY_PATH", std::env::join_paths(&directories).unwrap());
        scene.libraries.extend(directories.into_iter().flat_map(|directory| ["-L".into(), directory.into()]));
        let libraries = ["-Wl,--as-needed", "-l:libcudart.so.13", "-l:libcupti.so.13", "-l:libcuda.so.1"];
        scene.libraries.extend(libraries.map(OsString::from));
        scene
    }

    /// Sets a variable for every command. Nothing but `PATH` is inherited.
    pub fn with(mut self, variable: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.push((variable, value.into()));
        self
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.directory.path().canonicalize().unwrap().join(name)
    }

    /// Compiles a C, C++ or Fortran file, named from `tests/`, and returns the program's path.
    #[track_caller]
    pub fn build(&self, file: &str, flags: &[&str]) -> String {
        self.build_as(Path::new(file).file_stem().unwrap().to_str().unwrap(), file, flags)
    }

    #[track_caller]
    pub fn build_as(&self, name: &str, file: &str, flags: &[&str]) -> String {
        let compiler = match file.rsplit('.').next() {
            Some("cpp") => "g++",
            Some("f90") => "gfortran",
            _ => "gcc",
        };
        let mut command = self.command(&[compiler, "-O1", "-g", "-pthread", "-Wall", "-Werror", "-o", name]);
        command.arg("-I").arg(source("include")).arg(source(file)).args(flags).args(&self.libraries);
        finish(&mut command).succeeded();
        self.path(name).into_os_string().into_string().unwrap()
    }

    /// A command without whyidle.
    pub fn command(&self, words: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).env_clear().envs(self.variables.iter().cloned());
        command.current_dir(self.directory.path()).stdin(Stdio::null());
        command
    }

    pub fn whyidle(&self, arguments: &[&str]) -> Command {
        self.command(&[&[WHYIDLE], arguments].concat())
    }

    /// `whyidle run`, with no summary. Settings are given with [`Self::with`].
    pub fn profiled(&self, words: &[&str]) -> Command {
        self.whyidle(&[&["run", "--quiet", "--"], words].concat())
    }

    /// Runs a command bare and then profiled. Its status, standard output and standard error must agree.
    #[track_caller]
    pub fn compare(&self, words: &[&str]) -> Outcome {
        let bare = finish(&mut self.command(words));
        assert_eq!(finish(&mut self.profiled(words)), bare, "profiled (left) and bare (right)");
        bare
    }

    /// Of the newest run.
    #[track_caller]
    pub fn report(&self) -> Report {
        let json = finish(&mut self.whyidle(&["report", "--json"])).succeeded().stdout;
        Report(serde_json::from_str(&json).unwrap())
    }

    /// Of the newest run.
    #[track_caller]
    pub fn stacks(&self, metric: &str) -> Stacks {
        let mut export = self.whyidle(&["export", "--format", "folded", "--metric", metric]);
        Stacks(finish(&mut export).succeeded().stdout)
    }
}
