//! The calling-context tree, the settings of a run, and the files that a run leaves.
#![forbid(unsafe_code)]

mod process;
mod threads;

pub use process::*;
pub use threads::*;
