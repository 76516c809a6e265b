//! Stacks of other threads, read from outside.

use crate::library::{Built, Library};
use crate::scene::{BUILDS, Scene, Taken, bounds};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use std::io::Write;
use std::os::fd::AsRawFd;
use whyidle_unwind::{MAX_FRAMES, StackBounds, Start, Unwinder};

fn unwind(scene: &Scene, pc: u64, sp: u64, bounds: StackBounds) -> Taken {
    // SAFETY: any values are safe with a blocked start.
    unsafe { Unwinder::new().unwind(&scene.modules, Start::blocked(pc, sp), bounds).into() }
}

/// The `pc` and `sp` of `thread`, once it is blocked in a read of `fd`.
fn wait_until_reading(thread: i64, fd: i32) -> (u64, u64) {
    loop {
        let state = std::fs::read_to_string(format!("/proc/self/task/{thread}/syscall")).unwrap();
        if state.starts_with(&format!("{} {fd:#x} ", libc::SYS_read)) {
            let mut numbers =
                state.split_whitespace().rev().map(|word| u64::from_str_radix(&word[2..], 16).unwrap());
            return (numbers.next().unwrap(), numbers.next().unwrap());
        }
        std::thread::yield_now();
    }
}

fn blocked_in(scene: &Scene, library: &Library, function: &str) -> String {
    let (reader, mut writer) = std::io::pipe().unwrap();
    let (sender, receiver) = std::sync::mpsc::channel();
    let fd = reader.as_raw_fd();
    scene.modules.refresh();
    let stack = std::thread::scope(|scope| {
        // SAFETY: no arguments.
        let introduce = move || sender.send((unsafe { libc::syscall(libc::SYS_gettid) }, bounds())).unwrap();
        scope.spawn(move || library.call(&format!("enter_{function}"), fd.into(), introduce));
        let (thread, bounds) = receiver.recv().unwrap();
        let (pc, sp) = wait_until_reading(thread, fd);
        let stack = unwind(scene, pc, sp, bounds);
        writer.write_all(b"x").unwrap();
        stack
    });
    scene.describe(&stack)
}

#[test]
fn every_prologue_gives_the_frame_pointer() {
    let scene = Scene::new();
    let names =
        "small exactly_128 probed probed_in_loop pushing pushing_scratch shrink_wrapped moving through_libc";
    let hardened =
        "-fno-omit-frame-pointer -fstack-clash-protection -fstack-protector-strong -fcf-protection";
    for flags in BUILDS.into_iter().chain([hardened, "-Os -fno-omit-frame-pointer"]) {
        let built = Built::new("blocking", flags);
        let library = built.load();
        for name in names.split_whitespace() {
            assert_eq!(blocked_in(&scene, &library, name), format!("{name} enter_{name} ROOT"), "{flags}");
        }
        let expected = "bare with_arguments enter_with_arguments ROOT";
        assert_eq!(blocked_in(&scene, &library, "with_arguments"), expected, "{flags}");
    }
}

#[test]
fn alloca_gives_a_partial_stack_and_not_an_old_one() {
    let scene = Scene::new();
    for flags in BUILDS {
        let built = Built::new("blocking", flags);
        assert_eq!(blocked_in(&scene, &built.load(), "variable"), "bare variable", "{flags}");
    }
}

#[test]
fn a_stack_that_is_gone_is_not_read() {
    let scene = Scene::new();
    let size = 1 << 16;
    // SAFETY: a new mapping, which is as unreadable as none but cannot be reused meanwhile.
    let low =
        unsafe { libc::mmap(std::ptr::null_mut(), size, 0, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0) }
            as usize;
    let bounds = StackBounds { low, high: low + size, thread: 0 };
    let stack = unwind(&scene, libc::getppid as *const () as u64, low as u64 + 4096, bounds);
    assert_eq!((stack.frames.len(), stack.whole), (1, false));
}

#[test]
fn a_stack_that_is_being_overwritten_is_harmless() {
    let scene = Scene::new();
    let code = libc::getppid as *const () as u64;
    let mut memory = vec![0; 600];
    let base = memory.as_mut_ptr() as u64;
    let word = prop_oneof![
        6 => code - 0x80000..code + 0x40000,
        3 => (0..600u64).prop_map(|index| base + 8 * index),
        1 => any::<u64>(),
        1 => u64::MAX - 32..,
    ];
    let config = Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(300) };
    let memory = std::cell::RefCell::new(memory);
    let check = |words: Vec<u64>| {
        memory.borrow_mut().copy_from_slice(&words);
        for sp in [base, words[1]] {
            let stack = unwind(&scene, words[0], sp, bounds());
            prop_assert!(!stack.whole && (1..=MAX_FRAMES).contains(&stack.frames.len()));
        }
        Ok(())
    };
    TestRunner::new(config).run(&prop::collection::vec(word, 600), check).unwrap();
}
