//! Launches whose context is more, or less, than their own stack.

use super::{CLOCKS, on_clock, profile};

#[test]
fn a_backward_pass_is_charged_beneath_the_line_that_asked_for_it() {
    for clock in CLOCKS {
        let scene = on_clock(clock);
        let engine =
            scene.build_as("libtorch_cpu.so", "hazards/gpu/backward.c", &["-DENGINE", "-shared", "-fPIC"]);
        profile(&scene, &[&scene.build("hazards/gpu/backward.c", &[&engine])]);
        let stacks = scene.stacks("gpu_ops");
        let found = ["generator", "critic"].map(|caller| stacks.through(&[caller, "worker", "kernel_a"]));
        assert_eq!(found, [150, 250], "{clock}:\n{}", stacks.0);
    }
}

#[test]
fn reused_stacks_keep_the_total_exact_and_each_lines_share_right() {
    let scene = on_clock("events");
    let report = profile(&scene, &[&scene.build("hazards/gpu/deep_launches.c", &[])]);
    assert_eq!(report.total("gpu_ops"), 400_000);
    assert!(report.quality("estimated_ops") > 0 && report.quality("reused_stacks") > 0);
    // Over ten standard errors.
    let seldom = scene.stacks("gpu_ops").through(&["seldom"]);
    assert!(seldom.abs_diff(100_000) < 20_000, "{seldom}");
}
