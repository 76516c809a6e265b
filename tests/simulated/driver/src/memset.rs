//! Memsets. Every kind is first put as a `CUDA_MEMSET_NODE_PARAMS`.

use simulated::tracing::{Kind, Memory};

use crate::call::Call;
use crate::copy::Timing;
use crate::error::{Error, Result, ensure};
use crate::memory::Address;
use crate::state::State;
use crate::work::Work;

/// `CUDA_MEMSET_NODE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pattern {
    start: Address,
    pitch: usize,
    value: u32,
    element_bytes: u32,
    width: usize,
    rows: usize,
}

/// A pattern that has been checked against the allocations.
#[derive(Clone, Copy)]
pub struct Fill {
    pub pattern: Pattern,
    memory: Memory,
}

impl Fill {
    pub fn bytes(&self) -> u64 {
        (self.pattern.width * self.pattern.rows) as u64 * u64::from(self.pattern.element_bytes)
    }

    pub fn kind(&self) -> Kind {
        Kind::Memset { memory: self.memory, value: self.pattern.value, bytes: self.bytes() }
    }

    pub fn apply(&self) {
        let value = self.pattern.value;
        match self.pattern.element_bytes {
            1 => self.apply_as(value as u8),
            2 => self.apply_as(value as u16),
            _ => self.apply_as(value),
        }
    }

    fn apply_as<T: Copy>(&self, value: T) {
        let Pattern { start, pitch, width, rows, .. } = self.pattern;
        for row in 0..rows {
            // SAFETY: `prepare_memset` found each row aligned and inside an allocation.
            unsafe { std::slice::from_raw_parts_mut((start.0 + row * pitch) as *mut T, width) }.fill(value);
        }
    }
}

impl State {
    pub fn prepare_memset(&self, pattern: Pattern) -> Result<Fill> {
        let Pattern { start, pitch, element_bytes, width, rows, .. } = pattern;
        let row_bytes = width.saturating_mul(element_bytes as usize);
        let aligned = |offset: usize| offset & (element_bytes as usize - 1) == 0;
        ensure([1, 2, 4].contains(&element_bytes) && aligned(start.0), Error::InvalidValue)?;
        ensure(rows <= 1 || aligned(pitch) && pitch >= row_bytes, Error::InvalidValue)?;
        let reach = pitch.saturating_mul(rows.saturating_sub(1)).saturating_add(row_bytes);
        let memory = self.locate(start, reach)?.memory;
        ensure(memory != Memory::Pageable, Error::InvalidValue)?;
        Ok(Fill { pattern, memory })
    }
}

impl Call<'_> {
    pub fn memset<T: Into<u32>>(
        &mut self,
        start: Address,
        pitch: usize,
        value: T,
        extent: [usize; 2],
        timing: Timing,
    ) -> Result {
        let stream = self.use_stream(timing.stream())?;
        if extent.contains(&0) {
            return Ok(());
        }
        let ([width, rows], element_bytes) = (extent, size_of::<T>() as u32);
        let fill = self.state.prepare_memset(Pattern {
            start,
            pitch,
            value: value.into(),
            element_bytes,
            width,
            rows,
        })?;
        // Even the synchronous forms return at once, unless the host can see the memory.
        if let Some(end) = self.submit(stream, Work::Memset(fill))?
            && matches!(timing, Timing::Synchronous)
            && fill.memory != Memory::Device
        {
            self.wait_for(&end);
        }
        Ok(())
    }
}
