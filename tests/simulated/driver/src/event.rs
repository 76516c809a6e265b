//! Events: marks in a stream that can be waited for and timed.

use simulated::time::Time;

use crate::call::Call;
use crate::capture::Frontier;
use crate::context::Context;
use crate::error::{Error, Result, ensure};
use crate::handle::Handle;
use crate::moment::Moment;
use crate::stream::Stream;
use crate::work::Work;

const BLOCKING_SYNC: u32 = 1;
const DISABLE_TIMING: u32 = 2;
/// For a record or a wait in a capture: make a node of it, not an edge.
const EXTERNAL: u32 = 1;

pub struct Event {
    pub context: Handle<Context>,
    flags: u32,
    pub mark: Mark,
}

#[derive(Clone)]
pub enum Mark {
    Unrecorded,
    At(Moment),
    Captured(Frontier),
}

impl Call<'_> {
    pub fn create_event(&mut self, flags: u32) -> Result<Handle<Event>> {
        let context = self.current_context()?;
        Ok(self.state.events.insert(Event { context, flags, mark: Mark::Unrecorded }))
    }

    pub fn record_event(&mut self, event: Handle<Event>, stream: Handle<Stream>, flags: u32) -> Result {
        let stream = self.use_stream(stream)?;
        let Stream { context, capturing, .. } = &self.state.streams[stream];
        ensure(self.state.events.get(event)?.context == *context, Error::InvalidHandle)?;
        match capturing {
            Some(frontier) if flags & EXTERNAL == 0 => {
                self.state.captures[frontier.capture].check_valid()?;
                self.state.events[event].mark = Mark::Captured(frontier.clone());
                Ok(())
            }
            _ => self.submit(stream, Work::Record(event)).map(drop),
        }
    }

    pub fn wait_event(&mut self, stream: Handle<Stream>, event: Handle<Event>, flags: u32) -> Result {
        let stream = self.use_stream(stream)?;
        match self.state.events.get(event)?.mark.clone() {
            _ if flags & EXTERNAL != 0 => {}
            Mark::Unrecorded => return Ok(()),
            Mark::Captured(frontier) => return self.state.join_capture(stream, frontier),
            Mark::At(_) => self.state.forbid_in_capture(stream, Error::CaptureIsolation)?,
        }
        self.submit(stream, Work::Wait(event)).map(drop)
    }

    /// When the event happens, if it has been recorded.
    fn observe_event(&mut self, event: Handle<Event>) -> Result<Option<Moment>> {
        let moment = match self.state.events.get(event)?.mark.clone() {
            Mark::Unrecorded => None,
            Mark::At(moment) => Some(moment),
            Mark::Captured(frontier) => {
                return Err(self.state.captures[frontier.capture].fail(Error::CapturedEvent));
            }
        };
        self.guard_unsafe_call()?;
        Ok(moment)
    }

    pub fn query_event(&mut self, event: Handle<Event>) -> Result {
        ensure(self.observe_event(event)?.is_none_or(|moment| moment.has_come(Time::now())), Error::NotReady)
    }

    pub fn synchronize_event(&mut self, event: Handle<Event>) -> Result {
        if let Some(moment) = self.observe_event(event)? {
            self.wait_for(&moment);
            self.later.sleeps |= self.state.events[event].flags & BLOCKING_SYNC != 0;
        }
        Ok(())
    }

    pub fn elapsed_milliseconds(&mut self, start: Handle<Event>, end: Handle<Event>) -> Result<f32> {
        let (first, second) = (self.state.events.get(start)?, self.state.events.get(end)?);
        let comparable =
            first.context == second.context && (first.flags | second.flags) & DISABLE_TIMING == 0;
        ensure(comparable, Error::InvalidHandle)?;
        let (start, end) =
            self.observe_event(start)?.zip(self.observe_event(end)?).ok_or(Error::InvalidHandle)?;
        let (start, end) = start.time().zip(end.time()).ok_or(Error::NotReady)?;
        ensure(start.max(end) <= Time::now(), Error::NotReady)?;
        Ok((end.0.wrapping_sub(start.0) as i64 as f64 / 1e6) as f32)
    }
}
