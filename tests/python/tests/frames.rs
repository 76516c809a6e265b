//! Python frames, checked against each interpreter's headers and its own account of its stack.

mod common;

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use common::interpreters::{ask, with_each_python};
use common::{output_of, program, run};

#[test]
fn layouts_are_those_of_the_headers() {
    with_each_python(|python| {
        let headers = ask(python, "sysconfig.get_path('include')");
        assert!(
            Path::new(&headers).join("Python.h").exists(),
            "{python} has no headers: install python3-dev"
        );
        let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let printer = directory.path().join("layout");
        output_of(Command::new("cc").args(["-I", &headers]).arg(program("layout.c")).arg("-o").arg(&printer));
        let (ours, theirs) = (run(python, "probe.py", &[]), output_of(&mut Command::new(printer)));
        assert_eq!(BTreeSet::from_iter(ours.lines()), BTreeSet::from_iter(theirs.lines()));
    });
}

#[test]
fn remembered_stacks_are_the_interpreters_own() {
    with_each_python(|python| drop(run(python, "captures.py", &[])));
}

#[test]
fn a_million_samples_of_call_heavy_code_are_harmless_and_right() {
    with_each_python(|python| print!("{python}: {}", run(python, "storm.py", &["1000000"])));
}
