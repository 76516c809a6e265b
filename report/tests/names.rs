//! Addresses in real binaries become the user's own lines, or stay honest addresses.

mod common;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use common::*;
use serde_json::{Value, json};
use tempfile::TempDir;
use whyidle_blame::Metric;
use whyidle_profile::Frame;
use whyidle_report::Options;
use whyidle_report::text::View;

struct Case {
    build: TempDir,
    program: PathBuf,
    run: TempDir,
}

impl Case {
    fn new(source: &str, flags: &[&str], leaves: &[Frame]) -> Case {
        let build = tempfile::tempdir().unwrap();
        let program = compile(build.path(), source, flags);
        let mut recorder = Recorder::new(1);
        let stack = recorder.stack_of(&program);
        recorder.charge(Metric::CpuTime, 7, &stack, leaves);
        Case { build, program, run: recorder.save() }
    }

    fn top(&self) -> Value {
        json(&read(&self.run))["top"]["cpu_time"][0].clone()
    }

    fn folded(&self) -> String {
        folded(&read(&self.run), Metric::CpuTime)
    }

    /// Moves the debug information to a file of its own, and strips the program.
    fn split(&self, debug_file: &Path) {
        fs::create_dir_all(debug_file.parent().unwrap()).unwrap();
        succeed(
            Command::new("objcopy")
                .args(["--only-keep-debug", "--compress-debug-sections"])
                .args([&self.program, debug_file]),
        );
        succeed(Command::new("strip").arg(&self.program));
    }
}

#[track_caller]
fn assert_at(row: &Value, function: &str, source: &str, comment: &str) {
    let expected = [json!(function), json!(fixtures().join(source)), json!(line_of(source, comment))];
    assert_eq!([&row["function"], &row["file"], &row["line"]], expected.each_ref());
}

#[track_caller]
fn assert_address(row: &Value) {
    assert!(row["function"].as_str().unwrap().starts_with("app+0x") && row["line"].is_null(), "{row}");
}

#[test]
fn libc_is_skipped_and_inlined_frames_are_shown() {
    let case = Case::new("sorter.c", &["-g", "-O2"], &[]);
    assert_at(&case.top(), "sort", "sorter.c", "culprit");
    let (caller, culprit) = (line_of("sorter.c", "caller"), line_of("sorter.c", "culprit"));
    let folded = case.folded();
    assert!(folded.starts_with("_start;") && folded.ends_with(" 7\n"), "{folded}");
    assert!(
        folded.contains(&format!(";main (sorter.c:{caller});sort (sorter.c:{culprit});qsort")),
        "{folded}"
    );
}

#[test]
fn the_standard_librarys_headers_are_skipped() {
    for flags in [["-g", "-O0"], ["-g", "-O2"], ["-gdwarf-4", "-O1"]] {
        assert_at(
            &Case::new("loader.cpp", &flags, &[]).top(),
            "data::Loader<float>::next",
            "loader.cpp",
            "culprit",
        );
    }
}

#[test]
fn without_debug_information_the_function_is_named_and_the_remedy_given() {
    let case = Case::new("loader.cpp", &[], &[]);
    let expected = json!({"function": "data::Loader<float>::next", "file": null, "line": null, "module": "app", "value": 7});
    assert_eq!(case.top(), expected);
    assert!(screen(&read(&case.run), &[View::Verdict]).contains("Build it with -g"));
}

#[test]
fn a_launch_is_charged_to_the_line_that_launches() {
    let launch = [call("cuLaunchKernel"), kernel("_ZN2ns5scaleIfEEvT_")];
    // A launch that waits for a slot has no kernel beneath it.
    for leaves in [&launch[..], &launch[..1]] {
        assert_at(&Case::new("launcher.cpp", &["-g"], leaves).top(), "ns::scale", "launcher.cpp", "culprit");
    }
    assert_eq!(Case::new("launcher.cpp", &[], &launch).top()["operation"], "ns::scale<float>");
}

#[test]
fn fortran_procedures_have_their_source_names() {
    let case = Case::new("solver.f90", &["-g"], &[]);
    assert_at(&case.top(), "solver::step", "solver.f90", "culprit");
    let folded = case.folded();
    assert!(folded.contains(";heat (solver.f90:18);advance (solver.f90:14);solver::step "), "{folded}");
}

#[test]
fn rusts_standard_library_is_skipped() {
    let build = tempfile::tempdir().unwrap();
    let mut recorder = Recorder::new(1);
    let stack = recorder.stack_of(&compile(build.path(), "trainer.rs", &["-g"]));
    recorder.charge(Metric::CpuTime, 2, &stack, &[]);
    recorder.charge(Metric::CpuTime, 1, &stack[..stack.len() - 2], &[]);
    let top = &json(&read(recorder.save()))["top"]["cpu_time"];
    assert_at(&top[0], "trainer::read", "trainer.rs", "inlined");
    assert_at(&top[1], "trainer::load", "trainer.rs", "culprit");
}

#[test]
fn a_rebuilt_binary_gives_addresses() {
    for identity in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        let case = Case::new("sorter.c", &["-g", identity], &[]);
        assert_at(&case.top(), "sort", "sorter.c", "culprit");
        fs::remove_file(case.run.path().join("names")).unwrap();
        compile(case.build.path(), "loader.cpp", &["-g", identity]);
        assert_address(&case.top());
        assert!(read(&case.run).notices()[0].ends_with("because it has been rebuilt since the run."));
    }
}

#[test]
fn a_missing_binary_gives_addresses_until_it_is_back() {
    let case = Case::new("sorter.c", &["-g"], &[]);
    let aside = case.build.path().join("aside");
    fs::rename(&case.program, &aside).unwrap();
    assert_address(&case.top());
    assert!(read(&case.run).notices()[0].ends_with("because it is no longer there."));
    fs::rename(&aside, &case.program).unwrap();
    assert_at(&case.top(), "sort", "sorter.c", "culprit");
}

#[test]
fn a_run_that_was_read_once_needs_no_binaries() {
    let case = Case::new("sorter.c", &["-g"], &[]);
    let before = case.folded();
    fs::remove_file(&case.program).unwrap();
    let elsewhere = case.build.path().join("copy");
    succeed(Command::new("cp").arg("-r").args([case.run.path(), &elsewhere]));
    assert_eq!(folded(&read(&elsewhere), Metric::CpuTime), before);
    assert_eq!(read(&elsewhere).notices(), [""; 0]);
}

#[test]
fn a_debug_file_is_found_by_build_id_even_after_the_names_were_saved() {
    let case = Case::new("sorter.c", &["-g", "-Wl,--build-id=0x0123456789abcdef"], &[]);
    let store = case.build.path().join("store");
    case.split(&store.join(".build-id/01/23456789abcdef.debug"));
    assert_address(&case.top());
    read_with(&case.run, &Options { debug_directories: vec![store], ..Options::default() });
    assert_at(&case.top(), "sort", "sorter.c", "culprit");
}

#[test]
fn a_debug_file_beside_the_binary_is_used_only_if_it_is_that_builds() {
    let case = Case::new("sorter.c", &["-g"], &[]);
    let beside = case.build.path().join("app.debug");
    case.split(&beside);
    assert_at(&case.top(), "sort", "sorter.c", "culprit");

    fs::remove_file(case.run.path().join("names")).unwrap();
    Case::new("loader.cpp", &["-g"], &[]).split(&beside);
    assert_address(&case.top());
}
