//! Where a hook on the CUDA runtime or CUPTI forwards to. Two versions of either can be loaded at once, so
//! that depends on the caller.

use std::ffi::CStr;

use once_cell::race::OnceBox;

use crate::symbols::{self, Library};

/// Call sites past this many are looked up each time.
const REMEMBERED: usize = 32;

pub struct Routes {
    name: &'static CStr,
    /// For a caller that reached us by a tail call, and so left no trace.
    libraries: &'static [&'static CStr],
    known: [OnceBox<(usize, usize)>; REMEMBERED],
}

impl Routes {
    pub const fn new(name: &'static CStr, libraries: &'static [&'static CStr]) -> Self {
        Self { name, libraries, known: [const { OnceBox::new() }; REMEMBERED] }
    }

    pub fn target(&self, caller: usize) -> Option<usize> {
        if let Some(&(_, target)) = self.known.iter().map_while(OnceBox::get).find(|route| route.0 == caller)
        {
            return Some(target);
        }
        let loaded = || self.libraries.iter().find_map(|name| Library::already_loaded(name)?.find(self.name));
        let target = symbols::hidden_from(caller, self.name).or_else(loaded)?;
        Library::containing(target);
        if let Some(free) = self.known.iter().find(|route| route.get().is_none()) {
            free.get_or_init(|| Box::new((caller, target)));
        }
        Some(target)
    }
}
