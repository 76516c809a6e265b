//! Running a closure on another stack.

/// Runs `work` on the stack that ends at `top`. Unwinders and debuggers see through the switch.
///
/// # Safety
/// The memory below `top` must be writable, otherwise unused and large enough for `work`, which must not panic.
pub unsafe fn on_stack(top: *mut u8, mut work: &mut dyn FnMut()) {
    extern "C" fn run(work: &mut &mut dyn FnMut()) {
        work();
    }
    // SAFETY: the caller vouches for the stack.
    unsafe { switch(&mut work, run, top) }
}

#[unsafe(naked)]
unsafe extern "C" fn switch(
    work: &mut &mut dyn FnMut(),
    run: extern "C" fn(&mut &mut dyn FnMut()),
    top: *mut u8,
) {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        // The frame is described through rbx, since a frame pointer is expected to lie above the stack pointer.
        "push rbx",
        ".cfi_def_cfa_offset 24",
        ".cfi_offset rbx, -24",
        "mov rbx, rsp",
        ".cfi_def_cfa_register rbx",
        "and rdx, -16",
        "mov rsp, rdx",
        "call rsi",
        "mov rsp, rbx",
        ".cfi_def_cfa_register rsp",
        "pop rbx",
        ".cfi_def_cfa_offset 16",
        "pop rbp",
        ".cfi_def_cfa_offset 8",
        "ret",
        ".cfi_endproc",
    )
}
