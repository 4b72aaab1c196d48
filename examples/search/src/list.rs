//! One query's hits, as a tree of folders and files that can be folded, with a selection and a window around it.

use std::{path::Path, sync::Arc};

use seltzer::{
    Cell, Scope, Stream, Table,
    table::{Branch, Edit},
};

use crate::{hit::Hit, scan::Batch};

/// Once this many hits have arrived, further folders and files start folded. Folding takes time for each line that it
/// hides, so this keeps even a folder with a million hits quick to fold.
pub const SHOWN_HITS: usize = 10_000;

/// The key of a row. Rows are sorted by it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    /// The path of the folder or file, relative to the folder that is searched.
    pub path: Arc<Path>,
    /// The number of a hit's line, or `None` for the folder or file itself.
    pub line: Option<u64>,
}

impl Place {
    fn of_hit(hit: &Hit) -> Self {
        Place { path: hit.file.name.clone(), line: Some(hit.line) }
    }

    /// The file that a hit is in, or the folder that a file or folder is in.
    fn parent(&self) -> Option<Self> {
        let path = match self.line {
            Some(_) => self.path.clone(),
            None => self.path.parent().filter(|folder| !folder.as_os_str().is_empty())?.into(),
        };
        Some(Place { path, line: None })
    }
}

/// What a row of the tree is.
#[derive(Clone, Debug)]
pub enum Row {
    /// A folder with hits somewhere below it.
    Folder,
    /// A file with hits.
    File,
    /// A line that holds the query.
    Hit(Arc<Hit>),
}

impl Row {
    /// The hit, if this is one.
    pub fn hit(&self) -> Option<&Arc<Hit>> {
        match self {
            Row::Hit(hit) => Some(hit),
            Row::Folder | Row::File => None,
        }
    }
}

/// A line of the tree, as the screen shows it.
#[derive(Clone, Debug)]
pub struct TreeLine {
    /// The row, how deep it lies and whether it is unfolded.
    pub branch: Branch<Row>,
    /// How many hits the row has in it, shown or not.
    pub hits: usize,
}

/// The part of the tree that is on screen.
#[derive(Clone, Debug)]
pub struct Page {
    /// The position of the first of `rows` among all the lines.
    pub first: usize,
    /// As many lines as fit.
    pub rows: Arc<[(Place, TreeLine)]>,
    /// The position of the selected line among all the lines; 0 while there are none.
    pub selected: usize,
}

impl Page {
    /// The selected line, unless there are none.
    pub fn selected_row(&self) -> Option<&(Place, TreeLine)> {
        self.rows.get(self.selected - self.first)
    }
}

/// What the user does to the tree.
#[derive(Clone, Copy, Debug)]
pub enum Command {
    /// Moves the selection down by this many lines, or up if the number is negative. It stops at the first or the last
    /// line.
    Move(isize),
    /// Folds or unfolds the selected folder or file. On a hit, it folds the hit's file.
    Toggle,
    /// Folds the file or folder that the selected line is in, and selects that.
    FoldParent,
}

#[derive(Clone)]
pub(crate) struct List {
    rows: Table<Place, Row>,
    /// The other large tables. Keeping their handles here means that they are freed where the list is dropped, and not
    /// under the graph's lock.
    _derived: (Table<Place, Branch<Row>>, Table<Place, usize>),
    pub(crate) page: Cell<Page>,
    pub(crate) scope: Scope,
}

impl List {
    /// An empty tree, which takes the batches and the commands that come from now on.
    pub(crate) fn new(batches: &Stream<Batch>, commands: &Stream<Command>, height: &Cell<usize>) -> Self {
        let graph = batches.graph();
        let scope = graph.scope();
        scope.build(|| {
            let rows = batches.map(rows_of).to_table([]).sort_by(|(a, _), (b, _)| a.cmp(b));
            let tree = rows.tree(|place, _| place.parent());
            let counts = tree.roll_up(|_, row| usize::from(row.hit().is_some()), |a, b| a + b);

            // This is a loop: what is unfolded depends on the selection, and the selection moves over the unfolded
            // lines.
            let (toggles_loop, toggles) = graph.forward_stream::<Edit<Place, ()>>();
            let unfolded = unfold_the_first(&rows, batches).or_else(&toggles).to_table([]);
            let lines = tree.visible(&unfolded);
            let selected = selection(&lines, batches, commands);
            toggles_loop.close(&commands.snapshot(&selected, target).filter_map(Clone::clone).snapshot_table(
                &unfolded,
                |place, unfolded| match unfolded.get(place) {
                    Some(()) => Edit::new().remove(place.clone()),
                    None => Edit::new().insert(place.clone(), ()),
                },
            ));

            let page = page(&lines, &counts, &selected, height);
            List { rows, _derived: (lines, counts), page, scope: scope.clone() }
        })
    }

    /// All the hits, in order of path and line, folded or not.
    pub(crate) fn hits(&self) -> Vec<Arc<Hit>> {
        self.rows.with(|rows| rows.iter().filter_map(|(_, row)| row.hit().cloned()).collect())
    }
}

/// Inserts a batch's hits, with the files and folders that they are in. Inserting one of those again does no harm.
fn rows_of(batch: &Batch) -> Edit<Place, Row> {
    let mut rows = Vec::new();
    for hits in batch.hits.chunk_by(|a, b| a.file.name == b.file.name) {
        let mut above = std::iter::successors(Place::of_hit(&hits[0]).parent(), Place::parent);
        rows.extend(above.next().map(|file| (file, Row::File)));
        rows.extend(above.map(|folder| (folder, Row::Folder)));
        rows.extend(hits.iter().map(|hit| (Place::of_hit(hit), Row::Hit(hit.clone()))));
    }
    Edit::new().extend(rows)
}

/// Unfolds each new folder and file, until there are [`SHOWN_HITS`] hits.
fn unfold_the_first(rows: &Table<Place, Row>, batches: &Stream<Batch>) -> Stream<Edit<Place, ()>> {
    let has_room = batches.fold(0, |hits, batch| hits + batch.hits.len()).map(|hits| *hits < SHOWN_HITS);
    rows.filter(|place, _| place.line.is_none()).changes().gate(&has_room).map(|changes| {
        let new = changes.iter().filter(|(_, before, _)| before.is_none());
        Edit::new().extend(new.map(|(place, ..)| (place.clone(), ())))
    })
}

/// The folder or file that a command folds or unfolds, if it does.
fn target(command: &Command, selected: &Option<Place>) -> Option<Place> {
    let selected = selected.as_ref()?;
    match command {
        Command::Move(_) => None,
        Command::Toggle if selected.line.is_none() => Some(selected.clone()),
        Command::Toggle | Command::FoldParent => selected.parent(),
    }
}

/// The key of the selected line, so that hits which come in above it leave it selected. Until the user chooses a line,
/// it is the first hit.
fn selection(
    lines: &Table<Place, Branch<Row>>,
    batches: &Stream<Batch>,
    commands: &Stream<Command>,
) -> Cell<Option<Place>> {
    let first_hit = batches.fold(None, |first: &Option<Place>, batch| {
        batch.hits.iter().map(|hit| Place::of_hit(hit)).chain(first.clone()).min()
    });
    commands.graph().loop_cell(|selected: &Cell<Option<Place>>| {
        let commands = commands.snapshot(selected, |command, selected| (*command, selected.clone()));
        let chosen = commands.snapshot_table(lines, |(command, selected), lines| match command {
            Command::Move(by) => {
                let from = lines.position(selected.as_ref()?).unwrap_or(0);
                let (place, _) = lines.get_index(from.saturating_add_signed(*by).min(lines.len().checked_sub(1)?))?;
                Some(place.clone())
            }
            Command::Toggle | Command::FoldParent => target(command, selected).or_else(|| selected.clone()),
        });
        chosen.hold(None).lift(&first_hit, |chosen, first_hit| chosen.as_ref().or(first_hit.as_ref()).cloned())
    })
}

/// The lines around the selected one, each with its count.
fn page(
    lines: &Table<Place, Branch<Row>>,
    counts: &Table<Place, usize>,
    selected: &Cell<Option<Place>>,
    height: &Cell<usize>,
) -> Cell<Page> {
    let selected = lines.position(selected).map(|position| position.unwrap_or(0));
    let positions = selected.lift3(&lines.count(), height, |selected, count, height| {
        let first = selected.saturating_sub(height / 2).min(count.saturating_sub(*height));
        // Enter needs the selected hit, even on a screen with no room for it.
        first..(first + height).max(selected + 1)
    });
    let rows = lines.window(&positions).join(
        counts,
        |place, _| Some(place.clone()),
        |_, branch, hits| TreeLine { branch: branch.clone(), hits: hits.copied().unwrap_or(0) },
    );
    rows.to_cell().lift3(&positions, &selected, |rows, positions, &selected| Page {
        first: positions.start,
        rows: rows.clone(),
        selected,
    })
}
