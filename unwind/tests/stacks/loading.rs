//! Libraries that come and go, and forks.

use crate::allocator::usage;
use crate::library::{Built, Library};
use crate::scene::{Scene, Taken, bounds};
use std::os::unix::fs::MetadataExt;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use whyidle_unwind::{ModuleInfo, Place, Start, Unwinder};

pub fn plugins() -> [Built; 2] {
    ["-DNAME=first -DSIZE=200", "-DNAME=second -DSIZE=400"].map(|flags| Built::new("plugin", flags))
}

fn address_of(library: &Library) -> u64 {
    library.entry("entry") as usize as u64
}

fn leaf_info(scene: &Scene, stack: &Taken) -> ModuleInfo {
    let Place::Native { module, .. } = stack.frames[0].place() else { panic!("{stack:?}") };
    scene.modules.info(module).unwrap()
}

#[test]
fn a_library_is_known_after_a_refresh() {
    let (scene, [first, _]) = (Scene::new(), plugins());
    let library = first.load();
    assert!(scene.describe(&library.call("entry", 0, || scene.take_without_refresh())).starts_with('?'));
    assert_eq!(scene.describe(&library.call("entry", 0, || scene.take())), "first entry ROOT");
}

#[test]
fn a_file_is_described_and_keeps_its_id() {
    let scene = Scene::new();
    let built = Built::new("plugin", "-DNAME=first -DSIZE=8 -Wl,--build-id=0x0123456789abcdef");
    let path = built.path.with_file_name("odd \n name.so");
    std::fs::rename(&built.path, &path).unwrap();
    std::os::unix::fs::symlink(&path, &built.path).unwrap();
    let stack = built.load().call("entry", 0, || scene.take());
    scene.modules.refresh();
    let metadata = path.metadata().unwrap();
    let expected = ModuleInfo {
        path: path.into_os_string().into_encoded_bytes(),
        build_id: 0x0123_4567_89ab_cdef_u64.to_be_bytes().into(),
        size: metadata.len(),
        modified_ns: (metadata.mtime() * 1_000_000_000 + metadata.mtime_nsec()) as u64,
    };
    assert_eq!(leaf_info(&scene, &stack), expected);
    assert_eq!(built.load().call("entry", 0, || scene.take()), stack);
}

#[test]
fn a_file_replaced_before_it_is_seen_lends_neither_tables_nor_identity() {
    let (scene, [first, second]) = (Scene::new(), plugins());
    let library = first.load();
    std::fs::rename(&second.path, &first.path).unwrap();
    let stack = library.call("entry", 0, || scene.take());
    assert!(stack.whole);
    assert_eq!(stack.frames.len(), scene.take().frames.len() + 2);
    let info = leaf_info(&scene, &stack);
    assert_eq!((&*info.path, info.size), (first.path.as_os_str().as_encoded_bytes(), 0));
}

#[test]
fn a_reused_address_never_has_the_old_name() {
    let (scene, [first, second]) = (Scene::new(), plugins());
    // Another thread's mapping can take the hole, so try until the address is really reused.
    let library = (0..100).find_map(|_| {
        let library = first.load();
        assert_eq!(scene.describe(&library.call("entry", 0, || scene.take())), "first entry ROOT");
        let address = address_of(&library);
        drop(library);
        Some(second.load()).filter(|library| address_of(library).abs_diff(address) < 256)
    });
    let library = library.expect("the loader never reused the address");
    assert!(scene.describe(&library.call("entry", 0, || scene.take_without_refresh())).starts_with('?'));
    assert_eq!(scene.describe(&library.call("entry", 0, || scene.take())), "second entry ROOT");
}

#[test]
fn a_storm_of_unloads_faults_no_reader_and_leaves_nothing_behind() {
    let (scene, plugins) = (Scene::new(), plugins());
    let (pc, done) = (AtomicU64::new(0), AtomicBool::new(false));
    let cycle = |round: usize| {
        let library = plugins[round % 2].load();
        let whole = library.call("entry", 0, || scene.take()).whole;
        pc.store(address_of(&library) + round as u64 % 16, Relaxed);
        whole
    };
    let settle = || {
        (0..2).for_each(|round| assert!(cycle(round)));
        scene.modules.refresh();
        usage().bytes
    };
    let before = settle();
    let whole = std::thread::scope(|scope| {
        scope.spawn(|| {
            let (mut unwinder, stack) = (Unwinder::new(), [0u64; 64]);
            while !done.load(Relaxed) {
                let start = Start::blocked(pc.load(Relaxed), stack.as_ptr() as u64);
                // SAFETY: any values are safe with a blocked start.
                unsafe { unwinder.unwind(&scene.modules, start, bounds()) };
            }
        });
        let whole = (0..500).filter(|&round| cycle(round)).count();
        done.store(true, Relaxed);
        whole
    });
    assert_eq!(whole, 500);
    // Starting a thread leaves a little.
    assert!(settle() - before < 1024);
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    assert!(!maps.contains(plugins[0].path.to_str().unwrap()), "{maps}");
}

#[test]
fn tables_leave_resident_memory_and_can_still_be_read() {
    let (scene, [first, _]) = (Scene::new(), plugins());
    let library = first.load();
    let resident = || -> u64 {
        let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
        let mappings = maps.split(first.path.to_str().unwrap()).skip(1);
        let sizes = mappings.filter_map(|rest| rest.split_once("Rss:")?.1.split_whitespace().next());
        sizes.map(|kb| kb.parse::<u64>().unwrap()).sum()
    };
    scene.modules.refresh();
    assert!(library.call("entry", 0, || scene.take_without_refresh()).whole);
    let (before, mut unwinder) = (resident(), Unwinder::new());
    scene.modules.release_tables();
    let released = resident();
    assert!(released < before);
    // At a function's first instruction, which has no rule yet, the return address is on top of the stack.
    let stack = [address_of(&library) + 1, 0];
    let start = Start::blocked(address_of(&library), stack.as_ptr() as u64);
    // SAFETY: any values are safe with a blocked start.
    let frames = unsafe { unwinder.unwind(&scene.modules, start, bounds()) }.frames.len();
    assert!(frames == 2 && resident() > released);
}

/// Runs `work` while another thread is inside `dl_iterate_phdr`.
fn while_the_loader_is_locked<T>(work: impl FnOnce() -> T) -> T {
    unsafe extern "C" fn wait(_: *mut libc::dl_phdr_info, _: usize, barrier: *mut libc::c_void) -> i32 {
        // SAFETY: the barrier below.
        let barrier = unsafe { &*barrier.cast::<Barrier>() };
        barrier.wait();
        barrier.wait();
        1
    }
    let barrier = Barrier::new(2);
    std::thread::scope(|scope| {
        // SAFETY: the callback gets the pointer that it expects.
        scope.spawn(|| unsafe { libc::dl_iterate_phdr(Some(wait), (&raw const barrier).cast_mut().cast()) });
        barrier.wait();
        let result = work();
        barrier.wait();
        result
    })
}

/// Whether `work` gives true in a child, and within a minute.
fn holds_in_child(scene: &Scene, work: impl FnOnce() -> bool) -> bool {
    let hold = scene.modules.hold_for_fork();
    // SAFETY: the child uses only the allocator, the loader and this crate, and leaves by `_exit`.
    unsafe {
        let child = libc::fork();
        drop(hold);
        if child == 0 {
            libc::alarm(60);
            libc::_exit((!work()).into());
        }
        let mut status = -1;
        libc::waitpid(child, &mut status, 0);
        status == 0
    }
}

#[test]
fn a_refresh_gives_up_on_a_locked_loader_and_catches_up_later() {
    let (scene, [first, _]) = (Scene::new(), plugins());
    let library = first.load();
    let stack = while_the_loader_is_locked(|| library.call("entry", 0, || scene.take()));
    assert!(scene.describe(&stack).starts_with('?'));
    assert_eq!(scene.describe(&library.call("entry", 0, || scene.take())), "first entry ROOT");
}

#[test]
fn a_child_that_inherits_a_locked_loader_still_unwinds() {
    let scene = Scene::new();
    assert!(while_the_loader_is_locked(|| holds_in_child(&scene, || scene.take().whole)));
}

#[test]
fn a_child_goes_on_although_threads_vanished_while_refreshing_and_unwinding() {
    let (scene, [first, _]) = (Scene::new(), plugins());
    let done = AtomicBool::new(false);
    let survivors = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Relaxed) {
                scene.take();
            }
        });
        let in_child = || first.load().call("entry", 0, || scene.take()).whole;
        let survivors = (0..30).take_while(|_| holds_in_child(&scene, in_child)).count();
        done.store(true, Relaxed);
        survivors
    });
    assert_eq!(survivors, 30);
}
