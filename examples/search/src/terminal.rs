//! The interactive front end: turns keys into commands, and draws when the view has changed.

use std::{
    io::{self, BufWriter, IsTerminal, Write},
    iter, mem, panic, process,
    sync::{Arc, mpsc},
    thread,
};

use ratatui::{
    Terminal,
    backend::CrosstermBackend,
    crossterm::{
        cursor,
        event::{self, DisableBracketedPaste, EnableBracketedPaste, Event, KeyCode, KeyEvent, KeyModifiers},
        execute,
        terminal::{EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode},
    },
};

use crate::{hit::Hit, input::Edit, list::Command, screen, view_model::ViewModel};

/// How the user left.
#[derive(Debug, PartialEq, Eq)]
pub enum Exit {
    /// With Enter, on this hit.
    Chose(Arc<Hit>),
    /// With Esc or Ctrl-C.
    GaveUp,
}

/// Takes over the terminal until the user leaves, and returns the hit that they chose.
///
/// # Errors
///
/// If the terminal cannot be read or written.
pub fn run(model: &ViewModel) -> io::Result<Option<Arc<Hit>>> {
    let report_panic = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let _ = restore();
        report_panic(panic);
        // A panic on another thread would leave this one drawing over the message.
        process::exit(101);
    }));
    let (wake, wakes) = mpsc::channel();
    #[cfg(unix)]
    forward_signals(wake.clone())?;
    enable_raw_mode()?;
    let exit = interact(model, wake, &wakes);
    restore()?;
    Ok(match exit? {
        Exit::Chose(hit) => Some(hit),
        Exit::GaveUp => None,
    })
}

/// Where to draw the screen. It is standard error if standard output is captured, as in `$(search)`.
fn display() -> Box<dyn Write> {
    if io::stdout().is_terminal() { Box::new(io::stdout()) } else { Box::new(io::stderr()) }
}

fn restore() -> io::Result<()> {
    disable_raw_mode()?;
    execute!(display(), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show)
}

enum Wake {
    Input(io::Result<Event>),
    ViewChanged,
    /// A signal that ends the program.
    #[cfg(unix)]
    Signal(i32),
}

/// The thread that draws must be the one to restore the terminal, or it could draw again afterwards.
#[cfg(unix)]
fn forward_signals(wake: mpsc::Sender<Wake>) -> io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    thread::spawn(move || {
        for (earlier, signal) in signals.forever().enumerate() {
            // A second signal ends the program at once, in case it is stuck in a write to its terminal.
            if earlier > 0 || wake.send(Wake::Signal(signal)).is_err() {
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        }
    });
    Ok(())
}

fn interact(model: &ViewModel, wake: mpsc::Sender<Wake>, wakes: &mpsc::Receiver<Wake>) -> io::Result<Exit> {
    execute!(display(), EnterAlternateScreen, EnableBracketedPaste)?;
    let mut terminal = Terminal::new(CrosstermBackend::new(BufWriter::new(display())))?;

    let keys = wake.clone();
    thread::spawn(move || while keys.send(Wake::Input(event::read())).is_ok() {});
    let _redraw = model.view().listen(move |_| drop(wake.send(Wake::ViewChanged)));
    let view = model.view().watch();

    let mut page = 0;
    loop {
        // Handle all waiting events before drawing one frame, so that a slow terminal cannot build up a backlog.
        for wake in iter::once(wakes.recv().map_err(io::Error::other)?).chain(wakes.try_iter()) {
            match wake {
                Wake::Input(event) => {
                    if let Some(exit) = handle(model, event?, page) {
                        return Ok(exit);
                    }
                }
                Wake::ViewChanged => {}
                #[cfg(unix)]
                Wake::Signal(signal) => {
                    let _ = restore();
                    signal_hook::low_level::emulate_default_handler(signal)?;
                }
            }
        }
        terminal.draw(|frame| {
            let height = screen::list_area(frame.area()).height;
            if mem::replace(&mut page, height as isize) != page {
                model.resize(height.into());
            }
            screen::draw(frame, &view.load());
        })?;
    }
}

/// Passes one event on to the view model. `page` is how many lines fit on the screen.
pub fn handle(model: &ViewModel, event: Event, page: isize) -> Option<Exit> {
    match event {
        Event::Key(key) if !key.is_release() => return press(model, key, page),
        Event::Paste(text) => {
            let first_line = text.split(['\r', '\n']).next().unwrap_or_default();
            model.edit(Edit::Insert(first_line.to_owned()));
        }
        _ => {}
    }
    None
}

fn press(model: &ViewModel, key: KeyEvent, page: isize) -> Option<Exit> {
    let held = key.modifiers - KeyModifiers::SHIFT;
    let control = key.modifiers == KeyModifiers::CONTROL;
    // Windows reports AltGr as Ctrl and Alt together.
    let types = held.is_empty() || cfg!(windows) && held == KeyModifiers::CONTROL | KeyModifiers::ALT;
    match (key.code, control) {
        (KeyCode::Enter, _) => match model.view().with(|view| view.selected_hit().cloned()) {
            Some(hit) => return Some(Exit::Chose(hit)),
            None => model.navigate(Command::Toggle),
        },
        (KeyCode::Tab, _) => model.navigate(Command::Toggle),
        (KeyCode::BackTab, _) => model.navigate(Command::FoldParent),
        (KeyCode::Esc, _) if model.view().with(|view| view.busy) => model.cancel(),
        (KeyCode::Esc, _) | (KeyCode::Char('c'), true) => return Some(Exit::GaveUp),
        (KeyCode::Up, _) => model.navigate(Command::Move(-1)),
        (KeyCode::Down, _) => model.navigate(Command::Move(1)),
        (KeyCode::PageUp, _) => model.navigate(Command::Move(-page)),
        (KeyCode::PageDown, _) => model.navigate(Command::Move(page)),
        (KeyCode::Left, _) => model.edit(Edit::Left),
        (KeyCode::Right, _) => model.edit(Edit::Right),
        (KeyCode::Home, _) | (KeyCode::Char('a'), true) => model.edit(Edit::Home),
        (KeyCode::End, _) | (KeyCode::Char('e'), true) => model.edit(Edit::End),
        (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => model.edit(Edit::Backspace),
        (KeyCode::Delete, _) => model.edit(Edit::Delete),
        (KeyCode::Char('w'), true) => model.edit(Edit::DeleteWord),
        (KeyCode::Char('u'), true) => model.edit(Edit::Replace(String::new())),
        (KeyCode::Char(c), _) if types => model.edit(Edit::Insert(c.into())),
        _ => {}
    }
    None
}
