//! The walk from a leaf to the root.
//!
//! Two kinds of step are guesses: following the frame pointer through code that has no tables, and working out
//! a blocked thread's frame pointer from a prologue. Frames beyond a guess are kept only if they lead to the
//! root (or fill the stack), so a partial stack is short and not wrong.

use crate::arch::{self, FP, FramehopCache, PC, SP};
use crate::bounds::StackBounds;
use crate::cursor::{Cursor, Slot, Stop};
use crate::dwarf;
use crate::frame::{Frame, MAX_FRAMES};
use crate::modules::{Module, Role, Snapshot};
use crate::shapes::{Shape, Shapes};
use crate::tables::{Context, Tables};

/// Hidden frames take steps but no room.
const MAX_STEPS: usize = 2 * MAX_FRAMES;

/// The working memory of one walk at a time.
pub(crate) struct Scratch {
    /// Never grows beyond the capacity that it is made with.
    pub frames: Vec<Frame>,
    /// The stack pointer in each frame.
    pub pointers: Vec<u64>,
    framehop: FramehopCache,
    context: Box<Context>,
}

impl Scratch {
    pub fn new() -> Self {
        Self {
            frames: Vec::with_capacity(MAX_FRAMES),
            pointers: Vec::with_capacity(MAX_FRAMES),
            framehop: FramehopCache::new_in(),
            context: Box::new(Context::new_in()),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Outcome {
    pub whole: bool,
    /// How much of the trail the frames rest on. The rest was read for a guess that failed.
    pub trail_len: usize,
}

enum Ending {
    Root,
    TooDeep,
}

/// How far the walk had come when it first guessed.
#[derive(Clone, Copy)]
struct Certain {
    frames: usize,
    trail_len: usize,
}

/// The modules that this walk has found to be still loaded. Asking costs a system call.
#[derive(Default)]
struct Present {
    starts: [u64; 16],
    next: usize,
}

impl Present {
    fn confirm(&mut self, module: &Module) -> bool {
        if module.permanent || self.starts.contains(&module.code.start) {
            return true;
        }
        let present = module.is_still_loaded();
        if present {
            self.starts[self.next % self.starts.len()] = module.code.start;
            self.next += 1;
        }
        present
    }
}

pub(crate) struct Walk<'a> {
    snapshot: &'a Snapshot,
    shapes: &'a Shapes,
    scratch: &'a mut Scratch,
    cursor: Cursor<'a>,
    bounds: StackBounds,
    present: Present,
    certain: Option<Certain>,
    /// Set for a second try, when a frame needed a register that framehop drops.
    track_all_registers: bool,
    /// What stack arguments may have added to the frame that a prologue describes.
    slack: u64,
    used_prologue: bool,
}

impl<'a> Walk<'a> {
    pub fn new(
        snapshot: &'a Snapshot,
        shapes: &'a Shapes,
        scratch: &'a mut Scratch,
        cursor: Cursor<'a>,
        bounds: StackBounds,
    ) -> Self {
        Self {
            snapshot,
            shapes,
            scratch,
            cursor,
            bounds,
            present: Present::default(),
            certain: None,
            track_all_registers: false,
            slack: 0,
            used_prologue: false,
        }
    }

    /// Leaves the frames in the scratch.
    pub fn run(&mut self) -> Outcome {
        loop {
            let ending = self.attempt();
            let mut trail_len = self.cursor.trail_len();
            match ending {
                Ok(ending) => return Outcome { whole: matches!(ending, Ending::Root), trail_len },
                Err(Stop::LostRegister) if !self.track_all_registers => self.track_all_registers = true,
                Err(_) if self.used_prologue && self.slack < arch::MAX_SLACK => {
                    self.slack += arch::STACK_ALIGNMENT
                }
                Err(_) => {
                    if let Some(certain) = self.certain {
                        self.scratch.frames.truncate(certain.frames);
                        self.scratch.pointers.truncate(certain.frames);
                        trail_len = certain.trail_len;
                    }
                    return Outcome { whole: false, trail_len };
                }
            }
            self.cursor.rewind();
        }
    }

    fn attempt(&mut self) -> Result<Ending, Stop> {
        self.scratch.frames.clear();
        self.scratch.pointers.clear();
        (self.certain, self.used_prologue) = (None, false);
        // Only the leaf and a frame under a signal stand at an instruction. The others stand after a call.
        let mut interrupted = true;
        for _ in 0..MAX_STEPS {
            let (pc, sp) = (self.cursor.value(PC)?, self.cursor.value(SP)?);
            let address = pc.checked_sub(u64::from(!interrupted)).ok_or(Stop::Stuck)?;
            let module = self.snapshot.module_at(address).filter(|module| self.present.confirm(module));
            let frame = module.map_or(Frame::unmapped(address), |module| module.frame(address));
            if self.scratch.frames.len() == MAX_FRAMES {
                break;
            }
            if !module.is_some_and(|module| module.hidden) {
                self.scratch.frames.push(frame);
                self.scratch.pointers.push(sp);
            }
            let Some(module) = module else {
                self.guess_caller(interrupted, false)?;
                interrupted = false;
                continue;
            };
            let shape = self.shapes.get_or_insert_with(frame, || classify(module, address, self.scratch));
            interrupted = match (shape, &module.tables) {
                (Shape::Outermost, _) if module.role != Role::Library && self.bounds.may_hold_root(sp) => {
                    return Ok(Ending::Root);
                }
                (Shape::Outermost, _) => return Err(Stop::Stuck),
                (Shape::Undescribed, _) | (_, None) => {
                    self.guess_caller(interrupted, true).map(|()| false)?
                }
                (_, Some(tables)) => self.step(module, tables, address, shape)?,
            };
        }
        Ok(Ending::TooDeep)
    }

    /// Moves to the caller by the tables, and says whether a signal interrupted that caller.
    fn step(&mut self, module: &Module, tables: &Tables, address: u64, shape: Shape) -> Result<bool, Stop> {
        if shape == Shape::Framed && self.cursor.registers.get(FP) == Slot::Unknown {
            self.recover_frame_pointer(module, tables, address)?;
        }
        if shape != Shape::Special && !self.track_all_registers {
            let (frame, cache) = (module.frame(address), &mut self.scratch.framehop);
            return arch::step_with_framehop(&tables.framehop, cache, frame, shape, &mut self.cursor)
                .map(|()| false);
        }
        let address = module.file_address(address);
        let function = tables.function(address).ok_or(Stop::Stuck)?;
        let row = tables.row(&function, address, &mut self.scratch.context).ok_or(Stop::Stuck)?;
        dwarf::step(tables, &function, row, &mut self.cursor)?;
        Ok(function.is_signal_trampoline())
    }

    fn recover_frame_pointer(&mut self, module: &Module, tables: &Tables, address: u64) -> Result<(), Stop> {
        let (context, memory) = (&mut self.scratch.context, &mut self.cursor.memory);
        let size = arch::frame_size(module, tables, address, context, memory).ok_or(Stop::Stuck)?;
        self.begin_guessing();
        self.used_prologue = true;
        let estimate = self.cursor.value(SP)?.wrapping_add(size).wrapping_add(self.slack);
        self.cursor.registers.set(FP, Slot::Known(estimate - estimate % arch::STACK_ALIGNMENT));
        Ok(())
    }

    fn guess_caller(&mut self, interrupted: bool, in_module: bool) -> Result<(), Stop> {
        // A coroutine's first return address is planted, and the frame pointer there is its creator's.
        if !interrupted && !arch::follows_call(self.cursor.value(PC)?, &mut self.cursor.memory) {
            return Err(Stop::Stuck);
        }
        self.begin_guessing();
        arch::step_without_tables(interrupted && in_module, &mut self.cursor)
    }

    fn begin_guessing(&mut self) {
        let here = Certain { frames: self.scratch.frames.len(), trail_len: self.cursor.trail_len() };
        self.certain.get_or_insert(here);
    }
}

fn classify(module: &Module, address: u64, scratch: &mut Scratch) -> Shape {
    let described = module.tables.as_ref().and_then(|tables| {
        let address = module.file_address(address);
        let function = tables.function(address)?;
        let row = tables.row(&function, address, &mut scratch.context)?;
        Some(if function.is_signal_trampoline() { Shape::Special } else { arch::shape_of(row) })
    });
    described.unwrap_or(match module.role {
        // The loader calls constructors from its entry point, which older glibcs leave undescribed.
        Role::Loader { entry } if address.wrapping_sub(entry) < arch::LOADER_ENTRY_SIZE => Shape::Outermost,
        _ => Shape::Undescribed,
    })
}
