//! `whyidle report` and `whyidle export`.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use whyidle_report::text::{self, Style, View};
use whyidle_report::{Options, Profile, Run, Summary, folded};

use crate::arguments::{Export, Format, Report, Source};
use crate::failure::Failure;
use crate::output;

pub fn report(arguments: &Report) -> Result<(), Failure> {
    let profile = read(&arguments.source)?;
    if arguments.json {
        return output::to_stdout(|out| Summary::of(&profile).write_json(out));
    }
    let mut views = Vec::new();
    for name in &arguments.top_down {
        views.push(View::TopDown(profile.metric(name)?));
    }
    for name in &arguments.bottom_up {
        views.push(View::BottomUp(profile.metric(name)?));
    }
    views.extend(arguments.kernels.then_some(View::Kernels));
    views.extend(arguments.streams.then_some(View::Streams));
    views.extend(arguments.transfers.then_some(View::Transfers));
    views.extend(arguments.ranges.then_some(View::Ranges));
    if views.is_empty() {
        views.push(View::Verdict);
    }
    let style = output::style(&io::stdout());
    let min_share = arguments.min_share.unwrap_or(style.min_share);
    let style = Style { rows: arguments.rows, min_share, all_frames: arguments.all_frames, ..style };
    output::to_stdout(|out| text::write(&profile, &views, &style, out))
}

pub fn export(arguments: &Export) -> Result<(), Failure> {
    let profile = read(&arguments.source)?;
    let metric = arguments.metric.as_ref().map_or(Ok(profile.main_metric()), |name| profile.metric(name))?;
    // The format has no room for them.
    for notice in profile.notices() {
        output::warn(&notice);
    }
    if profile.is_zero(metric) {
        output::warn("the export is empty, because that metric is zero here");
    }
    let write = |out: &mut dyn Write| match arguments.format {
        Format::Folded => folded::write(&profile, metric, out),
    };
    match arguments.output.as_deref().filter(|&path| path != Path::new("-")) {
        None => output::to_stdout(write),
        Some(path) => File::create(path)
            .and_then(|file| output::to(file, write))
            .map_err(|error| Failure::new(format!("cannot write {}: {error}", path.display()))),
    }
}

fn read(source: &Source) -> Result<Profile, Failure> {
    if let Some(missing) = source.debug_dir.iter().find(|path| !path.is_dir()) {
        return Err(Failure::usage(format!("--debug-dir {} is not a directory", missing.display())));
    }
    let options =
        Options { device: source.device, stream: source.stream, debug_directories: source.debug_dir.clone() };
    Ok(Profile::read(&Run::find(&source.directory())?, &options)?)
}
