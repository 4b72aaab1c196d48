//! Edits that meet someone else's: they merge, or the user's text stays and they choose.

use tracker_api::Field::{Description, Title};
use tracker_client::model::Choice;

use crate::{
    bench::{Bench, description, title},
    fake_server::Data,
};

#[test]
fn edits_to_different_parts_of_a_description_merge_whenever_the_other_comes() {
    for delay in [0, 100, 420, 460, 1000] {
        let bench = Bench::new(&["a b c"]);
        bench.enter(Description, "about a b c!");
        bench.wait(delay);
        let theirs = bench.server().issue(1).description.replace("about", "About");
        bench.server().patch(1, description(&theirs));
        for _ in 0..20 {
            bench.enter(Description, &format!("{}!", bench.shown(Description)));
            bench.wait(70);
        }
        bench.settle();
        let expected = format!("About a b c{}", "!".repeat(21));
        assert_eq!((bench.shown(Description), bench.server().issue(1).description), (expected.clone(), expected));
    }
}

#[test]
fn text_that_is_being_composed_is_not_disturbed_and_then_merges() {
    let bench = Bench::new(&["a b"]);
    bench.tracker.editor.field(Description).send("about a b にほ".into());
    bench.server().patch(1, description("About a b"));
    bench.settle();
    assert_eq!((&*bench.shown(Description), bench.writes()), ("about a b にほ", 0));
    bench.enter(Description, "about a b 日本");
    bench.settle();
    assert_eq!(bench.server().issue(1).description, "About a b 日本");
}

#[test]
fn a_conflict_keeps_my_text_until_i_choose_and_the_choice_can_be_undone() {
    let (mine, theirs) = ("about a, mine too", "about a; theirs");
    let outcomes = [
        (Choice::KeepMine, mine, theirs),
        (Choice::UseTheirs, theirs, mine),
        (Choice::KeepBoth, "about a; theirs\n, mine too", theirs),
    ];
    for (choice, kept, undone) in outcomes {
        let bench = Bench::new(&["a"]);
        bench.enter(Description, "about a, mine");
        bench.server().patch(1, description(theirs));
        bench.settle();
        bench.enter(Description, mine);
        let bench = bench.reload();
        bench.settle();
        let notice = bench.notice();
        assert_eq!((&*bench.shown(Description), &*notice.mine, notice.theirs.as_deref()), (mine, mine, Some(theirs)));

        bench.choose(choice);
        assert_eq!((&*bench.shown(Description), &*bench.server().issue(1).description), (kept, kept));
        bench.tracker.editor.history.undo();
        bench.settle();
        assert_eq!(bench.server().issue(1).description, undone);
    }
}

#[test]
fn an_issue_that_someone_deletes_stays_open_with_my_text() {
    for (choice, titles) in [(Choice::Restore, &["mine"][..]), (Choice::Discard, &[])] {
        let bench = Bench::new(&["a"]);
        bench.enter(Description, "my words");
        bench.server().delete(1);
        bench.settle();
        bench.enter(Title, "mine");
        let bench = bench.reload();
        bench.settle();
        assert!(bench.selected().row.is_deleted && bench.titles().is_empty());
        assert_eq!((&*bench.shown(Description), &*bench.notice().mine), ("my words", "mine\n\nmy words"));
        bench.choose(choice);
        assert_eq!(bench.server().titles(), titles);
        assert_eq!(bench.server().issue(1).description == "my words", choice == Choice::Restore);
    }
}

#[test]
fn a_deletion_does_not_take_an_edit_that_i_have_not_seen() {
    for (choice, titles) in [(Choice::KeepIssue, &["theirs"][..]), (Choice::DeleteAnyway, &[])] {
        let bench = Bench::new(&["a"]);
        bench.tracker.delete();
        bench.server().patch(1, title("theirs"));
        bench.settle();
        bench.choose(choice);
        assert_eq!(bench.server().titles(), titles);
        assert_eq!(bench.titles(), titles);
    }
}

#[test]
fn after_a_backup_is_restored_edits_go_to_their_own_issue_or_are_kept() {
    let bench = Bench::new(&["old"]);
    let backup = bench.server().data.clone();
    bench.server().create(title("lost"));
    bench.settle();
    bench.server().set_away(true);
    bench.enter(Title, "old, edited");
    bench.select(2);
    bench.enter(Title, "lost, edited");

    bench.server().restore(backup);
    bench.server().create(title("another with that id"));
    bench.settle();
    assert!(bench.tracker.was_replaced.cell().sample());
    assert_eq!(
        (bench.titles(), bench.notice().mine),
        (vec!["another with that id".into(), "old, edited".into()], "lost, edited".into())
    );
    bench.choose(Choice::SaveAsNew);
    assert_eq!(bench.server().titles(), ["old, edited", "another with that id", "lost, edited"]);

    bench.server().restore(Data::default());
    bench.settle();
    assert!(bench.titles().is_empty());
}
