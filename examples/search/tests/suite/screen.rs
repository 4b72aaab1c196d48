//! Keys in, cells of the screen out.

use std::{path::Path, sync::Arc};

use ratatui::{
    Terminal,
    backend::TestBackend,
    crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers},
};
use search::{
    hit::Hit,
    scan::{Batch, Observer, scan},
    screen,
    terminal::{Exit, handle},
    view_model::QUIET,
};

use crate::view_model::{Bench, FILES, PER_FILE, file};

fn shown(bench: &Bench, width: u16, height: u16) -> String {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    bench.model.resize(screen::list_area(terminal.get_frame().area()).height.into());
    terminal.draw(|frame| screen::draw(frame, &bench.view())).unwrap();
    terminal.backend().to_string()
}

fn press(bench: &Bench, key: KeyCode) -> Option<Exit> {
    handle(&bench.model, Event::Key(key.into()), 10)
}

#[test]
fn the_list_follows_the_selection_and_enter_chooses_it() {
    let bench = Bench::new();
    bench.type_in("fig");
    assert_eq!(press(&bench, KeyCode::Enter), None, "there is nothing to choose yet");
    bench.time.advance(QUIET + PER_FILE * FILES);
    for key in [KeyCode::PageDown, KeyCode::PageDown, KeyCode::Down, KeyCode::Down, KeyCode::Up] {
        press(&bench, key);
    }
    let screen = shown(&bench, 60, 10);
    assert!(screen.contains("50 hits · 50 files searched · done") && screen.contains(">     22 fig"), "{screen}");
    assert!(matches!(press(&bench, KeyCode::Enter), Some(Exit::Chose(hit)) if hit.place() == "file:22"));
}

#[test]
fn hits_are_drawn_under_their_folders_and_files_which_tab_and_enter_fold() {
    let bench = Bench::searching();
    bench.report(&[("src/a.rs", 3), ("src/a.rs", 12), ("src/b\x1b.rs", 7)]);
    let tree = || -> Vec<String> {
        let screen = shown(&bench, 30, 10);
        let lines = screen.lines().skip(4).map(|line| line.trim_matches('"').trim_end().to_owned());
        lines.filter(|line| !line.is_empty()).collect()
    };
    let unfolded =
        ["  ▾ src/ (3)", "    ▾ a.rs (2)", ">        3 fig", "        12 fig", "    ▾ b␛.rs (1)", "         7 fig"];
    assert_eq!(tree(), unfolded);
    press(&bench, KeyCode::Tab);
    assert_eq!(tree(), ["  ▾ src/ (3)", ">   ▸ a.rs (2)", "    ▾ b␛.rs (1)", "         7 fig"]);
    press(&bench, KeyCode::BackTab);
    assert_eq!(tree(), ["> ▸ src/ (3)"]);
    assert_eq!(press(&bench, KeyCode::Enter), None);
    assert_eq!(tree().len(), 4);
}

#[test]
fn esc_stops_the_search_and_then_leaves() {
    let bench = Bench::new();
    bench.type_in("fig");
    bench.time.advance(QUIET + PER_FILE);
    assert!(shown(&bench, 60, 10).contains("1 hit · 1 file searched · searching"));
    assert_eq!(press(&bench, KeyCode::Esc), None);
    assert!(shown(&bench, 60, 10).contains("canceled"));
    assert_eq!(press(&bench, KeyCode::Esc), Some(Exit::GaveUp));
}

#[test]
fn the_box_is_edited_at_the_cursor_and_takes_one_line_of_a_paste() {
    use KeyCode::{Backspace, Char, Delete, End, Home, Left, Right};
    let bench = Bench::new();
    handle(&bench.model, Event::Paste("été\rand more".into()), 10);
    for key in [Left, Backspace, Char('p'), Home, Left, Right, Char('-'), End, Right, Delete, Char('e'), Home, Delete] {
        press(&bench, key);
    }
    assert_eq!(bench.view().input.text(), "-pée");
}

#[test]
fn the_cap_and_skipped_files_are_on_the_status_line() {
    let bench = Bench::new();
    bench.type_in("fig");
    bench.time.advance(QUIET);
    bench.progress().report(Batch { unreadable: 2, binary: 1, capped: true, ..Batch::default() });
    let screen = shown(&bench, 100, 10);
    assert!(screen.contains("2 unreadable · 1 binary file skipped · cap reached"), "{screen}");
}

#[test]
fn a_match_far_along_a_line_is_in_sight_and_any_size_of_screen_will_do() {
    let bench = Bench::new();
    bench.type_in(&"語".repeat(100));
    bench.time.advance(QUIET);
    let line = format!("\t{}\x1b[2Jfig{}", "語".repeat(100), "x".repeat(300));
    let at = line.find("fig").unwrap();
    let hit = Hit::new(&file(&("folder/".repeat(30) + "name.rs")), 7, line.as_bytes(), at..at + 3);
    bench.progress().report(Batch { hits: vec![Arc::new(hit)], ..Batch::default() });

    for (width, height) in [(1, 0), (1, 1), (2, 5), (5, 2), (9, 9)] {
        shown(&bench, width, height);
    }
    let screen = shown(&bench, 60, 6);
    assert!(screen.contains("▾ name.rs (1)") && screen.contains(" 7 …") && screen.contains("␛[2Jfigx"), "{screen}");
}

#[test]
fn a_letter_is_typed_with_shift_but_not_with_alt_or_ctrl() {
    let bench = Bench::new();
    let (alt, control, shift) = (KeyModifiers::ALT, KeyModifiers::CONTROL, KeyModifiers::SHIFT);
    for (letter, held) in [('F', shift), ('b', alt), ('B', alt | shift), ('x', control), ('X', control | shift)] {
        handle(&bench.model, Event::Key(KeyEvent::new(KeyCode::Char(letter), held)), 10);
    }
    assert_eq!(bench.view().input.text(), "F");
}

#[test]
fn a_row_leaves_out_the_folder_that_is_searched_and_the_choice_has_it() {
    let root = crate::tree(&[("a long name of a folder/src/a.rs", b"a fig tree")]);
    let folder = root.path().join("a long name of a folder");
    for (searched, row) in [(folder.clone(), "─ src/a.rs ┐"), (folder.join("src/a.rs"), "─ a.rs ┐")] {
        let bench = Bench::new();
        bench.type_in("fig");
        bench.time.advance(QUIET);
        scan(&searched, "fig", &bench.progress()).unwrap();
        let screen = shown(&bench, 60, 6).replace('\\', "/");
        assert!(screen.contains(row) && !screen.contains("long name"), "{screen}");
        let Some(Exit::Chose(hit)) = press(&bench, KeyCode::Enter) else { panic!("nothing was chosen") };
        assert_eq!(Path::new(&hit.file.path), folder.join("src/a.rs"));
    }
}
