//! The terminal and other places to write to. A reader that has gone away is no error.

use std::env;
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::os::fd::{AsFd, AsRawFd};

use whyidle_report::text::{Style, printable};

use crate::failure::Failure;

pub fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    to(io::stdout().lock(), write).map_err(|error| Failure::new(format!("cannot write the output: {error}")))
}

pub fn to(sink: impl Write, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(sink);
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// Unlike `eprintln!`, this does not panic when standard error is closed.
pub fn warn(message: &str) {
    let _ = to(io::stderr(), |out| writeln!(out, "whyidle: {}", printable(message)));
}

pub fn style(stream: &(impl AsFd + IsTerminal)) -> Style {
    let no_colour = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let dumb = env::var_os("TERM").is_some_and(|name| name == "dumb");
    let asked = env::var("COLUMNS").ok().and_then(|columns| columns.trim().parse::<u16>().ok());
    let columns = asked.or_else(|| columns(stream)).filter(|&columns| columns > 0);
    let style = Style::default();
    Style {
        colour: stream.is_terminal() && !no_colour && !dumb,
        width: columns.map_or(style.width, usize::from),
        base: env::current_dir().ok(),
        ..style
    }
}

fn columns(stream: &impl AsFd) -> Option<u16> {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: this request writes one `winsize`, and the descriptor is open.
    let status = unsafe { libc::ioctl(stream.as_fd().as_raw_fd(), libc::TIOCGWINSZ, &mut size) };
    (status == 0).then_some(size.ws_col)
}
