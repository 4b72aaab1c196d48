//! The command line and the window.

use std::{env, error::Error, path::PathBuf, process::ExitCode, sync::Arc};

use eframe::egui::ViewportBuilder;
use notes::{model::Notes, store::Store, ui::App};
use seltzer::Graph;

const USAGE: &str = "Usage: notes [FILE]\n\nEdits the notes in FILE (default: notes.db), which is created if need be.";

fn main() -> ExitCode {
    let path = match &env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [] => PathBuf::from("notes.db"),
        [path] if !path.as_encoded_bytes().starts_with(b"-") => PathBuf::from(path),
        [flag] if flag == "-h" || flag == "--help" => {
            println!("{USAGE}");
            return ExitCode::SUCCESS;
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    match run(path) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("notes: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(path: PathBuf) -> Result<(), Box<dyn Error>> {
    let refused = |error| format!("cannot open {path:?}: {error}");
    let store = Arc::new(Store::open(&path).map_err(refused)?);
    let graph = Graph::new();
    let notes = Notes::new(&graph, store.clone()).map_err(refused)?;

    let title = format!("Notes: {}", path.file_name().unwrap_or_default().display());
    let viewport = ViewportBuilder::default().with_inner_size([1000.0, 600.0]).with_min_inner_size([760.0, 360.0]);
    let options = eframe::NativeOptions { viewport, ..Default::default() };
    eframe::run_native(&title, options, Box::new(|cc| Ok(Box::new(App::new(&cc.egui_ctx, graph, notes)))))
        .map_err(|error| format!("cannot show a window: {error}"))?;
    Ok(store.checkpoint()?)
}
