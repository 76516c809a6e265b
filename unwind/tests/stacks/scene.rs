//! Taking stacks and naming their frames.

use crate::library::output_of;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use whyidle_unwind::{Frame, ModuleId, Modules, Place, Stack, StackBounds, Start, Unwinder};

pub const BUILDS: [&str; 3] = ["-O0", "-fomit-frame-pointer", "-fno-omit-frame-pointer"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Taken {
    pub frames: Vec<Frame>,
    pub whole: bool,
}

impl From<Stack<'_>> for Taken {
    fn from(stack: Stack) -> Self {
        Self { frames: stack.frames.to_vec(), whole: stack.whole }
    }
}

pub fn bounds() -> StackBounds {
    StackBounds::of_current_thread().unwrap()
}

type Symbols = Vec<(Range<u64>, String)>;

/// The test program's own frames are hidden. One scene exists at a time, since all share a loader.
pub struct Scene {
    pub modules: Modules,
    symbols: Mutex<HashMap<ModuleId, Symbols>>,
    _turn: MutexGuard<'static, ()>,
}

impl Scene {
    pub fn new() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let modules = Modules::new(bounds as *const () as usize);
        modules.refresh();
        Self { modules, symbols: Mutex::default(), _turn: turn }
    }

    pub fn take(&self) -> Taken {
        self.modules.refresh();
        self.take_without_refresh()
    }

    pub fn take_without_refresh(&self) -> Taken {
        // SAFETY: this thread's frame and bounds.
        unsafe { Unwinder::new().unwind(&self.modules, Start::here(), bounds()).into() }
    }

    /// Such as `inner outer ROOT`: frames in fixtures by function, `?` for those in no module, and `ROOT` if the
    /// stack is whole. Frames in system libraries vary between machines, and are left out.
    pub fn describe(&self, stack: &Taken) -> String {
        let names = stack.frames.iter().filter_map(|frame| match frame.place() {
            Place::Native { module, address } => self.name(module, address),
            _ => Some("?".into()),
        });
        names.chain(stack.whole.then(|| "ROOT".into())).collect::<Vec<_>>().join(" ")
    }

    pub fn path(&self, frame: Frame) -> String {
        let Place::Native { module, .. } = frame.place() else { panic!("{frame:?} is in no module") };
        String::from_utf8(self.modules.info(module).unwrap().path).unwrap()
    }

    fn name(&self, module: ModuleId, address: u64) -> Option<String> {
        let path = self.modules.info(module).unwrap().path;
        let path = Path::new(OsStr::from_bytes(&path));
        path.starts_with(Path::new(env!("CARGO_TARGET_TMPDIR")).canonicalize().unwrap()).then(|| {
            let mut symbols = self.symbols.lock().unwrap();
            let symbols = symbols.entry(module).or_insert_with(|| read_symbols(path));
            symbols
                .iter()
                .find(|(range, _)| range.contains(&address))
                .map_or("plt", |(_, name)| name)
                .to_owned()
        })
    }
}

fn read_symbols(path: &Path) -> Symbols {
    let hex = |text| u64::from_str_radix(text, 16).unwrap();
    let listing = output_of(Command::new("nm").args(["--defined-only", "--print-size"]).arg(path));
    let symbols = listing.lines().filter_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
        [start, size, _, name] => Some((hex(start)..hex(start) + hex(size), name.to_owned())),
        _ => None,
    });
    symbols.collect()
}
