//! Reading real files.

use std::{
    cell::{Cell, RefCell},
    fs,
    path::Path,
};

use search::{
    hit::MAX_LINE,
    scan::{Batch, MAX_HITS, MAX_QUERY, Observer, scan},
};

use crate::tree;

/// Adds up the batches, and lets `canceled` answer each question by its number.
struct Sum<F> {
    total: RefCell<Batch>,
    reports: Cell<usize>,
    questions: Cell<usize>,
    canceled: F,
}

impl<F: Fn(usize) -> bool> Observer for Sum<F> {
    fn report(&self, batch: Batch) {
        let mut total = self.total.borrow_mut();
        total.hits.extend(batch.hits);
        total.files += batch.files;
        total.unreadable += batch.unreadable;
        total.binary += batch.binary;
        total.capped |= batch.capped;
        self.reports.set(self.reports.get() + 1);
    }

    fn is_canceled(&self) -> bool {
        (self.canceled)(self.questions.replace(self.questions.get() + 1))
    }
}

fn sum<F: Fn(usize) -> bool>(canceled: F) -> Sum<F> {
    Sum { total: RefCell::default(), reports: Cell::new(0), questions: Cell::new(0), canceled }
}

fn total(root: &Path, query: &str) -> Batch {
    let observer = sum(|_| false);
    scan(root, query, &observer).unwrap();
    observer.total.into_inner()
}

fn hits(files: &[(&str, &[u8])], query: &str) -> Vec<String> {
    let root = tree(files);
    let prefix = root.path().as_os_str().len() + 1;
    let lines = total(root.path(), query).hits.into_iter();
    lines.map(|hit| format!("{}:{}", hit.place()[prefix..].replace('\\', "/"), hit.text)).collect()
}

#[test]
fn hits_come_in_order_of_name_and_line() {
    let files: &[(&str, &[u8])] = &[("z", b"fig"), ("b/c", b"fig\nplum\nfig fig\n"), ("a", b"plum\nfig\n")];
    assert_eq!(hits(files, "fig"), ["a:2:fig", "b/c:1:fig", "b/c:3:fig fig", "z:1:fig"]);
}

#[test]
fn case_matters_only_with_a_capital() {
    let files = &[("a", "Été\nété\nÉTÉ\n".as_bytes())];
    assert_eq!(hits(files, "été").len(), 3);
    assert_eq!(hits(files, "Été"), ["a:1:Été"]);
}

#[test]
fn the_query_is_literal() {
    let files: &[(&str, &[u8])] = &[("a", b"a.*(b\naxxb\n\\d\n7\n")];
    assert_eq!(hits(files, ".*("), ["a:1:a.*(b"]);
    assert_eq!(hits(files, r"\d"), [r"a:3:\d"]);
}

#[test]
fn line_endings_marks_and_utf16_read_like_plain_text() {
    for ending in ["\n", "\r\n", "\r"] {
        let text = "\u{feff}café au lait\nthé\nun café".replace('\n', ending);
        let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [text.as_bytes(), &little, &big] {
            let found = hits(&[("mon été.txt", bytes)], "café");
            assert_eq!(found, ["mon été.txt:1:café au lait", "mon été.txt:3:un café"], "{ending:?}");
        }
    }
}

#[test]
fn a_crlf_is_one_line_ending_wherever_a_read_ends() {
    let text = "x\r\n".repeat(100_000) + "fig\r\n";
    assert_eq!(hits(&[("a", text.as_bytes())], "fig"), ["a:100001:fig"]);
}

#[test]
fn a_file_with_a_nul_is_counted_as_binary_however_late_that_comes() {
    let late = format!("fig\n{}\0fig\n", "plum\n".repeat(100_000));
    let root = tree(&[("early", b"fig\0"), ("late", late.as_bytes()), ("text", b"fig")]);
    let total = total(root.path(), "fig");
    assert_eq!((total.hits.len(), total.files, total.binary), (2, 1, 2));
}

#[test]
fn invalid_utf8_is_marked_and_the_match_keeps_its_place() {
    let root = tree(&[("a", b"caf\xe9 \x1b fig \xff")]);
    let hit = &total(root.path(), "fig").hits[0];
    assert_eq!(hit.text, "caf\u{fffd} ␛ fig \u{fffd}");
    assert_eq!(&hit.text[hit.matched.clone()], "fig");
}

#[test]
fn binary_hidden_and_ignored_files_are_skipped() {
    let files: &[(&str, &[u8])] =
        &[("binary", b"fig\0"), (".hidden", b"fig"), (".ignore", b"built"), ("built/a", b"fig"), ("kept", b"fig")];
    assert_eq!(hits(files, "fig"), ["kept:1:fig"]);
}

#[test]
fn a_long_line_is_cut_around_its_match_between_characters() {
    for (left, right) in [(0, 100_000), (100_000, 100_000), (100_000, 0)] {
        let line = format!("{}fig{}", "€".repeat(left), "€".repeat(right));
        let root = tree(&[("a", line.as_bytes())]);
        let hit = &total(root.path(), "fig").hits[0];
        assert_eq!(&hit.text[hit.matched.clone()], "fig");
        assert_eq!((hit.text.starts_with('…'), hit.text.ends_with('…')), (left > 0, right > 0));
        assert!(hit.text.len() < MAX_LINE + 10 && !hit.text.contains('\u{fffd}'), "{}", hit.text);
    }
}

#[test]
fn a_match_may_outgrow_the_part_of_the_line_that_is_kept() {
    let query = "é".repeat(MAX_QUERY);
    let root = tree(&[("a", format!("x{query}").as_bytes())]);
    let hit = &total(root.path(), &query).hits[0];
    assert_eq!(hit.text, format!("x{}…", &hit.text[hit.matched.clone()]));
}

#[test]
fn a_file_that_vanishes_is_counted_and_the_scan_goes_on() {
    let root = tree(&[("a", b"fig"), ("b", b"fig"), ("c", b"fig")]);
    // By the second question the folder has been listed, and no file has been opened.
    let observer = sum(|question| question == 1 && fs::remove_file(root.path().join("b")).is_err());
    scan(root.path(), "fig", &observer).unwrap();
    let total = observer.total.into_inner();
    assert_eq!((total.hits.len(), total.files, total.unreadable), (2, 2, 1));
}

#[test]
fn the_cap_is_reported_only_when_a_hit_was_left_out() {
    let root = tree(&[("a", "x\n".repeat(MAX_HITS).as_bytes())]);
    assert!(!total(root.path(), "x").capped);

    fs::write(root.path().join("b"), "x").unwrap();
    let observer = sum(|_| false);
    scan(root.path(), "x", &observer).unwrap();
    let total = observer.total.into_inner();
    assert_eq!((total.hits.len(), total.capped), (MAX_HITS, true));
    assert!(observer.reports.get() < MAX_HITS / 500, "hits come in batches");
}

#[test]
fn a_canceled_scan_stops_in_the_middle_of_a_file() {
    let large = "plum\n".repeat(1_000_000) + "fig";
    let root = tree(&[("a", large.as_bytes()), ("b", b"fig")]);
    let observer = sum(|question| question >= 5);
    scan(root.path(), "fig", &observer).unwrap();
    assert!(observer.questions.get() <= 8, "each read asks once, and there were {}", observer.questions.get());
    assert!(observer.total.borrow().hits.is_empty());
}
