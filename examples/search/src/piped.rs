//! The front end for when standard input is not a terminal.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use encoding_rs_io::DecodeReaderBytesBuilder;
use eolify::{IoExt, LF};
use seltzer::EventLoop;

use crate::{
    input::Edit,
    scan::MAX_HITS,
    view_model::{CutShort, View, ViewModel},
};

/// Puts each line of `queries` into the box, then prints the hits of the last one to `output`. Whatever makes them
/// incomplete is said on `warnings`.
///
/// # Errors
///
/// If reading, writing or the last search fails.
pub fn run(model: &ViewModel, queries: impl Read, output: impl Write, mut warnings: impl Write) -> io::Result<()> {
    let queries = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(queries);
    for line in BufReader::new(LF::wrap_reader(queries)).split(b'\n') {
        model.edit(Edit::Replace(String::from_utf8_lossy(&line?).into_owned()));
    }
    model.search_now();

    let mut view = model.view().watch();
    EventLoop::new().block_on(async { while view.load().busy && view.changed().await.is_some() {} });
    let View { input, found, .. } = &*view.load();

    let mut output = BufWriter::new(output);
    for hit in model.hits() {
        writeln!(output, "{}:{}", hit.place(), hit.text)?;
    }
    output.flush()?;

    if input.text().is_empty() {
        writeln!(warnings, "search: nothing to search for: the last line of input is empty")?;
    }
    if found.unreadable > 0 {
        writeln!(warnings, "search: unreadable files or folders skipped: {}", found.unreadable)?;
    }
    if found.binary > 0 {
        writeln!(warnings, "search: files skipped as binary, because they have a NUL byte: {}", found.binary)?;
    }
    match &found.cut_short {
        Some(CutShort::Capped) => writeln!(warnings, "search: stopped at the cap of {MAX_HITS} hits; there are more"),
        Some(CutShort::Failed(message)) => Err(io::Error::other(message.clone())),
        Some(CutShort::Canceled) | None => Ok(()),
    }
}
