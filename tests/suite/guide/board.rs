//! A tree with counts, a paged list, a form and undo in one program, written from the guide alone.

use seltzer::{Cell, CellSink, Draft, EventLoop, Field, Graph, History, Table, TableSink, resource::Page, table::Edit};
use std::{io, ops::Range, time::Duration};

#[derive(Clone, Default, PartialEq)]
struct Entry {
    parent: Option<u32>,
    title: String,
    is_task: bool,
}

/// The server has 30 tasks, ten to a page. The even ones are in folder 101, and the odd ones in folder 102.
fn page(first: u32) -> Page<u32, Entry, u32> {
    let task = |id| (id, Entry { parent: Some(101 + id % 2), title: format!("Task {id}"), is_task: true });
    Page { rows: (first..first + 10).map(task).collect(), next: (first < 20).then_some(first + 10) }
}

struct Board {
    open: TableSink<u32, ()>,
    lines: Table<u32, String>,
    scroll: CellSink<Range<usize>>,
    list: Table<u32, String>,
    select: CellSink<Option<u32>>,
    draft: Draft<Option<Entry>>,
    title: Field<String>,
    history: History,
    save: Box<dyn Fn()>,
}

fn board(graph: &Graph) -> Board {
    let (scroll, on_screen) = graph.cell_sink(0..2);
    let (clock, options) = (graph.clock(), graph.constant(()).resource_with());
    let pages = options.load_until(&on_screen.map(|rows| rows.end)).run_paged(move |(), after, _| {
        let server = clock.sleep(Duration::from_secs(1));
        async move {
            server.await;
            Ok::<_, io::Error>(page(after.unwrap_or(0)))
        }
    });
    let (write, saves) = graph.table_sink::<u32, Edit<u32, Entry>>([]);
    let tasks = pages.rows().overlay(&saves);
    let list = tasks.window(&on_screen).map(|_, task| task.title.clone());

    let folder = |id, parent, title: &str| (id, Entry { parent, title: title.into(), is_task: false });
    let folders = [folder(100, None, "All"), folder(101, Some(100), "Even"), folder(102, Some(100), "Odd")];
    let tree = graph.table_sink(folders).1.union(&tasks, |_, folder, _| folder.clone()).tree(|_, entry| entry.parent);
    let counts = tree.roll_up(|_, entry| u32::from(entry.is_task), |a, b| a + b);
    let (open, expanded) = graph.table_sink([]);
    let lines = tree.visible(&expanded).filter(|_, line| !line.value.is_task).join(
        &counts,
        |id, _| Some(*id),
        |_, line, count| format!("{}{} ({})", "  ".repeat(line.depth), line.value.title, count.unwrap_or(&0)),
    );

    let (select, selected): (_, Cell<Option<u32>>) = graph.cell_sink(None);
    let draft = tasks.follow(&selected).draft(&selected);
    let title = draft.whole().or(Entry::default()).field(|task| &task.title, |task| &mut task.title);

    let history = graph.history(100);
    history.track_table(&write);
    let (steps, edited) = (history.clone(), draft.whole().cell().clone());
    let save = Box::new(move || {
        if let (Some(id), Some(task)) = (selected.sample(), edited.sample()) {
            steps.edit("Save", || write.insert(id, Edit::new().insert(id, task)));
        }
    });
    Board { open, lines, scroll, list, select, draft, title, history, save }
}

#[test]
fn a_board_folds_pages_saves_and_undoes() {
    let (main, second) = (EventLoop::with_virtual_time(), Duration::from_secs(1));
    let Board { open, lines, scroll, list, select, draft, title, history, save } = board(&Graph::on(&main));
    let texts = |table: &Table<u32, String>| table.sample().into_iter().map(|(_, text)| text).collect::<Vec<_>>();
    let form = || (title.cell().sample(), draft.is_dirty().sample());

    assert_eq!(texts(&lines), ["All (0)"]);
    main.advance(second * 5);
    assert_eq!(texts(&list), ["Task 0", "Task 1"]);
    open.insert(100, ());
    assert_eq!(texts(&lines), ["All (10)", "  Even (5)", "  Odd (5)"]);

    // A task that is selected before its page has come is not dirty either.
    select.send(Some(12));
    scroll.send(12..14);
    assert_eq!(form(), (String::new(), false));
    main.advance(second);
    assert_eq!(texts(&list), ["Task 12", "Task 13"]);
    assert_eq!(form(), ("Task 12".into(), false));
    open.remove(100);
    assert_eq!(texts(&lines), ["All (20)"]);

    for text in ["Plan", "Build"] {
        title.send(text.into());
        assert_eq!(form(), (text.into(), true));
        save();
        assert_eq!(form(), (text.into(), false));
        assert_eq!(texts(&list), [text, "Task 13"]);
    }
    for text in ["Plan", "Task 12"] {
        history.undo();
        assert_eq!(form(), (text.into(), false));
        assert_eq!(texts(&list), [text, "Task 13"]);
    }

    title.send("Not saved".into());
    select.send(Some(13));
    assert_eq!(form(), ("Task 13".into(), false));
}
