//! The dynamic loader, and other libraries that interpose.

use super::{build, check, check_command, scene};
use crate::harness::{Scene, finish};

fn build_plugin(scene: &Scene, path: &str, function: &str) {
    scene.build_as(path, "hazards/cpu/plugin.cpp", &["-shared", "-fPIC", &format!("-DNAME={function}")]);
}

#[test]
fn loading_throwing_and_forking_at_once_do_not_deadlock() {
    let scene = scene();
    build_plugin(&scene, "first.so", "first");
    build_plugin(&scene, "second.so", "second");
    check_command(&scene, &[&build(&scene, "loader_storm.cpp", &[])], &["churn"]);
}

#[test]
fn the_loader_gives_the_same_answers_and_reused_addresses_get_new_names() {
    let scene = scene();
    std::fs::create_dir(scene.path("plugins")).unwrap();
    for (path, function) in [
        ("first.so", "first"),
        ("other.so", "other"),
        ("plugins/opener.so", "opener"),
        ("plugins/sibling.so", "sibling"),
    ] {
        build_plugin(&scene, path, function);
    }
    let stacks = check_command(&scene, &[&build(&scene, "loader_answers.c", &[])], &[]);
    stacks.assert_holds(&["run_first", "first"]);
    stacks.assert_holds(&["run_other", "other"]);
    assert_eq!(stacks.through(&["run_other", "first"]) + stacks.through(&["run_first", "other"]), 0);
}

/// What the program, a library that it links to and one that it opens each find.
fn probe(scene: &Scene, libraries: &[&str]) -> String {
    let source = "hazards/cpu/probes.c";
    let linked = scene.build_as("linked.so", source, &["-shared", "-fPIC", "-Wl,-z,now"]);
    let opened = scene.build_as("opened.so", source, &["-shared", "-fPIC", "-Wl,-z,norelro"]);
    let program = scene.build(source, &[&["-Wl,--no-as-needed", &linked], libraries].concat());
    scene.compare(&[&program, &opened]).succeeded().stdout
}

#[test]
fn a_probe_finds_no_cuda_where_there_is_none() {
    assert_eq!(probe(&scene(), &[]), "weak 0000 00 00 00\n".repeat(3));
}

#[test]
fn a_probe_finds_just_the_libraries_that_are_loaded() {
    let found = probe(&Scene::with_gpu(), &["-l:libcuda.so.1"]);
    assert_eq!(found.matches("weak 1001 1").count(), 3, "{found}");
}

#[test]
fn jemalloc_works_before_or_after_us() {
    let scene = scene();
    let program = build(&scene, "allocates.c", &[]);
    check_command(&scene.with("LD_PRELOAD", "libjemalloc.so.2"), &[&program], &[])
        .assert_holds(&["allocate"]);
    check("allocates.c", &["-Wl,--no-as-needed", "-l:libjemalloc.so.2"], &["allocate"]);
}

#[test]
fn the_address_sanitizer_works_and_still_finds_bugs() {
    for linking in ["-static-libasan", "-pie"] {
        let scene = scene();
        let program = build(&scene, "allocates.c", &["-fsanitize=address", linking]);
        check_command(&scene, &[&program], &["allocate"]);
        let overflow = finish(&mut scene.profiled(&[&program, "overflow"]));
        assert!(overflow.stderr.contains("heap-buffer-overflow"), "{}", overflow.stderr);
    }
}

#[test]
fn the_thread_sanitizer_is_refused_and_works() {
    let scene = scene();
    let program = build(&scene, "allocates.c", &["-fsanitize=thread"]);
    // Older runtimes cannot cope with the widest address randomisation.
    let outcome = finish(&mut scene.profiled(&["setarch", "-R", &program])).succeeded();
    assert!(outcome.stderr.contains("ThreadSanitizer cannot be profiled"), "{}", outcome.stderr);
}
