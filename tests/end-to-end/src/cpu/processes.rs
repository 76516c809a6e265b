//! Forks, and programs that change what their process is or may do.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::{build, check, check_command, scene};
use crate::harness::finish;

#[test]
fn every_kind_of_child_gets_its_own_profile() {
    let functions = ["forked", "vforked", "spawned", "by_system", "after_failed_exec", "as_daemon"];
    let (scene, _) = check("children.c", &[], &functions);
    assert!(scene.report().processes().len() >= functions.len());
}

#[test]
fn a_handler_may_fork_in_the_middle_of_malloc() {
    let (scene, _) = check("fork_in_handler.c", &[], &["afterwards"]);
    scene.report().assert_notice("forked in a signal handler");
}

#[test]
fn atfork_handlers_run_and_may_use_the_loader() {
    check("fork_handlers.c", &[], &[]);
}

#[test]
fn forkpty_may_come_back_through_fork() {
    let scene = scene();
    let library = scene.build_as("util.so", "hazards/cpu/nested_fork.c", &["-shared", "-fPIC", "-DLIBRARY"]);
    check_command(&scene, &[&build(&scene, "nested_fork.c", &[&library])], &["in_child"]);
}

#[test]
fn a_raw_clone_is_profiled_from_its_exec_and_never_as_its_parent() {
    let (_, stacks) = check("clones.c", &[], &["after_exec", "in_parent"]);
    assert_eq!(stacks.through(&["unseen"]), 0);
}

#[test]
fn python_counts_no_thread_of_ours() {
    check("counts_threads.c", &["-rdynamic"], &["afterwards"]);
}

#[test]
fn unshare_finds_no_thread_of_ours() {
    check("unshares.c", &[], &["afterwards"]);
}

#[test]
fn descriptors_directory_and_environment_are_the_programs() {
    check("descriptors.c", &[], &["afterwards"]);
}

#[test]
fn a_chroot_ends_the_profile_and_stays_empty() {
    let scene = scene();
    fs::create_dir(scene.path("jail")).unwrap();
    let outcome = finish(&mut scene.profiled(&[&build(&scene, "jailed.c", &[])])).succeeded();
    assert!(outcome.stderr.contains("could not be saved"), "{}", outcome.stderr);
    assert_eq!(fs::read_dir(scene.path("jail")).unwrap().count(), 0);
    scene.stacks("cpu_time").assert_holds(&["outside"]);
    scene.report().assert_notice("cut short");
}

#[test]
fn dropping_privileges_costs_only_the_stacks_of_blocked_threads() {
    // Somewhere that any user can reach.
    let output = tempfile::tempdir().unwrap();
    let run = output.path().join("run");
    fs::create_dir(&run).unwrap();
    for directory in [output.path(), &run] {
        fs::set_permissions(directory, Permissions::from_mode(0o777)).unwrap();
    }
    let scene = scene().with("WHYIDLE_OUTPUT", output.path()).with("WHYIDLE_RUN", "run");
    check_command(&scene, &[&build(&scene, "drops_privileges.c", &[])], &["afterwards"]);
    scene.report().assert_notice("Blocked threads could not be sampled");
}

#[test]
fn a_seccomp_filter_never_meets_a_call_of_ours() {
    let scene = scene();
    let program = build(&scene, "sandboxed.c", &[]);
    for scope in ["this_thread", "every_thread"] {
        assert_eq!(scene.compare(&[&program, scope]).succeeded().stdout, "alive\n");
        scene.stacks("cpu_time").assert_holds(&["before"]);
        let report = scene.report();
        report.assert_notice("seccomp");
        assert!(!report.is_complete());
    }
}
