//! Undo and redo, before and after the server has taken a change.

use tracker_api::Field::{Description, Title};

use crate::bench::{Bench, description};

#[test]
fn typing_is_one_step_which_goes_back_to_its_own_issue() {
    let bench = Bench::new(&["a", "b"]);
    for text in ["a1", "a12", "a123"] {
        bench.enter(Title, text);
        bench.wait(600);
    }
    bench.select(2);
    bench.settle();
    assert_eq!(bench.tracker.editor.history.next_undo().sample().unwrap(), "the title of #1");
    bench.tracker.editor.history.undo();
    assert_eq!((&*bench.shown(Title), bench.selected().row.id), ("a", Some(1)));
    bench.settle();
    assert_eq!(bench.server().titles(), ["a", "b"]);
    bench.tracker.editor.history.redo();
    bench.settle();
    assert_eq!(bench.server().titles(), ["a123", "b"]);
}

#[test]
fn undoing_keeps_what_someone_else_has_written_since() {
    let bench = Bench::new(&["a b c"]);
    bench.enter(Description, "about a b c mine");
    bench.settle();
    bench.server().patch(1, description("Theirs about a b c mine"));
    bench.settle();
    bench.tracker.editor.history.undo();
    bench.settle();
    assert_eq!(bench.server().issue(1).description, "Theirs about a b c");
}

#[test]
fn a_deletion_and_a_creation_are_undone_and_redone() {
    for waits in [false, true] {
        let (bench, wait) = (Bench::new(&["a"]), if waits { 30_000 } else { 0 });
        let history = &bench.tracker.editor.history;
        let steps: [(&dyn Fn(), &[&str]); 6] = [
            (&|| bench.tracker.delete(), &[]),
            (&|| drop(bench.tracker.create()), &[""]),
            (&|| history.undo(), &[]),
            (&|| history.undo(), &["a"]),
            (&|| history.redo(), &[]),
            (&|| history.undo(), &["a"]),
        ];
        for (step, titles) in steps {
            step();
            assert_eq!(bench.titles(), titles);
            bench.wait(wait);
        }
        bench.settle();
        assert_eq!(
            (bench.server().titles(), bench.shown(Description), bench.unsaved()),
            (vec!["a".into()], "about a".into(), 0)
        );
    }
}
