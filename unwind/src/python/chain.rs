//! One thread's Python frames, and the native frames that run them.
//!
//! A signal can land while the interpreter is linking a frame, when the innermost pointers are garbage. So every
//! read is guarded, and a chain counts only if it is consistent all the way to its end.

use super::Interpreter;
use super::code::Reading;
use crate::frame::{Frame, MAX_FRAMES};
use crate::memory::Memory;

/// Frames that are not shown take steps but no room.
pub(super) const MAX_STEPS: usize = 3 * MAX_FRAMES;

#[derive(Clone, Copy)]
pub(super) struct Link {
    pub frame: Frame,
    /// An address inside the native frame that runs this one.
    pub anchor: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Root,
    TooDeep,
}

/// A call of the function that runs bytecode, up to 3.12. The thread's state holds a last one that runs nothing.
#[derive(Clone, Copy, Default)]
struct Evaluation {
    address: u64,
    previous: u64,
    /// Its innermost frame, from 3.11.
    frame: u64,
}

pub(super) struct Chain<'a, 'm> {
    pub interpreter: &'a Interpreter,
    pub memory: &'a mut Memory<'m>,
    /// Innermost first. Never grows beyond [`MAX_FRAMES`].
    pub links: &'a mut Vec<Link>,
}

impl Chain<'_, '_> {
    /// `None` if the chain is broken.
    pub fn read(&mut self, thread: u64) -> Option<Ending> {
        let layout = &self.interpreter.layout;
        let innermost = if layout.has_evaluations() {
            let address = self.memory.field(thread, layout.thread_evaluation)?;
            self.evaluation(address)?
        } else {
            Evaluation::default()
        };
        if !layout.evaluations_hold_frames() {
            let frame = self.memory.field(thread, layout.thread_frame)?;
            return self.follow(frame, innermost);
        }
        self.follow(innermost.frame, innermost).or_else(|| {
            // An evaluation is linked before it is given its frame.
            let outer = self.evaluation(innermost.previous)?;
            self.follow(outer.frame, outer)
        })
    }

    fn evaluation(&mut self, address: u64) -> Option<Evaluation> {
        let layout = &self.interpreter.layout;
        if address == 0 {
            return Some(Evaluation::default());
        }
        let frame = if layout.evaluations_hold_frames() {
            self.memory.field(address, layout.evaluation_frame)?
        } else {
            0
        };
        Some(Evaluation { address, previous: self.memory.field(address, layout.evaluation_previous)?, frame })
    }

    fn follow(&mut self, mut frame: u64, mut evaluation: Evaluation) -> Option<Ending> {
        let layout = &self.interpreter.layout;
        self.links.clear();
        let mut outer = self.evaluation(evaluation.previous)?;
        // From 3.13 the anchor comes after the frames that it runs.
        let (mut anchored, mut milestone) = (0, 0);
        for step in 0..MAX_STEPS {
            if frame == 0 {
                let consistent =
                    outer.frame == 0 && (layout.has_evaluations() || anchored == self.links.len());
                return consistent.then_some(Ending::Root);
            }
            if frame == milestone {
                return None;
            }
            // Brent's test for a loop.
            milestone = if step.is_power_of_two() { frame } else { milestone };
            // 3.10 has an evaluation for each frame.
            let leaves_evaluation =
                if layout.evaluations_hold_frames() { frame == outer.frame } else { step > 0 };
            if leaves_evaluation && outer.previous != 0 {
                (evaluation, outer) = (outer, self.evaluation(outer.previous)?);
            }
            let previous = self.memory.field(frame, layout.frame_previous)?;
            if !self.is_anchor(frame)? {
                match self.line(frame)? {
                    Reading::Line(_) if self.links.len() == MAX_FRAMES => break,
                    Reading::Line(line) => self.links.push(Link { frame: line, anchor: evaluation.address }),
                    Reading::Preamble => {}
                    // A frame that is returning can outlive its code.
                    Reading::Invalid if step == 0 => {}
                    Reading::Invalid => return None,
                }
            } else if !layout.has_evaluations() {
                self.links[anchored..].iter_mut().for_each(|link| link.anchor = frame);
                anchored = self.links.len();
            }
            frame = previous;
        }
        Some(Ending::TooDeep)
    }

    fn is_anchor(&mut self, frame: u64) -> Option<bool> {
        let layout = &self.interpreter.layout;
        if !layout.has_evaluation_frames() {
            return Some(false);
        }
        let owner = self.memory.field(frame, layout.frame_owner / 8 * 8)?.to_ne_bytes()
            [layout.frame_owner as usize % 8];
        Some(u64::from(owner) >= layout.owner_evaluation)
    }

    fn line(&mut self, frame: u64) -> Option<Reading> {
        let layout = &self.interpreter.layout;
        let code = self.memory.field(frame, layout.frame_code)? & !layout.frame_code_tag;
        let instruction = self.memory.field(frame, layout.frame_instruction)? & layout.instruction_mask();
        Some(self.interpreter.code.read(code, instruction, self.memory))
    }
}
