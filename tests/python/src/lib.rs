//! A library that the scripts in `programs/` load with ctypes. Text is returned as rows of tabbed columns.

mod storm;

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{CString, c_char};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use whyidle_unwind::{Frame, Modules, Place, RememberedStacks, Stack, StackBounds, Start};

static MODULES: LazyLock<Modules> = LazyLock::new(|| {
    let modules = Modules::new(layout as *const () as usize);
    modules.refresh();
    modules
});

struct Caller {
    bounds: StackBounds,
    stacks: RememberedStacks,
    defined: HashMap<u32, (Vec<Frame>, bool)>,
    /// Nanoseconds in timed captures, less those of reading the clock, and their number.
    timed: (f64, u32),
    reply: CString,
}

thread_local! {
    static CALLER: RefCell<Caller> = RefCell::new(Caller {
        bounds: StackBounds::of_current_thread().unwrap(),
        stacks: RememberedStacks::new(),
        defined: HashMap::new(),
        timed: (0.0, 0),
        reply: CString::default(),
    });
}

impl Caller {
    fn capture(&mut self) -> u32 {
        let define = |id, stack: Stack| {
            self.defined.insert(id, (stack.frames.to_vec(), stack.whole));
            true
        };
        // SAFETY: this thread's frame and bounds.
        unsafe { self.stacks.capture(&MODULES, &Start::here(), self.bounds, define) }.unwrap()
    }
}

/// Valid until the thread's next reply.
fn reply(rows: impl IntoIterator<Item = String>) -> *const c_char {
    let text = CString::new(Vec::from_iter(rows).join("\n")).unwrap();
    CALLER.with_borrow_mut(|caller| {
        caller.reply = text;
        caller.reply.as_ptr()
    })
}

#[unsafe(no_mangle)]
extern "C" fn layout() -> *const c_char {
    let rows = MODULES.python_layout().unwrap().unwrap().rows();
    reply(rows.iter().map(|(name, value)| format!("{name} {value}")))
}

#[unsafe(no_mangle)]
extern "C" fn capture() -> u32 {
    CALLER.with_borrow_mut(Caller::capture)
}

/// `whole` or `partial`, then from the leaf each Python frame's function, file and line, or a native one's module.
#[unsafe(no_mangle)]
extern "C" fn describe(id: u32) -> *const c_char {
    let (frames, whole) = CALLER.with_borrow(|caller| caller.defined[&id].clone());
    let rows = frames.into_iter().map(|frame| match frame.place() {
        Place::Python(frame) => {
            let source = MODULES.python_source(frame).unwrap();
            format!("{}\t{}\t{}", source.function, source.file, source.line)
        }
        Place::Native { module, .. } => String::from_utf8(MODULES.info(module).unwrap().path).unwrap(),
        other => format!("{other:?}"),
    });
    reply([if whole { "whole" } else { "partial" }.to_owned()].into_iter().chain(rows))
}

#[unsafe(no_mangle)]
extern "C" fn timed_capture() {
    let nanoseconds = |time: Duration| time.as_nanos() as f64;
    CALLER.with_borrow_mut(|caller| {
        let (first, second) = (Instant::now(), Instant::now());
        std::hint::black_box(caller.capture());
        caller.timed.0 += nanoseconds(second.elapsed()) - nanoseconds(second - first);
        caller.timed.1 += 1;
    });
}

/// The mean of the timed captures since the last call.
#[unsafe(no_mangle)]
extern "C" fn time_captures() -> f64 {
    let (total, count) = CALLER.with_borrow_mut(|caller| std::mem::take(&mut caller.timed));
    total / f64::from(count)
}
