//! Samples the calling thread in bursts, and counts the calls that the stacks show.
//!
//! A timer begins each burst, which then traps after every instruction. So even a state that lasts for one
//! instruction is met, and a sample does not pay for a timer.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::{c_char, c_int, c_void};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::{mem, ptr};

use rustc_hash::{FxBuildHasher, FxHashMap};
use whyidle_unwind::{Frame, Place, PythonFrame, StackBounds, Start, Unwinder};

use crate::{MODULES, reply};

const BURST: u32 = 256;
/// From the end of one burst to the next, so that the program advances however slow the machine.
const PAUSE_NS: i64 = 150_000;
const TRAP_FLAG: i64 = 1 << 8;
/// Far more than there are, so the handler never grows the map.
const DISTINCT_CALLS: usize = 1 << 14;

static SAMPLES: AtomicU32 = AtomicU32::new(0);
static IN_HANDLER: AtomicBool = AtomicBool::new(false);
static ALLOCATIONS: AtomicU32 = AtomicU32::new(0);
static STORM: Mutex<Option<Storm>> = Mutex::new(None);

struct Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(IN_HANDLER.load(Relaxed).into(), Relaxed);
        // SAFETY: the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

struct Storm {
    timer: usize,
    bounds: StackBounds,
    unwinder: Unwinder,
    partial: u32,
    calls: FxHashMap<(Option<PythonFrame>, PythonFrame), u32>,
}

fn arm(timer: usize) {
    let once = libc::itimerspec {
        it_interval: libc::timespec { tv_sec: 0, tv_nsec: 0 },
        it_value: libc::timespec { tv_sec: 0, tv_nsec: PAUSE_NS },
    };
    // SAFETY: a live timer.
    assert_eq!(unsafe { libc::timer_settime(timer as libc::timer_t, 0, &once, ptr::null_mut()) }, 0);
}

fn python_frame(frame: &Frame) -> Option<PythonFrame> {
    if let Place::Python(frame) = frame.place() { Some(frame) } else { None }
}

extern "C" fn sample(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the interrupted thread's context.
    let context = unsafe { &mut *context.cast::<libc::ucontext_t>() };
    context.uc_mcontext.gregs[libc::REG_EFL as usize] &= !TRAP_FLAG;
    let Ok(mut storm) = STORM.try_lock() else { return };
    let Some(storm) = storm.as_mut() else { return };
    IN_HANDLER.store(true, Relaxed);
    // SAFETY: the kernel's context, on the thread whose bounds these are.
    let stack = unsafe { storm.unwinder.unwind(&MODULES, Start::interrupted(context), storm.bounds) };
    IN_HANDLER.store(false, Relaxed);
    let mut caller = None;
    for callee in stack.frames.iter().rev().filter_map(python_frame) {
        *storm.calls.entry((caller.replace(callee), callee)).or_default() += 1;
    }
    storm.partial += u32::from(!stack.whole || caller.is_none());
    if SAMPLES.fetch_add(1, Relaxed) % BURST == BURST - 1 {
        arm(storm.timer);
    } else {
        context.uc_mcontext.gregs[libc::REG_EFL as usize] |= TRAP_FLAG;
    }
}

/// The process must have one thread.
#[unsafe(no_mangle)]
extern "C" fn start_storm() {
    MODULES.refresh();
    let mut timer = ptr::null_mut();
    // SAFETY: zeros are a valid action, the handler has the type that the flags say, and a timer with no event
    // sends SIGALRM.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        (action.sa_sigaction, action.sa_flags) =
            (sample as *const () as usize, libc::SA_SIGINFO | libc::SA_RESTART);
        libc::sigfillset(&mut action.sa_mask);
        for signal in [libc::SIGALRM, libc::SIGTRAP] {
            assert_eq!(libc::sigaction(signal, &action, ptr::null_mut()), 0);
        }
        assert_eq!(libc::timer_create(libc::CLOCK_MONOTONIC, ptr::null_mut(), &mut timer), 0);
    }
    *STORM.lock().unwrap() = Some(Storm {
        timer: timer as usize,
        bounds: StackBounds::of_current_thread().unwrap(),
        unwinder: Unwinder::new(),
        partial: 0,
        calls: FxHashMap::with_capacity_and_hasher(DISTINCT_CALLS, FxBuildHasher),
    });
    arm(timer as usize);
}

#[unsafe(no_mangle)]
extern "C" fn storm_samples() -> u32 {
    SAMPLES.load(Relaxed)
}

/// The counts of samples, partial stacks and allocations, then each caller, callee, callee's line and count.
#[unsafe(no_mangle)]
extern "C" fn stop_storm() -> *const c_char {
    let storm = STORM.lock().unwrap().take().unwrap();
    let counts = format!("{}\t{}\t{}", storm_samples(), storm.partial, ALLOCATIONS.load(Relaxed));
    let source = |frame| MODULES.python_source(frame).unwrap();
    let calls = storm.calls.into_iter().map(|((caller, callee), count)| {
        let (caller, callee) = (caller.map(|caller| source(caller).function), source(callee));
        format!("{}\t{}\t{}\t{count}", caller.unwrap_or_default(), callee.function, callee.line)
    });
    reply([counts].into_iter().chain(calls))
}
