//! Timeline events in, charges out. Ids are opaque, and there is no I/O and no clock.
#![forbid(unsafe_code)]

mod config;
mod engine;
mod event;
mod outcome;

pub use config::Config;
pub use engine::Engine;
pub use event::*;
pub use outcome::*;
