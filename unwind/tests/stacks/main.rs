//! Stacks of real compiled code, against the frames that they must have.

mod allocator;
mod blocked;
mod frames;
mod library;
mod loading;
mod remembered;
mod scene;
mod stepping;
