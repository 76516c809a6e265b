//! Devices, their contexts, and what dies with a context.

use crate::call::Call;
use crate::error::{Error, Result, ensure};
use crate::handle::{Handle, Table};
use crate::moment::Moment;
use crate::state::State;
use crate::stream::{Ordering, Stream};

pub struct Device {
    /// The same handle for the life of the process, across resets.
    pub primary: Handle<Context>,
    pub retained: u32,
}

impl Device {
    pub fn new(ordinal: u32, contexts: &mut Table<Context>) -> Device {
        Device { primary: contexts.insert(Context { device: ordinal, ..Context::default() }), retained: 0 }
    }
}

#[derive(Default)]
pub struct Context {
    pub device: u32,
    pub flags: u32,
    pub id: u32,
    /// Null while a primary context is inactive.
    pub legacy: Handle<Stream>,
    /// When the streams that the legacy stream waits for will have drained.
    pub blocking_done: Moment,
    pub all_done: Moment,
    /// When a kernel traps. The context is of no more use from then on.
    pub fault: Option<Moment>,
}

impl Context {
    pub fn is_active(&self) -> bool {
        self.legacy != Handle::NULL
    }
}

impl State {
    pub fn device(&mut self, ordinal: u32) -> Result<&mut Device> {
        self.devices.get_mut(ordinal as usize).ok_or(Error::InvalidDevice)
    }

    pub fn primary(&mut self, ordinal: u32) -> Result<&mut Context> {
        let primary = self.device(ordinal)?.primary;
        Ok(&mut self.contexts[primary])
    }

    fn activate(&mut self, context: Handle<Context>) {
        if !self.contexts[context].is_active() {
            self.contexts[context].id = self.new_id();
            self.contexts[context].legacy = self.create_stream(context, Ordering::Legacy, 0);
        }
    }

    pub fn retain_primary(&mut self, ordinal: u32) -> Result<Handle<Context>> {
        let device = self.device(ordinal)?;
        device.retained += 1;
        let primary = device.primary;
        self.activate(primary);
        Ok(primary)
    }
}

impl Call<'_> {
    pub fn context_stack(&mut self) -> &mut Vec<Handle<Context>> {
        &mut self.state.threads[self.thread].contexts
    }

    pub fn current_context(&self) -> Result<Handle<Context>> {
        self.context_or_current(Handle::NULL)
    }

    pub fn context_or_current(&self, mut context: Handle<Context>) -> Result<Handle<Context>> {
        if context == Handle::NULL {
            context = *self.state.threads[self.thread].contexts.last().ok_or(Error::InvalidContext)?;
        }
        ensure(self.state.contexts.get(context).is_ok_and(Context::is_active), Error::ContextIsDestroyed)?;
        Ok(context)
    }

    pub fn context(&self, context: Handle<Context>) -> Result<&Context> {
        Ok(&self.state.contexts[self.context_or_current(context)?])
    }

    pub fn push_context(&mut self, context: Handle<Context>) -> Result {
        self.state.contexts.get(context).or(Err(Error::InvalidContext))?;
        self.context_stack().push(context);
        Ok(())
    }

    pub fn set_context(&mut self, context: Handle<Context>) -> Result {
        ensure(context == Handle::NULL || self.state.contexts.get(context).is_ok(), Error::InvalidContext)?;
        self.context_stack().pop();
        if context == Handle::NULL { Ok(()) } else { self.push_context(context) }
    }

    pub fn create_context(&mut self, flags: u32, device: u32) -> Result<Handle<Context>> {
        self.state.device(device)?;
        let context = self.state.contexts.insert(Context { device, flags, ..Context::default() });
        self.state.activate(context);
        self.push_context(context)?;
        Ok(context)
    }

    pub fn destroy_context(&mut self, context: Handle<Context>) -> Result {
        let device = self.state.contexts.get(context).or(Err(Error::InvalidContext))?.device;
        ensure(self.state.device(device)?.primary != context, Error::InvalidContext)?;
        self.clear_context(context);
        self.context_stack().pop_if(|current| *current == context);
        self.state.contexts.remove(context).map(drop)
    }

    pub fn release_primary(&mut self, ordinal: u32) -> Result {
        let device = self.state.device(ordinal)?;
        device.retained = device.retained.checked_sub(1).ok_or(Error::InvalidContext)?;
        if device.retained == 0 { self.reset_primary(ordinal) } else { Ok(()) }
    }

    pub fn reset_primary(&mut self, ordinal: u32) -> Result {
        let primary = self.state.device(ordinal)?.primary;
        self.clear_context(primary);
        Ok(())
    }

    pub fn synchronize_context(&mut self, context: Handle<Context>) -> Result {
        let context = self.context_or_current(context)?;
        self.state.invalidate_captures(Error::CaptureUnsupported, |capture| capture.context == context)?;
        self.wait_for_context(context);
        Ok(())
    }

    pub fn wait_for_context(&mut self, context: Handle<Context>) {
        self.wait_for(&self.state.contexts[context].all_done.clone());
    }

    /// Waits for a context's work, and invalidates every handle that it owns.
    fn clear_context(&mut self, context: Handle<Context>) {
        self.wait_for_context(context);
        let state = &mut *self.state;
        state.abandon_captures(|capture| capture.context == context);
        state.contexts[context].legacy = Handle::NULL;
        state.contexts[context].fault = None;
        state.streams.remove_where(|stream| stream.context == context);
        state.events.remove_where(|event| event.context == context);
        state.modules.remove_where(|module| module.context == Some(context));
        state.functions.remove_where(|function| function.context == Some(context));
        state.arrays.remove_where(|array| array.context == context);
        state.executables.remove_where(|executable| executable.context == context);
        for thread in state.threads.values_mut() {
            thread.streams.retain(|(owner, _)| *owner != context);
        }
        state.allocations.retain(|_, allocation| {
            if allocation.context == context {
                self.later.unmap.extend(allocation.mapping.take());
            }
            allocation.context != context
        });
    }
}
