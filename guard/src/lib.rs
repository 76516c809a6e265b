//! Opens and closes whyidle's capture from a Rust program. Without whyidle it does nothing.
//!
//! ```
//! # fn step() {}
//! let capture = whyidle_guard::Capture::start();
//! step();
//! drop(capture);
//! ```
//!
//! Run the program with `whyidle run --start-paused`.

use std::sync::LazyLock;

/// `whyidle_start` and `whyidle_stop`, if whyidle is loaded.
static SWITCH: LazyLock<Option<[extern "C" fn(); 2]>> =
    LazyLock::new(|| Some([find(c"whyidle_start")?, find(c"whyidle_stop")?]));

/// Holds a region open until it is dropped, on any thread. Capture is open while any region is.
#[derive(Debug)]
#[must_use = "the region ends as soon as this is dropped"]
pub struct Capture(());

impl Capture {
    pub fn start() -> Self {
        SWITCH.inspect(|[start, _]| start());
        Self(())
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        SWITCH.inspect(|[_, stop]| stop());
    }
}

#[cfg(target_os = "linux")]
fn find(name: &std::ffi::CStr) -> Option<extern "C" fn()> {
    use std::ffi::{c_char, c_void};
    unsafe extern "C" {
        fn dlsym(handle: *mut c_void, name: *const c_char) -> Option<extern "C" fn()>;
    }
    // SAFETY: a null handle is `RTLD_DEFAULT`, and both names are those of functions of this type.
    unsafe { dlsym(std::ptr::null_mut(), name.as_ptr()) }
}

#[cfg(not(target_os = "linux"))]
fn find(_: &std::ffi::CStr) -> Option<extern "C" fn()> {
    None
}
