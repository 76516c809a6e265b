//! The command, in a home and a working directory of its own.
#![allow(dead_code)]

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

pub const WHYIDLE: &str = env!("CARGO_BIN_EXE_whyidle");

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Sandbox {
        use std::os::unix::fs::PermissionsExt;
        let private = std::fs::Permissions::from_mode(0o700);
        Sandbox(tempfile::Builder::new().permissions(private).tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.0.path()).env("TMPDIR", self.0.path()).current_dir(self.0.path());
        command
    }

    pub fn whyidle(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(WHYIDLE);
        command.args(arguments);
        command
    }

    /// Compiles C source, and returns the program's path.
    pub fn compile(&self, source: &str, flags: &[&str]) -> String {
        std::fs::write(self.path("app.c"), source).unwrap();
        stdout(Command::new("gcc").current_dir(self.0.path()).args(["app.c", "-o", "app"]).args(flags));
        self.path("app").to_str().unwrap().to_owned()
    }
}

/// Of a command that must succeed.
#[track_caller]
pub fn stdout(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{command:?}: {status}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

/// The exit status, and what went to standard error.
pub fn outcome(command: &mut Command) -> (Option<i32>, String) {
    let output = command.output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}
