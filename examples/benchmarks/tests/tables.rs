//! The live lists of seltzer and those written by hand, at a small size, for their answers alone.

use benchmarks::tables::{ENTRIES, Effort, typing};

#[test]
fn seltzer_and_the_lists_written_by_hand_give_the_right_answers() {
    let is_ours = |library: &str| library.starts_with("seltzer") || ["by-hand", "afresh"].contains(&library);
    for (library, measure) in ENTRIES.into_iter().filter(|entry| is_ours(entry.0)) {
        for (work, figure) in measure(1000, Effort::AnswersOnly) {
            assert_eq!(figure.err(), None, "{library} on {work:?}");
        }
    }
}

#[test]
fn each_key_in_a_search_box_gives_the_hits_of_a_loop_over_a_vector() {
    assert!(typing::report(1000, 2).contains("| \"\" | 1000 |"));
}
