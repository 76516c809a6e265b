//! Streams, events and capture.

use simulated::ffi::Out;
use simulated::time::Time;

use crate::capture::Mode;
use crate::error::{Error, ensure};
use crate::handle::Handle;
use crate::stream::Ordering;

type Context = Handle<crate::context::Context>;
type Event = Handle<crate::event::Event>;
type Graph = Handle<crate::graph::Graph>;
type Stream = Handle<crate::stream::Stream>;

api! {
    crate::call::initialized;

    fn cuStreamCreate(call, stream: Out<Stream>, flags: u32) { Ok(stream.write(call.new_stream(flags, 0)?)?) }
    fn cuStreamCreateWithPriority(call, stream: Out<Stream>, flags: u32, priority: i32) {
        Ok(stream.write(call.new_stream(flags, priority)?)?)
    }
    fn cuStreamDestroy_v2(call, stream: Stream) since 4000 { call.state.destroy_stream(stream) }
    fn cuStreamGetCtx | cuStreamGetCtx_ptsz(call, stream: Stream, context: Out<Context>) since 9020 {
        Ok(context.write(call.describe_stream(stream)?.context)?)
    }
    fn cuStreamGetCtx_v2 | cuStreamGetCtx_v2_ptsz(
        call, stream: Stream, context: Out<Context>, green: Out<usize>
    ) since 12050 {
        green.offer(0);
        Ok(context.write(call.describe_stream(stream)?.context)?)
    }
    fn cuStreamGetDevice | cuStreamGetDevice_ptsz(call, stream: Stream, device: Out<u32>) since 12080 {
        let context = call.describe_stream(stream)?.context;
        Ok(device.write(call.context(context)?.device)?)
    }
    fn cuStreamGetFlags | cuStreamGetFlags_ptsz(call, stream: Stream, flags: Out<u32>) {
        Ok(flags.write((call.describe_stream(stream)?.ordering == Ordering::NonBlocking).into())?)
    }
    fn cuStreamGetId | cuStreamGetId_ptsz(call, stream: Stream, id: Out<u64>) since 12000 {
        Ok(id.write(call.describe_stream(stream)?.id.into())?)
    }
    fn cuStreamGetPriority | cuStreamGetPriority_ptsz(call, stream: Stream, priority: Out<i32>) {
        Ok(priority.write(call.describe_stream(stream)?.priority)?)
    }
    fn cuStreamQuery | cuStreamQuery_ptsz(call, stream: Stream) {
        ensure(call.observe_stream(stream)?.has_come(Time::now()), Error::NotReady)
    }
    fn cuStreamSynchronize | cuStreamSynchronize_ptsz(call, stream: Stream) {
        call.observe_stream(stream).map(|done| call.wait_for(&done))
    }
    // Times are fixed at submission, so the value is taken to be there already.
    fn cuStreamWaitValue32_v2 | cuStreamWaitValue32_v2_ptsz(call, stream: Stream, _word: u64, _value: u32, _flags: u32) since 11070 {
        call.use_stream(stream).map(drop)
    }
    fn cuStreamWaitEvent | cuStreamWaitEvent_ptsz(call, stream: Stream, event: Event, flags: u32) {
        call.wait_event(stream, event, flags)
    }

    fn cuEventCreate(call, event: Out<Event>, flags: u32) { Ok(event.write(call.create_event(flags)?)?) }
    fn cuEventDestroy_v2(call, event: Event) since 4000 { call.state.events.remove(event).map(drop) }
    fn cuEventRecord | cuEventRecord_ptsz(call, event: Event, stream: Stream) { call.record_event(event, stream, 0) }
    fn cuEventRecordWithFlags | cuEventRecordWithFlags_ptsz(
        call, event: Event, stream: Stream, flags: u32
    ) since 11010 {
        call.record_event(event, stream, flags)
    }
    fn cuEventQuery(call, event: Event) { call.query_event(event) }
    fn cuEventSynchronize(call, event: Event) { call.synchronize_event(event) }
    fn cuEventElapsedTime(call, milliseconds: Out<f32>, start: Event, end: Event) {
        Ok(milliseconds.write(call.elapsed_milliseconds(start, end)?)?)
    }
    fn cuEventElapsedTime_v2(call, milliseconds: Out<f32>, start: Event, end: Event) since 12080 {
        Ok(milliseconds.write(call.elapsed_milliseconds(start, end)?)?)
    }

    fn cuStreamBeginCapture | cuStreamBeginCapture_ptsz(call, stream: Stream) since 10000 {
        call.begin_capture(stream, Mode::Global)
    }
    fn cuStreamBeginCapture_v2 | cuStreamBeginCapture_v2_ptsz(call, stream: Stream, mode: u32) since 10010 {
        call.begin_capture(stream, Mode::parse(mode)?)
    }
    fn cuStreamEndCapture | cuStreamEndCapture_ptsz(call, stream: Stream, graph: Out<Graph>) since 10000 {
        graph.write(Handle::NULL)?;
        Ok(graph.write(call.end_capture(stream)?)?)
    }
    fn cuStreamIsCapturing | cuStreamIsCapturing_ptsz(call, stream: Stream, status: Out<u32>) since 10000 {
        let stream = call.stream(stream)?;
        let capture = call.state.capture_of(stream)?;
        Ok(status.write(capture.map_or(0, |capture| if capture.invalidated { 2 } else { 1 }))?)
    }
    fn cuThreadExchangeStreamCaptureMode(call, mode: Out<u32>) since 10010 {
        let own = &mut call.state.threads[call.thread].capture_mode;
        Ok(mode.write(std::mem::replace(own, Mode::parse(mode.read()?)?) as u32)?)
    }
}
