//! A sample at every instruction, taken from a real signal handler by single-stepping.

use crate::allocator::usage;
use crate::library::{Built, Library};
use crate::scene::{BUILDS, Scene, Taken, bounds};
use std::cell::Cell;
use std::collections::BTreeSet;
use whyidle_unwind::{Start, Unwinder};

const TRAP_FLAG: i64 = 0x100;

struct Sample {
    interrupted: Taken,
    /// The same moment, given only what the kernel tells about a blocked thread.
    blocked: Taken,
    left_no_trace: bool,
}

thread_local! {
    static ON_TRAP: Cell<*mut ()> = const { Cell::new(std::ptr::null_mut()) };
}

extern "C" fn trapped(_: i32, _: *mut libc::siginfo_t, context: &mut libc::ucontext_t) {
    // SAFETY: `step_through` sets the closure before the flag, and clears the flag before returning.
    unsafe { (*ON_TRAP.get().cast::<&mut dyn FnMut(&libc::ucontext_t)>())(context) }
}

/// Not inlined, so that pushing the flags cannot overwrite a red zone.
#[inline(never)]
fn set_trap_flag(flag: i64) {
    // SAFETY: changes only the trap flag, for which a handler is in place.
    unsafe {
        std::arch::asm!("pushfq", "and qword ptr [rsp], {}", "or [rsp], {}", "popfq", const !TRAP_FLAG, in(reg) flag)
    }
}

/// The samples that have a frame in the fixture. The fixtures never allocate, so the handler may.
fn step_through(scene: &Scene, library: &Library, name: &str) -> Vec<Sample> {
    extern "C" fn nothing() {}
    let (mut unwinder, bounds, mut samples) = (Unwinder::new(), bounds(), Vec::new());
    let mut on_trap: &mut dyn FnMut(&libc::ucontext_t) = &mut |context| {
        let [pc, sp] =
            [libc::REG_RIP, libc::REG_RSP].map(|index| context.uc_mcontext.gregs[index as usize] as u64);
        let mut left_no_trace = true;
        // SAFETY: the handler's own context.
        let starts = [unsafe { Start::interrupted(context) }, Start::blocked(pc, sp)];
        let [interrupted, blocked] = starts.map(|start| {
            let state = || (usage(), std::io::Error::last_os_error().raw_os_error());
            let before = state();
            // SAFETY: this thread's frame and bounds.
            let stack = unsafe { unwinder.unwind(&scene.modules, start, bounds) };
            left_no_trace &= state() == before;
            stack.into()
        });
        samples.push(Sample { interrupted, blocked, left_no_trace });
    };
    ON_TRAP.set((&raw mut on_trap).cast());
    scene.modules.refresh();
    let entry = library.entry(name);
    // SAFETY: a handler of the right type, and a function that takes a probe and a size.
    unsafe {
        let handler = trapped as *const () as usize;
        let action =
            libc::sigaction { sa_sigaction: handler, sa_flags: libc::SA_SIGINFO, ..std::mem::zeroed() };
        libc::sigaction(libc::SIGTRAP, &action, std::ptr::null_mut());
        set_trap_flag(TRAP_FLAG);
        entry(nothing, 100);
        set_trap_flag(0);
    }
    let outside = scene.take().frames.len();
    let inside = |sample: &Sample| sample.interrupted.frames.len() > outside;
    let (first, last) = (samples.iter().position(inside).unwrap(), samples.iter().rposition(inside).unwrap());
    samples.drain(first..=last).collect()
}

/// Checks what holds for every sample, and returns the distinct stacks and the files of their leaves.
fn survey(fixture: &str, flags: &str, name: &str) -> (Vec<String>, BTreeSet<String>) {
    let scene = Scene::new();
    let built = Built::new(fixture, flags);
    let (mut stacks, mut leaves) = (BTreeSet::new(), BTreeSet::new());
    for Sample { interrupted, blocked, left_no_trace } in step_through(&scene, &built.load(), name) {
        assert!(left_no_trace, "unwinding allocated or changed errno");
        let right = if blocked.whole {
            blocked == interrupted
        } else {
            interrupted.frames.starts_with(&blocked.frames)
        };
        assert!(right, "{name} with {flags}: {blocked:?} is not {interrupted:?}");
        stacks.insert(scene.describe(&interrupted));
        leaves.insert(scene.path(interrupted.frames[0]));
    }
    (stacks.into_iter().collect(), leaves)
}

#[test]
fn prologues_and_epilogues() {
    for flags in BUILDS {
        let expected = ["inner middle plain ROOT", "middle plain ROOT", "plain ROOT"];
        assert_eq!(survey("frames", flags, "plain").0, expected, "{flags}");
        assert_eq!(
            survey("frames", flags, "variable").0,
            ["inner variable ROOT", "variable ROOT"],
            "{flags}"
        );
    }
}

#[test]
fn the_plt_and_the_lazy_resolver() {
    let (stacks, leaves) = survey("frames", "", "lazily_bound");
    assert_eq!(stacks, ["lazily_bound ROOT", "plt lazily_bound ROOT"]);
    assert!(leaves.iter().any(|path| path.contains("/ld-")), "{leaves:?}");
}

#[test]
fn a_plt_without_tables() {
    let (stacks, _) = survey("frames", "-Wl,-z,now,--no-ld-generated-unwind-info", "lazily_bound");
    assert_eq!(stacks, ["lazily_bound ROOT", "plt lazily_bound ROOT"]);
}

#[test]
fn the_vdso() {
    let (stacks, leaves) = survey("frames", "-Wl,-z,now", "in_vdso");
    assert_eq!(stacks, ["in_vdso ROOT", "plt in_vdso ROOT"]);
    assert!(leaves.contains("[vdso]"), "{leaves:?}");
}
