//! All that depends on the processor.

use std::arch::{asm, global_asm};
use std::cell::Cell;
use std::ffi::CStr;

/// The oldest version of glibc's symbols on this processor.
pub const BASE_GLIBC: &CStr = c"GLIBC_2.2.5";

/// Calls in which a thread does work that others may wait for, whatever the arguments.
pub const WORKING_SYSCALLS: &[libc::c_long] = {
    use libc::*;
    &[
        SYS_nanosleep,
        SYS_clock_nanosleep,
        SYS_open,
        SYS_openat,
        SYS_close,
        SYS_stat,
        SYS_lstat,
        SYS_fstat,
        SYS_newfstatat,
        SYS_statx,
        SYS_getdents64,
        SYS_fsync,
        SYS_fdatasync,
        SYS_msync,
        SYS_mmap,
        SYS_munmap,
        SYS_madvise,
        SYS_rename,
        SYS_unlink,
        SYS_mkdir,
        SYS_ftruncate,
        SYS_fallocate,
        SYS_sendfile,
        SYS_copy_file_range,
        SYS_io_getevents,
    ]
};
/// Calls whose first argument is the descriptor that they transfer data through.
pub const TRANSFER_SYSCALLS: &[libc::c_long] = {
    use libc::*;
    &[SYS_read, SYS_write, SYS_pread64, SYS_pwrite64, SYS_readv, SYS_writev, SYS_preadv, SYS_pwritev]
};
/// Calls that are a sleep when their first argument, the descriptors to watch, is zero.
pub const WATCH_SYSCALLS: &[libc::c_long] =
    &[libc::SYS_select, libc::SYS_pselect6, libc::SYS_poll, libc::SYS_ppoll];

/// What `rt_sigaction` takes.
#[repr(C)]
pub struct KernelAction {
    pub handler: libc::sighandler_t,
    pub flags: u64,
    pub restorer: usize,
    pub mask: u64,
}

/// Per-thread words, zero in a new thread. `thread_local!` may call the allocator, so it is no use in a
/// signal handler; initial-exec TLS never does.
#[repr(C)]
pub struct Locals {
    pub thread: Cell<usize>,
    /// Where the runtime hook that is being entered forwards to.
    pub forward: Cell<usize>,
    /// The thread holds the locks that a fork needs.
    pub is_forking: Cell<bool>,
}

global_asm!(
    ".pushsection .tbss,\"awT\",@nobits",
    ".balign 8",
    ".globl whyidle_locals",
    ".hidden whyidle_locals",
    "whyidle_locals: .zero {size}",
    ".popsection",
    size = const size_of::<Locals>(),
);

#[inline(always)]
pub fn locals() -> &'static Locals {
    let address: *const Locals;
    // SAFETY: the thread pointer plus the linker's offset is this thread's zero-initialised `Locals`, which
    // is not `Sync`, so the reference cannot outlive the thread by leaving it.
    unsafe {
        asm!(
            "mov {0}, qword ptr [rip + whyidle_locals@GOTTPOFF]",
            "add {0}, qword ptr fs:[0]",
            out(reg) address,
            options(nostack, pure, readonly),
        );
        &*address
    }
}

/// The integer arguments of a detoured call, which the decision may change.
pub type Arguments = [usize; 6];

/// How a detoured call goes on.
#[repr(C)]
pub struct Route {
    value: usize,
    target: usize,
}

impl Route {
    /// Go on to `target` as if it had been called directly.
    pub fn jump(target: usize) -> Self {
        Self { value: 0, target }
    }

    pub fn answer(value: usize) -> Self {
        Self { value, target: 0 }
    }
}

/// Defines a function that asks `$decide(&mut Arguments, return_address) -> Route` what to do. After a jump
/// no frame of ours is left, which matters to functions that look at their caller, are variadic, or unwind.
macro_rules! detour {
    ($(#[$attribute:meta])* $name:ident => $decide:path) => {
        $(#[$attribute])*
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            const _: extern "C" fn(&mut $crate::arch::Arguments, usize) -> $crate::arch::Route = $decide;
            std::arch::naked_asm!(
                ".cfi_startproc",
                "sub rsp, 56",
                ".cfi_adjust_cfa_offset 56",
                "mov [rsp], rdi", "mov [rsp + 8], rsi", "mov [rsp + 16], rdx",
                "mov [rsp + 24], rcx", "mov [rsp + 32], r8", "mov [rsp + 40], r9", "mov [rsp + 48], rax",
                "mov rdi, rsp",
                "mov rsi, [rsp + 56]",
                "call {decide}",
                "mov r11, rdx",
                "test r11, r11",
                "cmovnz rax, [rsp + 48]",
                "mov rdi, [rsp]", "mov rsi, [rsp + 8]", "mov rdx, [rsp + 16]",
                "mov rcx, [rsp + 24]", "mov r8, [rsp + 32]", "mov r9, [rsp + 40]",
                "lea rsp, [rsp + 56]",
                ".cfi_adjust_cfa_offset -56",
                "jz 2f",
                "jmp r11",
                "2: ret",
                ".cfi_endproc",
                decide = sym $decide,
            )
        }
    };
}

/// Asks for a cache line that is about to be written.
#[inline(always)]
pub fn prefetch_for_writing(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe { asm!("prefetchw [{0}]", in(reg) address, options(nostack, readonly, preserves_flags)) };
}

pub fn stack_pointer(context: &libc::ucontext_t) -> u64 {
    context.uc_mcontext.gregs[libc::REG_RSP as usize] as u64
}

/// The kernel's name for [`counter`].
pub const COUNTER_CLOCKSOURCE: &str = "tsc";

/// Not ordered with the instructions around it.
#[inline(always)]
pub fn counter() -> u64 {
    // SAFETY: every x86-64 processor has it.
    unsafe { std::arch::x86_64::_rdtsc() }
}
