//! Each kind of frame, seen from a call that it makes.

use crate::allocator::usage;
use crate::library::Built;
use crate::scene::{BUILDS, Scene, Taken, bounds};
use whyidle_unwind::*;

fn expect(fixture: &str, builds: &[&str], cases: &[(&str, i64, &str)]) {
    let scene = Scene::new();
    for flags in builds {
        let built = Built::new(fixture, flags);
        let library = built.load();
        for &(entry, argument, expected) in cases {
            let stack = library.call(entry, argument, || scene.take());
            assert_eq!(scene.describe(&stack), expected, "{entry}({argument:#x}) built with {flags}");
        }
    }
}

#[test]
fn compiled_frames_with_and_without_frame_pointers() {
    let cases = [
        ("plain", 0, "inner middle plain ROOT"),
        ("huge", 0, "inner huge ROOT"),
        ("variable", 1000, "inner variable ROOT"),
        ("realigned", 1000, "inner realigned ROOT"),
    ];
    expect("frames", &BUILDS, &cases);
}

#[test]
fn frame_pointers_without_tables() {
    let builds = ["-fno-omit-frame-pointer -fno-asynchronous-unwind-tables"];
    expect("frames", &builds, &[("plain", 0, "inner middle plain ROOT")]);
}

#[test]
fn a_frame_based_on_rbx_under_frames_that_overwrite_it() {
    expect("handwritten", &BUILDS, &[("rbx_based", 0, "busy rbx_based ROOT")]);
}

#[test]
fn misleading_tables_give_a_partial_stack() {
    expect("handwritten", &[""], &[("false_root", 0, "false_root"), ("looping_rule", 0, "looping_rule")]);
}

#[test]
fn jit_code_is_crossed_only_by_a_true_frame_pointer() {
    let top = bounds().high as i64;
    let garbage = [0, 1, 8, -8, -16, i64::MIN, 0x7fff_ffff_f000, 0x1234_5678_9ab8, top - 8, top];
    let mut cases = garbage.map(|rbp| ("jit_garbage", rbp, "?")).to_vec();
    cases.extend([("jit_cycle", 0, "?"), ("jit_framed", 0, "? run jit_framed ROOT")]);
    expect("handwritten", &BUILDS, &cases);
}

#[test]
fn signal_frames_on_the_same_and_an_alternate_stack() {
    let expected = "handler faulting signalled ROOT";
    expect("switching", &BUILDS, &[("signalled", 0, expected), ("signalled", 1, expected)]);
}

#[test]
fn a_coroutine_is_not_a_whole_stack() {
    expect("switching", &BUILDS, &[("on_mapped_stack", 0, "coroutine"), ("on_local_stack", 0, "coroutine")]);
}

#[test]
fn deep_recursion_is_cut_and_marked() {
    let scene = Scene::new();
    let built = Built::new("frames", "");
    let library = built.load();
    let [deep, fitting] = [100_000, 1000].map(|depth| {
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(16 << 20);
            thread
                .spawn_scoped(scope, || library.call("recursive", depth, || scene.take()))
                .unwrap()
                .join()
                .unwrap()
        })
    });
    assert_eq!(scene.describe(&deep), ["recursive"; MAX_FRAMES].join(" "));
    assert_eq!(scene.describe(&fitting), "recursive ".repeat(1000) + "ROOT");
}

#[test]
fn unknown_bounds_give_the_same_stack() {
    let scene = Scene::new();
    // SAFETY: this thread's frame.
    let stack =
        unsafe { Taken::from(Unwinder::new().unwind(&scene.modules, Start::here(), StackBounds::UNKNOWN)) };
    assert!(stack.whole);
    assert_eq!(stack, scene.take());
}

#[test]
fn only_the_named_module_is_hidden() {
    let scene = Scene::new();
    let program = std::env::current_exe().unwrap().into_os_string().into_string().unwrap();
    let in_program =
        |scene: &Scene| scene.take().frames.iter().filter(|&&frame| scene.path(frame) == program).count();
    assert_eq!(in_program(&scene), 0);
    let mut scene = scene;
    scene.modules = Modules::new(0);
    assert!(in_program(&scene) > 1);
}

#[test]
fn the_stated_stack_size_has_room_to_spare() {
    const PAINT: u8 = 0xa5;
    let scene = Scene::new();
    let built = Built::new("switching", "");
    let mut memory = vec![PAINT; STACK_NEEDED];
    let (mut unwinder, bounds, mut stack) = (Unwinder::new(), bounds(), None);
    built.load().call("signalled", 1, || {
        scene.modules.refresh();
        // SAFETY: the memory is unused, and the frame and bounds are this thread's.
        unsafe {
            let mut work =
                || stack = Some(Taken::from(unwinder.unwind(&scene.modules, Start::here(), bounds)));
            on_stack(memory.as_mut_ptr_range().end, &mut work);
        }
    });
    assert_eq!(scene.describe(&stack.unwrap()), "handler faulting signalled ROOT");
    let used = memory.iter().skip_while(|&&byte| byte == PAINT).count();
    assert!((1..STACK_NEEDED / 2).contains(&used), "{used} bytes");
}

#[test]
fn an_unwinder_is_small() {
    let before = usage().bytes;
    let _unwinder = Unwinder::new();
    assert!(usage().bytes - before < 64 << 10);
}

#[test]
fn frames_survive_packing() {
    let (module, address) = (ModuleId((1 << 21) - 1), (1 << 40) - 1);
    assert_eq!(
        Frame::from_bits(Frame::native(module, address).to_bits()).place(),
        Place::Native { module, address }
    );
    let address = (1 << 56) - 1;
    assert_eq!(Frame::from_bits(Frame::unmapped(address).to_bits()).place(), Place::Unmapped { address });
}
