//! The real program, with its input from a pipe.

use std::{
    io::Write,
    path::Path,
    process::{Child, Command, Stdio},
};

use search::scan::{MAX_HITS, MAX_QUERY};

use crate::tree;

fn start(folder: &Path, arguments: &[&str]) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_search"));
    command.args(arguments).current_dir(folder);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// The exit code, standard output and standard error.
fn finish(mut child: Child, input: &[u8]) -> (i32, String, String) {
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[test]
fn only_the_hits_of_the_last_line_are_printed() {
    let root = tree(&[("a b.txt", b"fir\n\tfig\n")]);
    for input in ["f\nfi\nfig\n", "fir\r\nfig\r\n", "fir\rfig\r", "\u{feff}fig", "fig\n\nfig\nfig"] {
        assert_eq!(finish(start(root.path(), &[]), input.as_bytes()), (0, "a b.txt:2:\tfig\n".into(), "".into()));
    }
    assert_eq!(finish(start(root.path(), &[]), b"fig\nplum\n"), (0, "".into(), "".into()));
}

#[test]
fn an_empty_last_line_is_not_passed_off_as_no_hits() {
    let root = tree(&[("a", b"fig")]);
    for input in ["", "fig\n\n"] {
        let warning = "search: nothing to search for: the last line of input is empty\n";
        assert_eq!(finish(start(root.path(), &[]), input.as_bytes()), (0, "".into(), warning.into()));
    }
}

#[test]
fn a_file_that_is_skipped_as_binary_is_not_passed_off_as_no_hits() {
    let root = tree(&[("a", b"fig\0")]);
    let warning = "search: files skipped as binary, because they have a NUL byte: 1\n";
    assert_eq!(finish(start(root.path(), &[]), b"fig"), (0, "".into(), warning.into()));
}

#[test]
fn a_missing_folder_gets_one_line() {
    let root = tree(&[]);
    let (code, output, errors) = finish(start(root.path(), &["no\nwhere"]), b"");
    assert_eq!((code, output.as_str(), errors.lines().count()), (2, "", 1));
    assert!(errors.starts_with("search: cannot search no␊where: "), "{errors}");
}

#[test]
fn a_query_that_is_too_long_is_refused() {
    let root = tree(&[]);
    let (code, _, errors) = finish(start(root.path(), &[]), "x".repeat(MAX_QUERY + 1).as_bytes());
    assert_eq!((code, errors.as_str()), (2, "search: the query is longer than 1000 characters\n"));
}

#[test]
#[ignore = "takes over a minute without optimization, so .ci/long runs it in a release build"]
fn reaching_the_cap_is_said_apart_from_the_hits() {
    let root = tree(&[("a", "x\n".repeat(MAX_HITS + 1).as_bytes())]);
    let (code, output, errors) = finish(start(root.path(), &[]), b"x");
    assert_eq!((code, output.lines().count()), (0, MAX_HITS));
    assert_eq!(errors, "search: stopped at the cap of 1000000 hits; there are more\n");
}

#[test]
fn a_reader_that_has_gone_is_no_error() {
    let root = tree(&[("a", b"fig")]);
    let mut child = start(root.path(), &[]);
    drop(child.stdout.take());
    assert_eq!(finish(child, b"fig"), (0, "".into(), "".into()));
}

#[cfg(unix)]
#[test]
fn controls_in_names_and_lines_are_shown_and_not_obeyed() {
    let root = tree(&[("\x1b[31m\n\u{202e}a", "fig \x1b]0;title\x07 \u{9b}2J \x0b\x08 \u{2066}\n".as_bytes())]);
    let (_, output, _) = finish(start(root.path(), &[]), b"fig");
    assert_eq!(output, "␛[31m␊\u{fffd}a:1:fig ␛]0;title␇ \u{fffd}2J ␋␈ \u{fffd}\n");
}

#[cfg(target_os = "linux")]
#[test]
fn an_unreadable_folder_is_counted_and_the_rest_is_searched() {
    // Permissions do not stop the superuser, but a path of more than 4,096 bytes stops everyone.
    let deep = format!("{}/", "d".repeat(200)).repeat(15);
    let root = tree(&[(&format!("a/{deep}x"), b""), (&format!("b/{deep}x"), b"fig"), ("c", b"fig")]);
    std::fs::rename(root.path().join("b"), root.path().join(format!("a/{deep}b"))).unwrap();
    let result = finish(start(root.path(), &[]), b"fig");
    assert_eq!(result, (0, "c:1:fig\n".into(), "search: unreadable files or folders skipped: 1\n".into()));
}
