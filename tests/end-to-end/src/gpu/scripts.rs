//! The checks that also run on real hardware. Their cases are listed once, in `scripts/hardware/`.

use std::process::Command;

use crate::harness::{Scene, WHYIDLE, finish, simulated_cuda, source};

#[track_caller]
fn script(name: &str, arguments: &str) -> String {
    let scene = Scene::new().with("PYTHONDONTWRITEBYTECODE", "1").with("TMPDIR", env!("CARGO_TARGET_TMPDIR"));
    let mut command = scene.command(&[source("../scripts").join(name)]);
    command.args(arguments.split(' ')).args(["--whyidle", WHYIDLE, "--simulated"]).arg(simulated_cuda());
    finish(&mut command).succeeded().stdout
}

#[track_caller]
fn gpu_check(selection: &str) {
    let output = script("gpu-check", &format!("--any-load {selection}"));
    assert!(output.contains(" 0 failed, 0 skipped"), "{output}");
}

#[test]
fn planted_counts_bytes_and_laws_hold() {
    gpu_check("--skip hazard --skip python --skip cudart --skip culprit");
}

#[test]
fn hazards_harm_neither_program_nor_profile() {
    gpu_check("hazard --skip profiler --skip nsight");
}

#[test]
fn a_storm_is_counted_exactly() {
    script("storm", "4");
}

#[test]
fn kills_at_random_instants_leave_readable_runs() {
    script("storm", "4 --kills 16 --seed 1");
}

#[test]
fn the_demo_names_its_culprits() {
    // Built once here, so that the demo finds its own build up to date.
    simulated_cuda();
    let mut demo = Command::new(source("../scripts/demo"));
    demo.env("WHYIDLE", WHYIDLE).env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    let report = finish(&mut demo).succeeded().stdout;
    for culprit in ["decode_batch", "read_batch", "backward", "train.c:"] {
        assert!(report.contains(culprit), "no {culprit} in {report}");
    }
}
