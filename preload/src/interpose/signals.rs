//! Keeps our signal out of the program's masks, waits and handlers, while the program reads back what it set.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::{mem, ptr};

use libc::{epoll_event, fd_set, nfds_t, pollfd, sighandler_t, siginfo_t, sigset_t, timespec};

use super::real;
use crate::process::Process;
use crate::thread::Thread;
use crate::{os, sampler};

/// The kernel never sends it, and no runtime claims it, unlike SIGPROF and the real-time signals.
pub const SIGNAL: c_int = libc::SIGSTKFLT;

static INSTALLED: AtomicBool = AtomicBool::new(false);
/// One bit for each signal whose handler the program believes to block ours.
static HANDLERS_MASKING: AtomicU64 = AtomicU64::new(0);

/// The program's action for our signal, in atomics because `sigaction` may be called in any handler.
mod programs_action {
    use super::*;

    static HANDLER: AtomicU64 = AtomicU64::new(0);
    static FLAGS: AtomicU64 = AtomicU64::new(0);
    static MASK: AtomicU64 = AtomicU64::new(0);

    pub fn get() -> libc::sigaction {
        let mut action = new_action(HANDLER.load(Relaxed) as sighandler_t, FLAGS.load(Relaxed) as c_int);
        // SAFETY: the set's first word holds all of the kernel's 64 signals.
        unsafe { (&raw mut action.sa_mask).cast::<u64>().write(MASK.load(Relaxed)) };
        action
    }

    pub fn set(action: &libc::sigaction) {
        // SAFETY: as in `get`.
        MASK.store(unsafe { (&raw const action.sa_mask).cast::<u64>().read() }, Relaxed);
        FLAGS.store(action.sa_flags as u64, Relaxed);
        HANDLER.store(action.sa_sigaction as u64, Relaxed);
    }
}

fn new_action(handler: sighandler_t, flags: c_int) -> libc::sigaction {
    libc::sigaction { sa_sigaction: handler, sa_mask: empty_set(), sa_flags: flags, sa_restorer: None }
}

fn empty_set() -> sigset_t {
    // SAFETY: a set is plain bits.
    unsafe { mem::zeroed() }
}

fn full_set() -> sigset_t {
    let mut set = empty_set();
    // SAFETY: the set is valid.
    unsafe { libc::sigfillset(&mut set) };
    set
}

fn has_ours(set: &sigset_t) -> bool {
    // SAFETY: the set is valid.
    unsafe { libc::sigismember(set, SIGNAL) == 1 }
}

fn with_ours(mut set: sigset_t, present: bool) -> sigset_t {
    // SAFETY: the set is valid.
    unsafe { if present { libc::sigaddset(&mut set, SIGNAL) } else { libc::sigdelset(&mut set, SIGNAL) } };
    set
}

fn pointer<T>(value: &Option<T>) -> *const T {
    value.as_ref().map_or(ptr::null(), ptr::from_ref)
}

fn change_real_mask(how: c_int, set: sigset_t) -> sigset_t {
    let mut old = empty_set();
    // SAFETY: both sets are valid.
    unsafe { real::pthread_sigmask(how, &set, &mut old) };
    old
}

pub fn is_blocked() -> bool {
    has_ours(&change_real_mask(libc::SIG_BLOCK, empty_set()))
}

pub fn unblock() {
    change_real_mask(libc::SIG_UNBLOCK, with_ours(empty_set(), true));
}

pub fn with_all_blocked<T>(work: impl FnOnce() -> T) -> T {
    let old = change_real_mask(libc::SIG_SETMASK, full_set());
    let result = work();
    change_real_mask(libc::SIG_SETMASK, old);
    result
}

pub fn install() {
    // Go needs every handler to use the alternate stack, where there is one.
    let mut ours = new_action(
        handler as *const () as sighandler_t,
        libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK,
    );
    ours.sa_mask = full_set();
    let mut inherited = new_action(libc::SIG_DFL, 0);
    // SAFETY: both actions are valid.
    unsafe { real::sigaction(SIGNAL, &ours, &mut inherited) };
    programs_action::set(&inherited);
    INSTALLED.store(true, Relaxed);
}

unsafe extern "C-unwind" fn handler(_: c_int, info: &mut siginfo_t, context: &mut libc::ucontext_t) {
    if !sampler::is_ours(info) {
        // SAFETY: the handler's own arguments.
        unsafe { deliver_to_program(info, context) };
    } else if let Some(thread) = Thread::current() {
        // SAFETY: this is the handler.
        os::contain(|| unsafe { sampler::take_sample(thread, context) });
    }
}

/// Someone else sent our signal: do what the kernel would have done.
unsafe fn deliver_to_program(info: &mut siginfo_t, context: &mut libc::ucontext_t) {
    let action = programs_action::get();
    // SAFETY: valid arguments to calls that are safe in a handler, and the handler that the program named.
    unsafe {
        if Thread::current().is_some_and(|thread| thread.masks_signal.get()) {
            // Really block it, until the thread next sets its mask, and leave it pending.
            libc::sigaddset(&mut context.uc_sigmask, SIGNAL);
            match info.si_code {
                libc::SI_TKILL => libc::raise(SIGNAL),
                _ => libc::kill(libc::getpid(), SIGNAL),
            };
        } else if action.sa_sigaction == libc::SIG_DFL {
            real::sigaction(SIGNAL, &action, ptr::null_mut());
            libc::raise(SIGNAL);
        } else if action.sa_sigaction != libc::SIG_IGN {
            if action.sa_flags & libc::SA_RESETHAND != 0 {
                programs_action::set(&new_action(libc::SIG_DFL, 0));
            }
            let handler: unsafe extern "C-unwind" fn(c_int, *mut siginfo_t, *mut c_void) =
                crate::symbols::function(action.sa_sigaction);
            handler(SIGNAL, info, ptr::from_mut(context).cast());
        }
    }
}

/// The child of a `vfork` shares our records but not the kernel's, and has no timer to protect.
fn is_hidden() -> bool {
    INSTALLED.load(Relaxed) && Process::owned().is_some()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(
    signal: c_int,
    action: Option<&libc::sigaction>,
    old: *mut libc::sigaction,
) -> c_int {
    let action = action.copied();
    // SAFETY: the program's own call, with `old` null or writable.
    unsafe {
        if !is_hidden() || !(1..=64).contains(&signal) {
            return real::sigaction(signal, pointer(&action), old);
        }
        if signal == SIGNAL {
            old.as_mut().into_iter().for_each(|old| *old = programs_action::get());
            action.iter().for_each(programs_action::set);
            return 0;
        }
        let bit = 1 << (signal - 1);
        let masked_before = HANDLERS_MASKING.load(Relaxed) & bit != 0;
        let masks = action.map(|action| has_ours(&action.sa_mask));
        let action =
            action.map(|action| libc::sigaction { sa_mask: with_ours(action.sa_mask, false), ..action });
        let status = real::sigaction(signal, pointer(&action), old);
        if status == 0 {
            if let (Some(old), true) = (old.as_mut(), masked_before) {
                old.sa_mask = with_ours(old.sa_mask, true);
            }
            match masks {
                Some(true) => HANDLERS_MASKING.fetch_or(bit, Relaxed),
                Some(false) => HANDLERS_MASKING.fetch_and(!bit, Relaxed),
                None => 0,
            };
        }
        status
    }
}

macro_rules! handler_setters {
    ($($name:ident => $original:ident, $flags:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(signal: c_int, handler: sighandler_t) -> sighandler_t {
            if signal != SIGNAL || !is_hidden() {
                // SAFETY: the program's own call.
                return unsafe { real::$original(signal, handler) };
            }
            let old = programs_action::get().sa_sigaction;
            programs_action::set(&new_action(handler, $flags));
            old
        }
    )*};
}

handler_setters! {
    signal => signal, libc::SA_RESTART;
    bsd_signal => signal, libc::SA_RESTART;
    sysv_signal => __sysv_signal, libc::SA_RESETHAND | libc::SA_NODEFER;
    __sysv_signal => __sysv_signal, libc::SA_RESETHAND | libc::SA_NODEFER;
}

macro_rules! mask_setters {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name(how: c_int, set: *const sigset_t, old: *mut sigset_t) -> c_int {
            // SAFETY: the program's own call.
            unsafe { set_mask(real::$name, how, set, old) }
        }
    )*};
}

mask_setters!(pthread_sigmask sigprocmask);

type SetMask = unsafe fn(c_int, *const sigset_t, *mut sigset_t) -> c_int;

unsafe fn set_mask(real: SetMask, how: c_int, set: *const sigset_t, old: *mut sigset_t) -> c_int {
    // SAFETY: each set is null or valid, as the C library also requires.
    unsafe {
        let Some(thread) = Thread::current() else { return real(how, set, old) };
        let (set, masked_before) = (set.as_ref().copied(), thread.masks_signal.get());
        // Set first: a signal that was held back arrives during the call.
        thread.masks_signal.set(match (how, set.as_ref().map(has_ours)) {
            (libc::SIG_SETMASK, Some(named)) => named,
            (libc::SIG_BLOCK, Some(true)) => true,
            (libc::SIG_UNBLOCK, Some(true)) => false,
            _ => masked_before,
        });
        let status = real(
            how,
            pointer(&set.map(|set| if how == libc::SIG_UNBLOCK { set } else { with_ours(set, false) })),
            old,
        );
        if let (0, Some(old), true) = (status, old.as_mut(), masked_before) {
            *old = with_ours(*old, true);
        }
        status
    }
}

/// Our signal can be pending only after a raw system call blocked it. Then it must not end these waits.
macro_rules! masked_waits {
    ($($name:ident($($before:ident: $type:ty),*; $($after:ident: $after_type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($before: $type,)* mask: Option<&sigset_t> $(, $after: $after_type)*) -> c_int {
            let programs_own = programs_action::get().sa_sigaction > libc::SIG_IGN;
            let mask = mask.map(|&mask| if programs_own { mask } else { with_ours(mask, true) });
            // SAFETY: the program's own call.
            unsafe { real::$name($($before,)* pointer(&mask) $(, $after)*) }
        }
    )*};
}

masked_waits! {
    sigsuspend(;);
    ppoll(watched: *mut pollfd, count: nfds_t, timeout: *const timespec;);
    __ppoll_chk(watched: *mut pollfd, count: nfds_t, timeout: *const timespec; size: usize);
    pselect(count: c_int, read: *mut fd_set, write: *mut fd_set, except: *mut fd_set, timeout: *const timespec;);
    epoll_pwait(epoll: c_int, events: *mut epoll_event, count: c_int, timeout: c_int;);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn signalfd(descriptor: c_int, mask: Option<&sigset_t>, flags: c_int) -> c_int {
    // SAFETY: the program's own call.
    unsafe { real::signalfd(descriptor, pointer(&mask.map(|&mask| with_ours(mask, false))), flags) }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn sigtimedwait(
    set: *const sigset_t,
    info: *mut siginfo_t,
    timeout: *const timespec,
) -> c_int {
    // SAFETY: the program's own call, with `info` null or writable; `siginfo_t` is plain data.
    unsafe {
        let mut received = mem::zeroed();
        loop {
            let signal = real::sigtimedwait(set, &mut received, timeout);
            if signal > 0 && sampler::is_ours(&received) {
                continue;
            }
            if signal > 0 && !info.is_null() {
                info.write(received);
            }
            return signal;
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn sigwaitinfo(set: *const sigset_t, info: *mut siginfo_t) -> c_int {
    // SAFETY: the program's own call.
    unsafe { sigtimedwait(set, info, ptr::null()) }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn sigwait(set: *const sigset_t, signal: &mut c_int) -> c_int {
    loop {
        // SAFETY: the program's own call.
        let received = unsafe { sigwaitinfo(set, ptr::null_mut()) };
        match std::io::Error::last_os_error().raw_os_error() {
            _ if received > 0 => {
                *signal = received;
                return 0;
            }
            Some(libc::EINTR) => {}
            error => return error.unwrap_or(libc::EINVAL),
        }
    }
}
