//! What the CPU was doing: running threads answer a timer signal, and blocked ones are read from outside.

pub mod blocked;
pub mod dither;
mod ring;
mod timer;

use std::cell::{OnceCell, UnsafeCell};
use std::io;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;

use whyidle_blame::Nanos;
use whyidle_unwind::{Stack, Start, Unwinder};

use self::dither::Weigher;
pub use self::ring::SampleReader;
use self::ring::SampleWriter;
use self::timer::Timer;
pub use self::timer::is_ours;
use crate::capture;
use crate::os::{self, Tid};
use crate::thread::{Phase, Thread};

/// Everything that the handler needs is allocated here, beforehand.
pub struct Sampler {
    timer: OnceCell<Timer>,
    state: UnsafeCell<State>,
    /// The program's stack may have little room left.
    own_stack: UnsafeCell<Box<[MaybeUninit<u128>]>>,
}

struct State {
    unwinder: Unwinder,
    ring: SampleWriter,
    weigher: Weigher,
}

impl Sampler {
    pub fn new(cpu_time: Nanos) -> (Self, SampleReader) {
        let (ring, reader) = ring::new();
        let sampler = Self {
            timer: OnceCell::new(),
            state: UnsafeCell::new(State {
                unwinder: Unwinder::new(),
                ring,
                weigher: Weigher::new(cpu_time),
            }),
            own_stack: UnsafeCell::new(Box::new_uninit_slice(
                whyidle_unwind::STACK_NEEDED / size_of::<u128>(),
            )),
        };
        (sampler, reader)
    }

    pub fn arm(&self, tid: Tid, period: u64) -> io::Result<()> {
        let timer = Timer::start(tid, period)?;
        self.timer.get_or_init(|| timer);
        Ok(())
    }
}

/// # Safety
/// Called only by our signal handler, with every signal blocked, and with the context that it was given.
pub unsafe fn take_sample(thread: &Thread, info: &libc::siginfo_t, interrupted: &libc::ucontext_t) {
    // SAFETY: only the handler uses these, and it does not nest.
    let (state, own_stack) =
        unsafe { (&mut *thread.sampler.state.get(), &mut *thread.sampler.own_stack.get()) };
    if capture::is_paused() {
        thread.shared.paused_cpu.fetch_add(state.weigher.take_all().0, Relaxed);
        return thread.process.stderr.print_pending();
    }
    let mut work = || {
        let at = os::now();
        let from_timer = info.si_code == libc::SI_TIMER;
        if from_timer {
            thread.shared.dither.note_tick(crate::arch::stack_pointer(interrupted));
        }
        let Some(weight) = state.weigher.weigh(from_timer, &thread.shared.dither) else { return };
        let phase = thread.shared.phase();
        let stack = matches!(phase, Phase::Program | Phase::Driver).then(|| {
            // SAFETY: the context and the bounds are this thread's.
            unsafe {
                state.unwinder.unwind(
                    thread.process.modules,
                    Start::interrupted(interrupted),
                    thread.shared.stack,
                )
            }
        });
        if !state.ring.push(at, weight, phase, thread.shared.ranges.path(), stack) {
            thread.process.quality.lost_samples.add(1);
        }
        thread.stir();
        thread.process.stderr.print_pending();
    };
    // SAFETY: the memory is aligned, as large as the unwinder asks, and in no other use.
    unsafe { whyidle_unwind::on_stack(own_stack.as_mut_ptr_range().end.cast(), &mut work) };
}

/// Shows a stack of the calling thread to `look`, with no allocation or lock.
///
/// # Safety
/// Every signal is blocked, and `start` is blocked or a live frame of the calling thread.
pub unsafe fn inspect(thread: &Thread, start: Start, mut look: impl FnMut(Stack<'_>)) {
    // SAFETY: the handler, which is their only other user, is not running and cannot begin.
    unsafe {
        let (state, own_stack) = (&mut *thread.sampler.state.get(), &mut *thread.sampler.own_stack.get());
        let mut work = || look(state.unwinder.unwind(thread.process.modules, start, thread.shared.stack));
        whyidle_unwind::on_stack(own_stack.as_mut_ptr_range().end.cast(), &mut work);
    }
}
