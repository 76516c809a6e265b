//! Forks, namespaces, and the ways out of a program that skip our destructor.

use std::ffi::{c_char, c_int, c_void};

use whyidle_profile::State;

use super::real;
use crate::arch::{Arguments, Route};
use crate::process::Process;
use crate::thread::Thread;
use crate::{os, symbols};

/// Wrapping the call, unlike an atfork handler, runs after every other library has put the child in order.
fn forking(fork: impl FnOnce() -> c_int) -> c_int {
    let Some(parent) = Process::owned() else { return fork() };
    let python = os::contain(|| Python::about_to_count_threads(parent)).flatten();
    if python.is_some() {
        os::contain(|| parent.collector.stop());
    }
    let hold = parent.modules.hold_for_fork();
    let result = fork();
    drop(hold);
    os::contain(|| {
        if parent.pid == std::process::id() {
            return python.map_or((), Python::restart_collector_later);
        }
        let child = parent.start_child();
        if let Some(thread) = Thread::current() {
            thread.begin_again(child);
            child.thread_begins();
        }
    });
    result
}

/// From 3.12, Python counts the process's threads just after a fork, and warns if it has more than one.
struct Python {
    add_pending_call: unsafe extern "C" fn(extern "C" fn(usize) -> c_int, usize) -> c_int,
}

impl Python {
    fn about_to_count_threads(process: &Process) -> Option<Self> {
        if process.threads_alive() != 1 {
            return None;
        }
        // SAFETY: these are the types of those symbols in every CPython, and none of them needs the GIL.
        unsafe {
            let version = *(symbols::global(c"Py_Version")? as *const libc::c_ulong);
            let is_running: unsafe extern "C" fn() -> c_int =
                symbols::function(symbols::global(c"Py_IsInitialized")?);
            let add_pending_call = symbols::function(symbols::global(c"Py_AddPendingCall")?);
            (version >= 0x030c_0000 && is_running() != 0).then_some(Self { add_pending_call })
        }
    }

    fn restart_collector_later(self) {
        extern "C" fn when_back_in_python(_: usize) -> c_int {
            os::contain(|| Process::owned().map(|process| process.collector.start(process)));
            0
        }
        // SAFETY: the interpreter is running.
        if unsafe { (self.add_pending_call)(when_back_in_python, 0) } != 0 {
            when_back_in_python(0);
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fork() -> libc::pid_t {
    // SAFETY: the program's own call.
    forking(|| unsafe { real::fork() })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn forkpty(
    master: *mut c_int,
    name: *mut c_char,
    modes: *const c_void,
    size: *const c_void,
) -> libc::pid_t {
    // SAFETY: the program's own call.
    forking(|| unsafe { real::forkpty(master, name, modes, size) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn daemon(keep_directory: c_int, keep_streams: c_int) -> c_int {
    // The parent leaves from within the call.
    save(State::Exited);
    // SAFETY: the program's own call.
    forking(|| unsafe { real::daemon(keep_directory, keep_streams) })
}

/// Some namespaces refuse a process with a second thread.
fn without_collector(call: impl FnOnce() -> c_int) -> c_int {
    let Some(process) = Process::owned() else { return call() };
    os::contain(|| process.collector.stop());
    let result = call();
    os::contain(|| process.collector.start(process));
    result
}

#[unsafe(no_mangle)]
unsafe extern "C" fn unshare(flags: c_int) -> c_int {
    // SAFETY: the program's own call.
    without_collector(|| unsafe { real::unshare(flags) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn setns(descriptor: c_int, kind: c_int) -> c_int {
    // SAFETY: the program's own call.
    without_collector(|| unsafe { real::setns(descriptor, kind) })
}

fn save(state: State) {
    os::contain(|| Process::owned().map(|process| process.save(state)));
}

/// If an `exec` fails, the next periodic save says again that the process is running.
macro_rules! save_first {
    ($($name:ident => $original:ident, $state:ident;)*) => {$(
        const _: () = {
            extern "C" fn decide(_: &mut Arguments, _: usize) -> Route {
                save(State::$state);
                Route::jump(real::$original::ORIGINAL.address())
            }
            detour!(#[unsafe(no_mangle)] $name => decide);
        };
    )*};
}

save_first! {
    _exit => _exit, Exited;
    _Exit => _exit, Exited;
    quick_exit => quick_exit, Exited;
    execve => execve, Replaced;
    execv => execv, Replaced;
    execvp => execvp, Replaced;
    execvpe => execvpe, Replaced;
    execl => execl, Replaced;
    execlp => execlp, Replaced;
    execle => execle, Replaced;
    fexecve => fexecve, Replaced;
    execveat => execveat, Replaced;
}
