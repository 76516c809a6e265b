//! What a stack costs, beside libunwind.
//!
//! Each capture is timed where it happens, at the bottom of a chain of calls, and the cost of reading the clock
//! is taken off. The methods take turns, and the median round is printed. A real program runs for microseconds
//! between two captures, so one case empties the processor's inner caches before each.

mod chains;

use chains::{Chain, Chains, FUNCTIONS, SIZES};
use std::collections::HashSet;
use std::ffi::c_void;
use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};
use whyidle_unwind::{Modules, RememberedStacks, StackBounds, Start, Unwinder};

/// The benchmark's own frames come on top of these.
const DEPTH: usize = 64;
const ROUNDS: usize = 15;
const CALLS_PER_ROUND: usize = 4000;
/// Twice the largest second-level cache.
const EVICTED_BYTES: usize = 4 << 20;

struct Case {
    name: &'static str,
    stacks: Vec<Chain>,
    /// Bytes of other memory to read between two calls.
    evicted: usize,
}

type Backtrace = unsafe extern "C" fn(*mut *mut c_void, i32) -> i32;

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

fn microseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}

fn unrelated(count: usize) -> Vec<Chain> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count).map(|_| (0..DEPTH).map(|_| random.u16(..FUNCTIONS)).collect()).collect()
}

/// 32 stacks with the same leaf and stack pointer, which differ in their five outermost frames.
fn differing_far_up() -> Vec<Chain> {
    let common = unrelated(1).remove(0);
    let vary = |stack: usize| {
        let mut chain = common.clone();
        (0..5).filter(|bit| stack >> bit & 1 == 1).for_each(|bit| chain[bit] ^= SIZES);
        chain
    };
    (0..32).map(vary).collect()
}

/// The same 32 in an order that cannot be guessed.
fn shuffled() -> Vec<Chain> {
    let (stacks, mut random) = (differing_far_up(), fastrand::Rng::with_seed(1));
    (0..CALLS_PER_ROUND).map(|_| stacks[random.usize(..stacks.len())].clone()).collect()
}

/// Mean nanoseconds for `capture` over the stacks in turn.
#[inline(never)]
fn round(library: &Chains, stacks: &[Chain], other_memory: &[u8], capture: &mut dyn FnMut()) -> f64 {
    let mut total = Duration::ZERO;
    let calls = if other_memory.is_empty() { CALLS_PER_ROUND } else { stacks.len() };
    for chain in stacks.iter().cycle().take(calls) {
        black_box(other_memory.iter().step_by(64).fold(0, |all, byte| all ^ byte));
        library.call(chain, &mut || total += timed(&mut *capture));
    }
    total.as_nanos() as f64 / calls as f64
}

fn compare(case: &Case, build: &str, library: &Chains, modules: &Modules, libunwind: Option<Backtrace>) {
    let (name, stacks, other_memory) = (format!("{}{build}", case.name), &case.stacks, vec![1; case.evicted]);
    let bounds = StackBounds::of_current_thread().unwrap();
    let (mut remembered, mut unwinder, mut defined) = (RememberedStacks::new(), Unwinder::new(), 0);
    let mut addresses = [std::ptr::null_mut(); 256];
    let methods: [&mut dyn FnMut(); 4] = [
        &mut || {},
        &mut || {
            let define = |_, stack: whyidle_unwind::Stack| {
                defined += 1;
                stack.whole && stack.frames.len() > DEPTH
            };
            // SAFETY: this thread's frame and bounds.
            black_box(unsafe { remembered.capture(modules, &Start::here(), bounds, define) }.unwrap());
        },
        // SAFETY: as above.
        &mut || assert!(unsafe { unwinder.unwind(modules, Start::here(), bounds) }.whole),
        &mut || {
            // SAFETY: the buffer has room for that many.
            let depth = libunwind.map(|trace| unsafe { trace(addresses.as_mut_ptr(), 256) });
            assert!(depth.is_none_or(|depth| depth as usize > DEPTH));
        },
    ];
    let mut rounds = [const { Vec::new() }; 4];
    // One call site, or the benchmark's own frames would make more stacks.
    for turn in 0..black_box(4 * ROUNDS) {
        rounds[turn % 4].push(round(library, stacks, &other_memory, methods[turn % 4]));
    }
    assert_eq!(defined, HashSet::<&Chain>::from_iter(stacks).len());
    let [clock, known, walked, theirs] = rounds.map(median);
    let theirs = libunwind.map_or("-".into(), |_| format!("{:.0}", theirs - clock));
    println!("{name:<44}{:>12.0}{:>12.0}{theirs:>15}", known - clock, walked - clock);
}

/// The first capture of a process: nothing is cached but the file's pages.
fn first_capture(library: &Chains) {
    let (bounds, chain) = (StackBounds::of_current_thread().unwrap(), unrelated(1).remove(0));
    let once = |_| {
        let (modules, mut remembered, mut time) = (Modules::new(0), RememberedStacks::new(), Duration::ZERO);
        modules.refresh();
        library.call(&chain, &mut || {
            time = timed(|| {
                // SAFETY: this thread's frame and bounds.
                let id =
                    unsafe { remembered.capture(&modules, &Start::here(), bounds, |_, stack| stack.whole) };
                assert_eq!(id, Some(0));
            });
        });
        microseconds(time)
    };
    println!("{:<44}{:>9.1} µs", "first capture", median((0..ROUNDS).map(once).collect()));
}

fn refreshes(modules: &Modules, library: &Path) {
    let load = |number| {
        let copy = library.with_extension(format!("{number}.so"));
        std::fs::copy(library, &copy).unwrap();
        chains::symbol(&copy, "enter").unwrap();
    };
    (0..200).for_each(load);
    println!("{:<44}{:>9.1} µs", "refresh, 200 new libraries", microseconds(timed(|| modules.refresh())));
    let one_more = (200..200 + ROUNDS).map(load).map(|()| microseconds(timed(|| modules.refresh())));
    println!("{:<44}{:>9.1} µs", "refresh, one more", median(one_more.collect()));
    let unchanged = timed(|| (0..1000).for_each(|_| modules.refresh())) / 1000;
    println!("{:<44}{:>9} ns", "refresh, no change", unchanged.as_nanos());
}

fn main() {
    let start = Instant::now();
    let modules = Modules::new(0);
    modules.refresh();
    let first_refresh = start.elapsed();

    let libunwind = chains::symbol(Path::new("libunwind.so.8"), "unw_backtrace");
    // SAFETY: the type that `libunwind.h` gives it.
    let libunwind =
        libunwind.map(|address| unsafe { std::mem::transmute::<*mut c_void, Backtrace>(address) });
    if libunwind.is_none() {
        println!("libunwind.so.8 is not installed, so there is nothing to compare with.");
    }
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let [plain, framed] = ["plain.so", "framed.so"].map(|name| directory.path().join(name));
    let libraries = [
        ("", Chains::build(&plain, "-fomit-frame-pointer")),
        (", frame pointers", Chains::build(&framed, "-fno-omit-frame-pointer")),
    ];
    modules.refresh();

    println!(
        "{:<44}{:>12}{:>12}{:>15}",
        format!("ns for {DEPTH} frames"),
        "remembered",
        "walked",
        "unw_backtrace"
    );
    let cases = [
        Case { name: "32 stacks", stacks: unrelated(32), evicted: 0 },
        Case { name: "32 that differ far up", stacks: differing_far_up(), evicted: 0 },
        Case { name: "those 32 at random", stacks: shuffled(), evicted: 0 },
        Case { name: "4,000 stacks", stacks: unrelated(4000), evicted: 0 },
        Case { name: "1,000 stacks, cold caches", stacks: unrelated(1000), evicted: EVICTED_BYTES },
    ];
    for case in &cases {
        for (build, library) in &libraries {
            compare(case, build, library, &modules, libunwind);
        }
    }
    println!();
    first_capture(&libraries[0].1);
    println!("{:<44}{:>9.1} µs", "first refresh", microseconds(first_refresh));
    refreshes(&modules, &plain);
}
