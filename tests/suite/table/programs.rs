//! Tables as an application uses them.

use std::{cell::RefCell, cmp::Reverse, io, ops::Range, rc::Rc, sync::Arc, thread};

use seltzer::{Cache, Cell, EventLoop, Scope, Stream, Table, table::Edit};

use crate::{
    support::{graph, ms, virtual_time, with},
    table::mirror::keys,
};

#[derive(Clone, PartialEq)]
struct Mail {
    folder: u32,
    sender: u32,
    subject: Arc<str>,
    date: u64,
    unread: bool,
}

/// A list of any length, of which a screenful is built, with each sender's picture fetched while it shows.
#[expect(dead_code, unused_variables, reason = "only its types are checked, with none of its closures annotated")]
fn inbox(
    ui: &EventLoop,
    mails: &Table<u64, Mail>,
    query: &Cell<String>,
    scroll: &Cell<Range<usize>>,
    selected: &Cell<Option<u64>>,
    pictures: Cache<u32, Arc<[u8]>, io::Error>,
) {
    let hits = mails
        .sort_by_key(|_, mail| Reverse(mail.date))
        .filter_with(query, |query, _, mail| mail.subject.contains(query.as_str()));
    let (total, scroll_to, preview) = (hits.count(), hits.position(selected), mails.follow(selected));
    let unread: Table<u32, usize> = mails.filter(|_, mail| mail.unread).group_by(|_, mail| mail.folder).count();

    // Moving the selection touches two rows, in one instant.
    let selection = selected.to_table(|id| id.iter().map(|id| (*id, ())).collect());
    let rows =
        hits.window(scroll).join(&selection, |id, _| Some(*id), |_, mail, chosen| (mail.clone(), chosen.is_some()));
    let views = rows.per_row(move |_, row| (row.clone(), pictures.follow(&row.map(|(mail, _)| Some(mail.sender)))));

    let mut widgets = Vec::new();
    let _list = views.listen_latest_on(ui, move |diffs| diffs.iter().for_each(|diff| diff.apply(&mut widgets)));
}

/// Rows that remove themselves: a loop, which a scope frees.
fn toasts(screen: &Scope, shown: &Stream<(u32, String)>) -> Table<u32, String> {
    screen.build(|| {
        let (edits_loop, edits) = shown.graph().forward_stream::<Edit<u32, String>>();
        let toasts = edits.to_table([]);
        let expired = toasts.per_row(|_, text| text.values().debounce(ms(3000))).merge_rows();
        let removals = expired.map(|rows| rows.iter().fold(Edit::new(), |edit, (id, _)| edit.remove(*id)));
        let additions = shown.map(|(id, text)| Edit::new().insert(*id, text.clone()));
        edits_loop.close(&removals.merge(&additions, |a, b| a.clone().then(b.clone())));
        toasts
    })
}

#[test]
fn a_toast_goes_three_seconds_after_it_was_last_shown() {
    let (main, graph) = virtual_time();
    let ((show, shown), screen) = (graph.stream_sink(), graph.scope());
    let toasts = toasts(&screen, &shown);
    let nodes = graph.node_count();

    show.send((1, "Saved".into()));
    show.send((2, "Sent".into()));
    main.advance(ms(2000));
    show.send((1, "Saved again".into()));
    main.advance(ms(999));
    assert_eq!(keys(&toasts), [1, 2]);
    main.advance(ms(1));
    assert_eq!(toasts.sample(), [(1, "Saved again".to_string())]);
    main.advance(ms(2000));
    assert_eq!((keys(&toasts), graph.node_count()), (vec![], nodes));

    show.send((3, "Closing".into()));
    screen.close();
    main.advance(ms(5000));
    assert_eq!(keys(&toasts), [3]);
}

#[test]
fn a_list_with_a_query_a_selection_and_a_scrollbar_is_shown_whole() {
    let (ui, graph) = virtual_time();
    let (edit, mails) = graph.table_sink((0..1000_u32).map(|id| (id, format!("mail {id}"))));
    let (set_query, query) = graph.cell_sink(String::new());
    let ((scroll, positions), (select, selected)) = (graph.cell_sink(0..3), graph.cell_sink(None));

    let hits = mails
        .sort_by_key(|id, _| Reverse(*id))
        .filter_with(&query, |query, _, subject| subject.contains(query.as_str()));
    let (total, scroll_to, preview) = (hits.count(), hits.position(&selected), mails.follow(&selected));
    let selection = selected.to_table(|id| id.iter().map(|id| (*id, ())).collect());
    let rows = hits.window(&positions).join(&selection, |id, _| Some(*id), |_, _, chosen| chosen.is_some());
    let widgets = Rc::new(RefCell::new(Vec::new()));
    let _list = rows.listen_latest_on(
        &ui,
        with!(widgets => move |diffs| diffs.iter().for_each(|diff| diff.apply(&mut widgets.borrow_mut()))),
    );

    set_query.send("99".into());
    select.send(Some(899));
    scroll.send(9..12);
    edit.remove(995);
    ui.run_until_stalled();
    assert_eq!(*widgets.borrow(), [(899, true), (799, false), (699, false)]);
    assert_eq!((total.sample(), scroll_to.sample(), preview.sample()), (18, Some(9), Some("mail 899".into())));
}

#[test]
fn any_thread_may_edit_and_read() {
    let graph = graph();
    let (edit, counters) = graph.table_sink([(0, 0), (1, 0)]);
    let sorted = counters.sort_by_key(|_, count| *count);
    thread::scope(|threads| {
        for thread in 0..4 {
            let (edit, sorted) = (&edit, &sorted);
            threads.spawn(move || {
                for _ in 0..200 {
                    edit.update(thread % 2, |count| *count += 1);
                    assert!(sorted.with(|rows| rows.iter().map(|(_, count)| count).is_sorted()));
                }
            });
        }
    });
    assert_eq!(sorted.sample(), [(0, 400), (1, 400)]);
}
