//! C fixtures, compiled and loaded when a test runs.

use std::cell::Cell;
use std::ffi::{CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// A shared library on disk.
pub struct Built {
    pub path: PathBuf,
    _directory: TempDir,
}

impl Built {
    pub fn new(fixture: &str, flags: &str) -> Self {
        let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let path = directory.path().canonicalize().unwrap().join(format!("{fixture}.so"));
        let source = format!("{}/tests/stacks/fixtures/{fixture}.c", env!("CARGO_MANIFEST_DIR"));
        let common = ["-shared", "-fPIC", "-D_GNU_SOURCE", "-O2", "-Wl,-z,lazy,--build-id", &source, "-o"];
        output_of(Command::new("cc").args(common).arg(&path).args(flags.split_whitespace()));
        Self { path, _directory: directory }
    }

    pub fn load(&self) -> Library {
        Library::load(&self.path)
    }
}

pub struct Library(usize);

pub type Entry = unsafe extern "C" fn(extern "C" fn(), i64);

thread_local! {
    static PROBE: Cell<*mut c_void> = const { Cell::new(std::ptr::null_mut()) };
}

impl Library {
    pub fn load(path: &Path) -> Self {
        let path = CString::new(path.as_os_str().as_bytes()).unwrap();
        // SAFETY: fixtures have no constructors.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY) };
        assert!(!handle.is_null(), "cannot load {path:?}");
        Self(handle as usize)
    }

    pub fn entry(&self, name: &str) -> Entry {
        // SAFETY: the handle is open, and every function that tests name has this type or ignores the number.
        let entry: Option<Entry> =
            unsafe { std::mem::transmute(libc::dlsym(self.0 as _, CString::new(name).unwrap().as_ptr())) };
        entry.unwrap_or_else(|| panic!("no function {name}"))
    }

    /// Calls a function of the fixture, and returns what `probe` gave when that called back.
    #[inline(never)]
    pub fn call<T>(&self, name: &str, argument: i64, mut probe: impl FnMut() -> T) -> T {
        extern "C" fn call_back() {
            // SAFETY: set below, to a closure that outlives the fixture's call.
            unsafe { (*PROBE.get().cast::<&mut dyn FnMut()>())() }
        }
        let mut result = None;
        let mut closure: &mut dyn FnMut() = &mut || result = Some(probe());
        let outer = PROBE.replace((&raw mut closure).cast());
        // SAFETY: see `entry`.
        unsafe { self.entry(name)(call_back, argument) };
        PROBE.set(outer);
        result.expect("the fixture did not call back")
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: none of its code is running.
        unsafe { libc::dlclose(self.0 as _) };
    }
}
