//! `Local`, and the compiler's message that points to it.

use std::{rc::Rc, thread};

use seltzer::{EventLoop, Local};

#[test]
fn the_thing_is_reached_and_dropped_only_on_its_loops_thread() {
    let (ui, other, thing) = (EventLoop::new(), EventLoop::new(), Rc::new(()));
    let local = Local::new(&ui, thing.clone());
    assert!(local.get().is_some() && other.block_on(async { local.get() }).is_some());
    thread::spawn(move || assert!(local.get().is_none())).join().unwrap();
    assert_eq!(Rc::strong_count(&thing), 2);
    ui.run_until_stalled();
    assert_eq!(Rc::strong_count(&thing), 1);
}

#[test]
fn the_thing_goes_with_its_loop() {
    let (ui, thing) = (EventLoop::new(), Rc::new(()));
    let local = Local::new(&ui, thing.clone());
    drop(ui);
    let next = EventLoop::new();
    let _same_place = Local::new(&next, Rc::new(()));
    assert_eq!((local.get(), Rc::strong_count(&thing)), (None, 1));
}

#[test]
fn only_clones_are_equal() {
    let ui = EventLoop::new();
    let local = Local::new(&ui, 1);
    assert_eq!(local, local.clone());
    assert_ne!(local, Local::new(&ui, 1));
}

#[test]
#[cfg(not(target_family = "wasm"))]
fn the_compiler_says_which_bound_a_type_lacks_and_gives_a_hint() {
    use std::{fs, process::Command};

    let folder = tempfile::tempdir().unwrap();
    for (definition, lacks, hint) in [
        ("struct Thing;", "Clone", "seltzer::Local"),
        ("#[derive(Clone)] struct Thing(std::rc::Rc<u8>);", "Send", "seltzer::Local"),
        ("#[derive(Clone)] struct Thing(std::cell::Cell<u8>);", "Sync", "within `Thing`"),
    ] {
        let use_it = "fn send<T: Value>(_: T) {} fn main() { |thing: Thing| send(thing); }";
        let program = [include_str!("../../../src/graph/value.rs"), definition, use_it].join("\n");
        fs::write(folder.path().join("main.rs"), program).unwrap();
        let said = Command::new("rustc").args(["--emit=metadata", "main.rs"]).current_dir(&folder).output().unwrap();
        let said = String::from_utf8(said.stderr).unwrap();
        assert!(said.contains(&format!("{lacks}` is not implemented")) && said.contains(hint), "{said}");
    }
}
