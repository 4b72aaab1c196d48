//! The command line.

use std::{
    env, fs,
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use search::{piped, printable::printable, terminal, view_model::ViewModel};
use seltzer::Graph;

const USAGE: &str = "\
Usage: search [DIR]

Searches the files under DIR (default: the current folder) as you type.
The query is literal text, and ignores case unless it has a capital.

The hits are grouped by folder and file. Up and Down select a line, and Enter on a hit prints its path:line.
Tab folds or unfolds the selected folder or file, and Shift-Tab folds the one around it.
Esc stops a search, or else leaves.

If standard input is not a terminal, each line replaces the query,
and the hits of the last one are printed as path:line:text.";

fn main() -> ExitCode {
    match run() {
        Ok(code) => code,
        // The reader has seen enough, as in `search | head`.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "search: {}", printable(&error.to_string()));
            ExitCode::from(2)
        }
    }
}

fn run() -> io::Result<ExitCode> {
    let root = match &env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [] => PathBuf::from("."),
        [flag] if flag == "-h" || flag == "--help" => {
            writeln!(io::stdout(), "{USAGE}")?;
            return Ok(ExitCode::SUCCESS);
        }
        [root] => PathBuf::from(root),
        _ => return Err(io::Error::other("too many arguments; the usage is: search [DIR]")),
    };
    check(&root).map_err(|error| io::Error::other(format!("cannot search {}: {error}", root.display())))?;

    let model = ViewModel::over_files(&Graph::new(), root);
    if !io::stdin().is_terminal() {
        piped::run(&model, io::stdin(), io::stdout().lock(), io::stderr())?;
    } else if let Some(hit) = terminal::run(&model)? {
        writeln!(io::stdout(), "{}", hit.place())?;
    } else {
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}

fn check(root: &Path) -> io::Result<()> {
    if fs::metadata(root)?.is_dir() {
        fs::read_dir(root)?;
    }
    Ok(())
}
