//! Streams, and the order that they put work in.

use std::collections::VecDeque;

use simulated::time::Time;

use crate::call::Call;
use crate::capture::Frontier;
use crate::context::Context;
use crate::error::{Error, Result, ensure};
use crate::handle::Handle;
use crate::moment::Moment;
use crate::state::State;

/// A submission blocks while this many are unfinished in its stream.
const QUEUE_SLOTS: usize = 1020;

const LEGACY_HANDLE: usize = 1;
const PER_THREAD_HANDLE: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ordering {
    Legacy,
    /// Takes turns with the legacy stream. Per-thread streams are of this kind.
    Blocking,
    NonBlocking,
}

pub struct Stream {
    pub context: Handle<Context>,
    pub id: u32,
    pub ordering: Ordering,
    pub priority: i32,
    pub capturing: Option<Frontier>,
    done: Moment,
    unfinished: VecDeque<Moment>,
}

impl State {
    pub fn create_stream(
        &mut self,
        context: Handle<Context>,
        ordering: Ordering,
        priority: i32,
    ) -> Handle<Stream> {
        let (id, done, unfinished) = (self.new_id(), Moment::default(), VecDeque::new());
        self.streams.insert(Stream { context, id, ordering, priority, capturing: None, done, unfinished })
    }

    /// The stream's work goes on, as part of its context's.
    pub fn destroy_stream(&mut self, stream: Handle<Stream>) -> Result {
        self.abandon_captures(|capture| capture.origin == stream);
        self.streams.remove(stream).map(drop)
    }

    /// When everything that new work in this stream must follow will be done.
    pub fn backlog(&self, stream: Handle<Stream>) -> Moment {
        let stream = &self.streams[stream];
        let context = &self.contexts[stream.context];
        let mut backlog = stream.done.clone();
        match stream.ordering {
            Ordering::Legacy => backlog.join(&context.blocking_done),
            Ordering::Blocking => backlog.join(&self.streams[context.legacy].done),
            Ordering::NonBlocking => {}
        }
        backlog
    }

    pub fn extend_backlog(&mut self, stream: Handle<Stream>, end: &Moment) {
        let stream = &mut self.streams[stream];
        let context = &mut self.contexts[stream.context];
        stream.done.join(end);
        context.all_done.join(end);
        if stream.ordering != Ordering::NonBlocking {
            context.blocking_done.join(end);
        }
    }
}

impl Call<'_> {
    /// Turns a handle from the program, which may name a default stream, into a live one.
    pub fn stream(&mut self, handle: Handle<Stream>) -> Result<Handle<Stream>> {
        let own = match handle.0 {
            0 => self.per_thread,
            LEGACY_HANDLE => false,
            PER_THREAD_HANDLE => true,
            _ => return self.state.streams.get(handle).and(Ok(handle)),
        };
        let context = self.current_context()?;
        if !own {
            return Ok(self.state.contexts[context].legacy);
        }
        let streams = &self.state.threads[self.thread].streams;
        if let Some((_, stream)) = streams.iter().find(|(owner, _)| *owner == context) {
            return Ok(*stream);
        }
        let stream = self.state.create_stream(context, Ordering::Blocking, 0);
        self.state.threads[self.thread].streams.push((context, stream));
        Ok(stream)
    }

    pub fn describe_stream(&mut self, handle: Handle<Stream>) -> Result<&Stream> {
        let stream = self.stream(handle)?;
        Ok(&self.state.streams[stream])
    }

    /// Like `stream`, for a call that queues work or waits for it.
    pub fn use_stream(&mut self, handle: Handle<Stream>) -> Result<Handle<Stream>> {
        let stream = self.stream(handle)?;
        self.state.guard_legacy_stream(stream)?;
        Ok(stream)
    }

    pub fn new_stream(&mut self, flags: u32, priority: i32) -> Result<Handle<Stream>> {
        ensure(flags <= 1, Error::InvalidValue)?;
        let ordering = if flags == 0 { Ordering::Blocking } else { Ordering::NonBlocking };
        Ok(self.state.create_stream(self.current_context()?, ordering, priority))
    }

    /// Takes a slot in the stream's queue until `end`, waiting for one if all are taken.
    pub fn take_slot(&mut self, stream: Handle<Stream>, end: Moment, now: Time) {
        let unfinished = &mut self.state.streams[stream].unfinished;
        while unfinished.front().is_some_and(|oldest| oldest.has_come(now)) {
            unfinished.pop_front();
        }
        unfinished.push_back(end);
        if unfinished.len() > QUEUE_SLOTS
            && let Some(oldest) = unfinished.pop_front()
        {
            self.wait_for(&oldest);
        }
    }

    /// What a query or a synchronize of this stream is about.
    pub fn observe_stream(&mut self, handle: Handle<Stream>) -> Result<Moment> {
        let stream = self.use_stream(handle)?;
        self.state.forbid_in_capture(stream, Error::CaptureUnsupported)?;
        self.guard_unsafe_call()?;
        Ok(self.state.backlog(stream))
    }
}
