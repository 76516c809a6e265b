//! Where libcupti is. The program's own comes first: a second copy by the same name would take its place.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::cuda::driver::{Driver, fetch};
use crate::symbols::{self, Library};

/// Newest first.
pub const LIBRARIES: &[&CStr] = &[c"libcupti.so.13", c"libcupti.so.12"];
const NEWEST_MAJOR: i32 = 13;

/// Within a Python environment's packages.
const IN_PACKAGES: &[&str] = &["nvidia/cu13/lib", "nvidia/cuda_cupti/lib"];
const IN_TOOLKIT: &[&str] = &["lib64", "extras/CUPTI/lib64"];

pub fn library(named: Option<&Path>, driver: &Driver) -> Result<Library, String> {
    if let Some(path) = named {
        return open(path).ok_or_else(|| format!("{} could not be loaded as CUPTI", path.display()));
    }
    // SAFETY: the result is writable.
    let driver_major = fetch(|version| unsafe { driver.cuDriverGetVersion(version) }).unwrap_or(0) / 1000;
    let names = || LIBRARIES.iter().skip((NEWEST_MAJOR - driver_major).max(0) as usize);
    let within = |directories: Vec<PathBuf>| {
        let files =
            |directory: PathBuf| names().map(move |name| directory.join(OsStr::from_bytes(name.to_bytes())));
        directories.into_iter().flat_map(files).filter(|path| is_protected(path)).find_map(|path| open(&path))
    };
    names()
        .find_map(|name| Library::already_loaded(name))
        .or_else(|| within(beside_loaded_libraries()))
        .or_else(|| names().find_map(|name| Library::open(name)))
        .or_else(|| within(in_toolkits()))
        .ok_or_else(|| {
            "no CUPTI that fits the driver was found; set CUDA_HOME, or name one with --cupti".into()
        })
}

fn open(path: &Path) -> Option<Library> {
    Library::open(&CString::new(path.as_os_str().as_bytes()).ok()?)
}

fn beside_loaded_libraries() -> Vec<PathBuf> {
    let mut directories = Vec::new();
    for path in symbols::loaded_paths() {
        let packages = path
            .ancestors()
            .find(|parent| parent.ends_with("site-packages") || parent.ends_with("dist-packages"));
        directories.extend(
            packages.iter().flat_map(|packages| IN_PACKAGES.iter().map(|within| packages.join(within))),
        );
        if path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"libcudart.so")) {
            directories.extend(path.parent().map(Path::to_owned));
        }
    }
    directories
}

fn in_toolkits() -> Vec<PathBuf> {
    let roots =
        ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os).chain(["/usr/local/cuda".into()]);
    roots.flat_map(|root| IN_TOOLKIT.iter().map(move |within| Path::new(&root).join(within))).collect()
}

/// A place that we guessed is used only if strangers cannot have put the file there.
fn is_protected(file: &Path) -> bool {
    const OTHERS_WRITE: u32 = 0o002;
    const STICKY: u32 = 0o1000;
    let Ok(file) = file.canonicalize() else { return false };
    // SAFETY: no preconditions.
    let trusted = [0, unsafe { libc::geteuid() }];
    let mut entry_is_trusted = false;
    file.ancestors().all(|path| {
        path.metadata().is_ok_and(|place| {
            let entry_was_trusted = std::mem::replace(&mut entry_is_trusted, trusted.contains(&place.uid()));
            place.mode() & OTHERS_WRITE == 0 || (place.mode() & STICKY != 0 && entry_was_trusted)
        })
    })
}
