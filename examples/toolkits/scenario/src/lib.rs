//! The test that every view of the contact list must pass. A toolkit only supplies a [`Window`], which turns these steps
//! into its own key and pointer events, and reads its own widgets.

use std::time::{Duration, Instant};

use contacts::{Contact, PAGE};

/// How long a window may take to show what is expected of it.
pub const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub enum Key {
    Char(char),
    Home,
    Backspace,
    Enter,
}

/// A view that is running.
pub trait Window {
    /// The text of every text box, in order: the search box, the name in each row, and the form's address.
    fn entries(&mut self) -> Vec<String>;

    /// The text of every label and button.
    fn labels(&mut self) -> Vec<String>;

    /// Clicks near the right end of one of the `entries`.
    fn click_entry(&mut self, index: usize);

    fn click(&mut self, label: &str);

    /// Presses keys with no frame and no job between them, as far as the toolkit allows that.
    fn press(&mut self, keys: &[Key]);

    /// Turns the wheel downwards over the list.
    fn scroll_down(&mut self);

    /// Waits until the toolkit has something to do, and does it. It panics after [`PATIENCE`].
    fn wait(&mut self);

    /// The contacts that differ on the server.
    fn saved(&mut self) -> Vec<Contact>;

    /// Closes the view, and waits until its graph has no nodes.
    fn close(&mut self);
}

/// Runs the scenario on a window that has drawn only its first frame.
pub fn run(window: &mut impl Window) {
    assert_eq!(names(window)[..2], ["Amber Auk 00", "Amber Auk 01"], "the first frame is filled");
    assert!(shows(window, "1 to 10 of 100000"));
    wait_for(window, "This address works.");

    filter(window);
    type_in_a_row_that_moves(window);
    scroll(window);
    switch_record_and_type_at_once(window);
    undo_everything(window);
    sort(window);
    close_in_the_middle_of_typing(window);
}

fn filter(window: &mut impl Window) {
    window.click_entry(0);
    type_text(window, "heron");
    wait_for(window, "1 to 10 of 2500");
    assert_eq!(window.entries()[..2], ["heron", "Amber Heron 00"]);
}

/// The row keeps the focus and the caret, whether it moves within the page or takes the page along.
fn type_in_a_row_that_moves(window: &mut impl Window) {
    window.click_entry(4);
    window.press(&[Key::Home]);
    type_text(window, "A ");
    until(window, "the row has moved up", |window| names(window)[..2] == ["A Amber Heron 03", "Amber Heron 00"]);

    window.click_entry(2);
    window.press(&[Key::Home]);
    type_text(window, "Old ");
    until(window, "the page has followed", |window| names(window)[1..3] == ["Old Amber Heron 00", "Olive Heron 00"]);

    window.press(&[Key::Home]);
    type_text(window, "Zoo ");
    until(window, "the row has moved down", |window| names(window)[PAGE - 1] == "Zoo Old Amber Heron 00");
    wait_for(window, "All saved");
    let saved = Vec::from_iter(window.saved().into_iter().map(|contact| contact.name));
    assert_eq!(saved, ["Zoo Old Amber Heron 00", "A Amber Heron 03"]);
}

fn scroll(window: &mut impl Window) {
    window.click_entry(0);
    type_text(window, ".j");
    wait_for(window, "1 to 10 of 100");
    window.scroll_down();
    until(window, "the list has scrolled", |window| !shows(window, "1 to 10 of 100"));
    let first = &names(window)[0];
    let top: usize = first.strip_prefix("Jade Heron ").unwrap().parse().unwrap();
    assert!(top > 0 && shows(window, &format!("{} to {} of 100", top + 1, top + PAGE)));
}

/// The key before Enter belongs to the old record. The key after it may be dropped, if the toolkit has not shown the new
/// record yet, but the old record's text must not reach the new one.
fn switch_record_and_type_at_once(window: &mut impl Window) {
    let address = |name: &str| format!("heron.jade{}@example.com", &name[name.len() - 2..]);
    let names = names(window);
    let (old, new) = (address(&names[2]), address(&names[3]));
    window.click(&old);
    until(window, "the form has the record", |window| form(window) == old);

    window.click_entry(PAGE + 1);
    window.press(&[Key::Char('+'), Key::Enter, Key::Char('#')]);
    until(window, "the form has the next record", |window| form(window).replace('#', "") == new);
    type_text(window, "!");
    until(window, "typing goes on there", |window| form(window).contains('!'));
    wait_for(window, "This address does not exist.");
    wait_for(window, "All saved");

    let saved = Vec::from_iter(window.saved().into_iter().filter(|contact| contact.name.starts_with("Jade")));
    assert_eq!(Vec::from_iter(saved.iter().map(|contact| contact.email.clone())), [old + "+", form(window)]);
    assert_eq!(saved[1].email.replace(['#', '!'], ""), new);
}

/// How many steps there are depends on the pauses between the keys, so this clicks once for each key.
fn undo_everything(window: &mut impl Window) {
    (0..13).for_each(|_| window.click("Undo"));
    until(window, "the form is back at its first record", |window| form(window) == Contact::sample(0).email);
    wait_for(window, "All saved");
    assert_eq!(window.saved(), []);
}

/// Names begin with a color and addresses with a bird, so the two orders differ when the search finds several of each.
fn sort(window: &mut impl Window) {
    window.click_entry(0);
    (0.."heron.j".len()).for_each(|_| window.press(&[Key::Backspace]));
    type_text(window, "99");
    wait_for(window, "1 to 10 of 1000");
    assert_eq!(names(window)[..2], ["Amber Auk 99", "Amber Crane 99"]);

    window.click("Sort by address");
    until(window, "the list is sorted", |window| names(window)[..2] == ["Amber Auk 99", "Azure Auk 99"]);
}

fn close_in_the_middle_of_typing(window: &mut impl Window) {
    window.click_entry(1);
    type_text(window, "!");
    window.close();
    assert_eq!(Vec::from_iter(window.saved().into_iter().map(|contact| contact.name)), ["Amber Auk 99!"]);
}

fn type_text(window: &mut impl Window, text: &str) {
    text.chars().for_each(|key| window.press(&[Key::Char(key)]));
}

fn names(window: &mut impl Window) -> Vec<String> {
    let entries = window.entries();
    entries[1..entries.len() - 1].to_vec()
}

fn form(window: &mut impl Window) -> String {
    window.entries().pop().unwrap()
}

fn shows(window: &mut impl Window, label: &str) -> bool {
    window.labels().iter().any(|shown| shown == label)
}

#[track_caller]
fn wait_for(window: &mut impl Window, label: &str) {
    until(window, label, |window| shows(window, label));
}

#[track_caller]
fn until<W: Window>(window: &mut W, expected: &str, is_so: impl Fn(&mut W) -> bool) {
    let start = Instant::now();
    while !is_so(window) {
        let shown = (window.entries(), window.labels());
        println!("waiting until {expected:?}, with {shown:?}");
        assert!(start.elapsed() < PATIENCE, "still waiting until {expected:?}");
        window.wait();
    }
}

/// For a [`Window::close`] whose graph runs on another thread, which may still be letting go of its last nodes.
pub fn wait_until_freed(graph: &seltzer::Graph) {
    let start = Instant::now();
    while graph.node_count() > 0 {
        assert!(start.elapsed() < PATIENCE, "nodes are left:\n{}", graph.to_dot());
        std::thread::yield_now();
    }
}
