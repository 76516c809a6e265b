//! The switches that the program itself can throw.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{change, outside};
use crate::cuda::driver::Status;
use crate::cuda::runtime::LIBRARIES;
use crate::interpose::routes::pass_through;
use crate::os;
use crate::process::Process;
use crate::thread::Thread;

/// Regions nest across threads: the first to begin opens capture, and the last to end closes it.
pub fn enter_region() {
    change(|switch, _| switch.enter_region());
    outside::catch_up();
}

pub fn leave_region() {
    static WARNED: AtomicBool = AtomicBool::new(false);
    if change(|switch, _| switch.leave_region()) == Some(false)
        && !WARNED.swap(true, Relaxed)
        && let Some(process) = Process::current()
    {
        let message = "A call of whyidle_stop() matched no whyidle_start(), and was ignored.";
        process.stderr.say(message);
        process.quality.notice(message);
    }
    outside::catch_up();
}

/// `cuProfilerStart` and `cuProfilerStop`, which do not nest. So a runtime call and the driver call
/// beneath it count once.
pub fn profiler_call(start: bool) -> Option<()> {
    Process::current().filter(|process| process.settings.capture.start_paused)?;
    outside::overhear(start);
    change(|switch, _| switch.wanted = start)
}

/// Another library's constructor may call before ours has run, and some children have no profile.
fn once_started<T>(work: impl FnOnce() -> T) {
    os::contain(|| {
        Thread::adopt();
        Process::owned().map(|_| Thread::on_our_account(work))
    });
}

#[unsafe(no_mangle)]
extern "C" fn whyidle_start() {
    once_started(enter_region);
}

#[unsafe(no_mangle)]
extern "C" fn whyidle_stop() {
    once_started(leave_region);
}

/// The runtime need not pass these on to the driver, as on a thread that has no context.
macro_rules! runtime_switches {
    ($($name:ident => $start:literal;)*) => {
        pub const RUNTIME_EXPORTS: &[&CStr] = &[$(c_name!($name)),*];
        $(pass_through!($name, LIBRARIES, Status::NOT_INITIALIZED.0 as usize, once_started(|| profiler_call($start)));)*
    };
}

runtime_switches! {
    cudaProfilerStart => true;
    cudaProfilerStop => false;
}
