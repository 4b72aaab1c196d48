//! Files the lines of many text files under their first word, with one pipeline inside another.
//!
//! Each input is a batch, and batches run side by side. They all write through one inner pipeline with a queue for
//! each output file, so the lines that one input adds to a file are never mixed with another's.
//!
//! ```sh
//! cargo run --example batches -- by-word src/*.rs
//! ```

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use futures::future::join_all;
use seltzer::{
    Attempt, EventLoop, Graph, Pipeline,
    strategy::{Limit, Parallel, QueuePerGroup},
};

const USAGE: &str = "usage: batches FOLDER INPUT...
Makes FOLDER, and writes each line of the inputs to FOLDER/WORD.txt, where WORD is the line's first word in lower case.
Lines with no word go to _.txt. The inputs must be UTF-8, and are read into memory.";

/// In characters, so that a name fits any file system.
const LONGEST_WORD: usize = 48;
const OPEN_FILES: usize = 16;

#[derive(Clone)]
struct Append {
    file: PathBuf,
    lines: Arc<str>,
}

type Writer = Pipeline<Append, usize, String>;

/// Only letters and digits reach the name, so no line can lead out of the folder.
fn file_name(line: &str) -> String {
    let word = line.split(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty()).unwrap_or("_");
    word.chars().flat_map(char::to_lowercase).take(LONGEST_WORD).chain(".txt".chars()).collect()
}

fn read(input: &Path, folder: &Path) -> Result<Vec<Append>, String> {
    let text = fs::read_to_string(input).map_err(|error| format!("cannot read it: {error}"))?;
    let mut files = BTreeMap::<String, String>::new();
    for line in text.trim_start_matches('\u{feff}').lines() {
        files.entry(file_name(line)).or_default().extend([line, "\n"]);
    }
    Ok(files.into_iter().map(|(name, lines)| Append { file: folder.join(name), lines: lines.into() }).collect())
}

fn append(Append { file, lines }: Append, _: Attempt) -> Result<usize, String> {
    let written =
        File::options().create(true).append(true).open(&file).and_then(|mut to| to.write_all(lines.as_bytes()));
    written.map(|()| lines.lines().count()).map_err(|error| format!("cannot write {file:?}: {error}"))
}

async fn file_batch(input: PathBuf, folder: PathBuf, writer: Writer, attempt: Attempt) -> Result<usize, String> {
    let appends = attempt.blocking(move || read(&input, &folder)).await?;
    // Every write is awaited, also after one has failed, so that the batch ends only when its writes have.
    let written = join_all(appends.into_iter().map(|append| writer.execute(append))).await;
    written.into_iter().sum::<Result<_, _>>().map_err(|error| error.to_string())
}

/// Reports each input as it ends, with the number of its lines or why it failed.
fn file_all(
    folder: &Path,
    inputs: Vec<PathBuf>,
    mut report: impl FnMut(&Path, Result<usize, String>) + Send + 'static,
) -> Result<(), String> {
    fs::create_dir(folder).map_err(|error| format!("cannot make the new folder {folder:?}: {error}"))?;
    let main = EventLoop::new();
    let graph = Graph::on(&main);

    let each_file_in_turn = Limit::new(OPEN_FILES, QueuePerGroup::new(|append: &Append| append.file.clone()));
    let writer = graph.pipeline(each_file_in_turn).run_blocking(append);

    let (send, batches) = graph.stream_sink::<PathBuf>();
    let folder = folder.to_owned();
    let batcher = batches.map_async(Limit::new(OPEN_FILES, Parallel::new()), move |input, attempt| {
        file_batch(input, folder.clone(), writer.clone(), attempt)
    });
    let _report = batcher.outcomes().listen(move |outcome| {
        report(outcome.input(), outcome.result().copied().map_err(ToString::to_string));
    });

    inputs.into_iter().for_each(|input| send.send(input));
    main.block_on(batcher.drain()).map_err(|error| error.to_string())
}

fn main() -> ExitCode {
    let mut paths = std::env::args_os().skip(1).map(PathBuf::from);
    let (Some(folder), inputs @ [_, ..]) = (paths.next(), &paths.collect::<Vec<_>>()[..]) else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    let (fail, failures) = std::sync::mpsc::channel();
    let filed = file_all(&folder, inputs.to_vec(), move |input, end| match end {
        // The filing goes on even if nobody reads the report.
        Ok(lines) => _ = writeln!(std::io::stdout(), "{input:?}: {lines} lines"),
        Err(error) => fail.send(format!("{input:?}: {error}")).expect("`main` is waiting"),
    });
    let failures: Vec<_> = failures.try_iter().chain(filed.err()).collect();
    failures.iter().for_each(|failure| eprintln!("batches: {failure}"));
    if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    /// How each input ended, and the files that were written.
    fn filed(texts: &[&[u8]]) -> (Vec<Result<usize, String>>, BTreeMap<String, String>) {
        let root = tempfile::tempdir().unwrap();
        let inputs: Vec<_> = (0..texts.len()).map(|number| root.path().join(format!("{number:03}"))).collect();
        inputs.iter().zip(texts).for_each(|(input, text)| fs::write(input, text).unwrap());
        let ((report, reports), folder) = (mpsc::channel(), root.path().join("out"));
        file_all(&folder, inputs, move |input, end| report.send((input.to_owned(), end)).unwrap()).unwrap();
        let files = fs::read_dir(folder).unwrap().map(Result::unwrap);
        let files =
            files.map(|file| (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap()));
        (reports.try_iter().collect::<BTreeMap<_, _>>().into_values().collect(), files.collect())
    }

    #[test]
    fn every_line_is_filed_once_and_the_lines_of_an_input_stay_together() {
        let text = |input| (0..30).map(|line| format!("w{} {input} {line}\n", line % 3)).collect::<String>();
        let texts: Vec<_> = (0..40).map(text).collect();
        let (ends, files) = filed(&texts.iter().map(String::as_bytes).collect::<Vec<_>>());
        assert_eq!(ends, vec![Ok(30); 40]);
        assert_eq!(files.keys().collect::<Vec<_>>(), ["w0.txt", "w1.txt", "w2.txt"]);
        for (name, content) in &files {
            assert_eq!(content.lines().count(), 400);
            for text in &texts {
                let run: String = text.split_inclusive('\n').filter(|line| line.starts_with(&name[..2])).collect();
                assert!(content.contains(&run));
            }
        }
    }

    #[test]
    fn odd_lines_get_safe_names_and_a_bad_input_stops_no_other() {
        let (ends, files) = filed(&[b"\xff\xfe", "\u{feff}Été one\r\n../../été two\r\n--".as_bytes()]);
        assert!(ends[0].as_ref().is_err_and(|error| error.contains("UTF-8")));
        assert_eq!(ends[1], Ok(3));
        assert_eq!((&*files["été.txt"], &*files["_.txt"]), ("Été one\n../../été two\n", "--\n"));
    }

    #[test]
    fn a_folder_that_exists_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let refusal = file_all(folder.path(), Vec::new(), |_, _| ()).unwrap_err();
        assert!(refusal.starts_with("cannot make the new folder"));
    }
}
