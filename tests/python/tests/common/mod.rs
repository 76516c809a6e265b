//! Running a script of `programs/` with the probe.

#[path = "../../interpreters.rs"]
pub mod interpreters;

use std::path::{Path, PathBuf};
use std::process::Command;

pub fn program(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("programs").join(name)
}

#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{command:?}: {}\n{stdout}{stderr}", output.status);
    stdout
}

#[track_caller]
pub fn run(python: &str, script: &str, arguments: &[&str]) -> String {
    let probe = std::env::current_exe().unwrap().with_file_name("libpython_probe.so");
    output_of(Command::new(python).arg("-B").arg(program(script)).arg(probe).args(arguments))
}
