//! Hooks on the C library. CUDA's are in [`crate::cuda`].

mod cupti;
mod lifecycle;
mod loader;
pub mod real;
pub mod routes;
pub mod signals;
pub mod threads;
