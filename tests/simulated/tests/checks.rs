//! Runs C programs that assert how the simulated libraries behave.

#![forbid(unsafe_code)]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const SOURCES: &str = env!("CARGO_MANIFEST_DIR");

static LIBRARIES: LazyLock<PathBuf> = LazyLock::new(|| {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("simulated-checks");
    succeed(Command::new(Path::new(SOURCES).join("build")).arg(&directory));
    directory
});

/// Returns the command's stderr.
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{command:?}: {}\n{stderr}", output.status);
    stderr
}

/// Builds and runs a program. `setting` is both a macro for the compiler and a variable for the run.
fn check(program: &str, setting: Option<(&str, &str)>) -> String {
    let binary = LIBRARIES.join(format!("{program}-{}", setting.unwrap_or_default().0));
    let cupti = LIBRARIES.join("cupti");
    succeed(
        Command::new("cc")
            .current_dir(SOURCES)
            .args(["-Wall", "-Wextra", "-Werror", "-pthread", "-I../include"])
            .args(setting.map(|(name, value)| format!("-D{name}={value}")))
            .arg(format!("tests/programs/{program}.c"))
            .args([Path::new("-o"), &binary, Path::new("-L"), &LIBRARIES, Path::new("-L"), &cupti])
            .args(["-l:libcuda.so.1", "-l:libcudart.so.13", "-l:libcupti.so.13", "-ldl"]),
    );
    let path = std::env::join_paths([&*LIBRARIES, &cupti]).unwrap();
    succeed(Command::new(binary).env("LD_LIBRARY_PATH", path).env("SIMULATED_DEVICES", "2").envs(setting))
}

#[test]
fn streams_and_events_order_work() {
    check("ordering", None);
}

#[test]
fn per_thread_streams_order_work() {
    check("ordering", Some(("PER_THREAD_STREAMS", "1")));
}

#[test]
fn only_the_right_calls_wait() {
    check("waits", Some(("SIMULATED_SLEEPING_WAITS", "1")));
}

#[test]
fn copies_and_memsets_move_bytes() {
    check("copies", None);
}

#[test]
fn captures_make_graphs_and_can_be_ruined() {
    check("graphs", None);
}

#[test]
fn functions_are_found_by_version_and_flag() {
    check("lookup", None);
}

#[test]
fn handles_die_with_their_context_or_process() {
    assert_eq!(check("lifetimes", None), "simulated CUDA: cuCtxSynchronize called in a forked child\n");
}

#[test]
fn cupti_reports_each_operation() {
    check("activity", None);
}

#[test]
fn cupti_can_drop_records() {
    check("faults", Some(("SIMULATED_CUPTI_DROP_EVERY", "4")));
}

#[test]
fn cupti_can_garble_times() {
    check("faults", Some(("SIMULATED_CUPTI_GARBLE_EVERY", "4")));
}

#[test]
fn cupti_can_misfit_the_driver() {
    check("faults", Some(("SIMULATED_CUPTI_MISMATCH", "1")));
}

#[test]
fn the_driver_can_launch_unseen_kernels() {
    check("faults", Some(("SIMULATED_UNSEEN_LAUNCH_EVERY", "4")));
}
