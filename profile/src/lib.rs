//! The calling-context tree, the settings of a run, and the files that a run leaves.
#![forbid(unsafe_code)]

pub mod container;
mod ending;
mod files;
pub mod limits;
mod process;
mod settings;
mod threads;
mod tree;

pub use ending::*;
pub use files::*;
pub use process::*;
pub use settings::*;
pub use threads::*;
pub use tree::*;
