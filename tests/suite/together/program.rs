//! Random programs, as data.

use fastrand::Rng;

/// Keys are below this, so that edits and lookups often meet.
pub const KEYS: u8 = 5;
pub const SCOPES: usize = 3;

/// What a program can build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Filter,
    Map,
    Sort,
    Window,
    Join,
    Group,
    RowCells,
    Get,
    Follow,
    Position,
    Diffs,
    CacheGet,
    CacheFollow,
    Resource,
    Saves,
    Union,
    FlatMap,
    Overlay,
    Tree,
    Reduce,
    Draft,
    Pages,
}

pub const KINDS: &[Kind] = &[
    Kind::Filter,
    Kind::Map,
    Kind::Sort,
    Kind::Window,
    Kind::Join,
    Kind::Group,
    Kind::RowCells,
    Kind::Get,
    Kind::Follow,
    Kind::Position,
    Kind::Diffs,
    Kind::CacheGet,
    Kind::CacheFollow,
    Kind::Resource,
    Kind::Saves,
    Kind::Union,
    Kind::FlatMap,
    Kind::Overlay,
    Kind::Tree,
    Kind::Reduce,
    Kind::Draft,
    Kind::Pages,
];

/// Where code can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Outside,
    Transaction,
    Listener,
    Posted,
    Scope,
    Construct,
    Row,
}

pub const PLACES: &[Place] =
    &[Place::Outside, Place::Transaction, Place::Listener, Place::Posted, Place::Scope, Place::Construct, Place::Row];

/// A part to build. `tables` choose its inputs among the tables that there are by then.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub kind: Kind,
    pub tables: [usize; 2],
    pub key: u8,
}

#[derive(Clone, Copy, Debug)]
pub enum RowEdit {
    Insert(u8, i32),
    Remove(u8),
    MoveToFront(u8),
}

#[derive(Clone, Debug)]
pub enum Action {
    /// Edits the table that has a sink.
    Edit(RowEdit),
    /// Edits the table that a stream drives.
    EditByStream(RowEdit),
    /// Sets the cell that filters, windows and followers go by.
    Select(u8),
    /// Gives every pipeline something to save.
    Save,
    /// Changes a key on the server, and invalidates it.
    Invalidate(u8),
    /// Makes the transaction that it joins fail, in an operator's function.
    Poison,
    /// Panics where it runs.
    Panic,
    Build(Plan),
    /// Builds the part for each row of a table, as rows come.
    BuildPerRow(usize, Plan),
    DropPart(usize),
    /// Closes a scope, and replaces it with an open one if `true`.
    Close(usize, bool),
    Transaction(Vec<Action>),
    InListener(Vec<Action>),
    Posted(Vec<Action>),
    InScope(usize, Vec<Action>),
    /// If it panics, a row is removed in the same transaction.
    InConstruct(Vec<Action>),
}

#[derive(Clone, Debug)]
pub enum Step {
    Act(Action),
    Wait(u64),
    /// Lets all work end.
    Settle,
}

pub fn program(seed: u64) -> Vec<Step> {
    let random = &mut Rng::with_seed(seed);
    let step = |_| match random.u8(..10) {
        0 => Step::Settle,
        1 | 2 => Step::Wait(random.u64(..15)),
        _ => Step::Act(action(random, 0)),
    };
    (0..30).map(step).chain([Step::Settle]).collect()
}

fn action(random: &mut Rng, depth: u32) -> Action {
    let inner = |random: &mut Rng| actions(random, depth + 1);
    match random.u8(..if depth < 3 { 36 } else { 22 }) {
        0..3 => Action::Edit(row_edit(random)),
        3..5 => Action::EditByStream(row_edit(random)),
        5 | 6 => Action::Select(random.u8(..KEYS)),
        7 => Action::Save,
        8 => Action::Invalidate(random.u8(..KEYS)),
        9 | 10 => Action::Poison,
        11 => Action::Panic,
        12..19 => Action::Build(plan(random)),
        19 => Action::BuildPerRow(random.usize(..100), plan(random)),
        20 => Action::DropPart(random.usize(..100)),
        21 => Action::Close(random.usize(..SCOPES), random.bool()),
        22..27 => Action::Transaction(inner(random)),
        27..30 => Action::InListener(inner(random)),
        30 => Action::Posted(inner(random)),
        31..34 => Action::InScope(random.usize(..SCOPES), inner(random)),
        _ => {
            let mut actions = inner(random);
            actions.extend(random.bool().then_some(Action::Panic));
            Action::InConstruct(actions)
        }
    }
}

fn actions(random: &mut Rng, depth: u32) -> Vec<Action> {
    let mut actions = Vec::from_iter((0..random.usize(1..5)).map(|_| action(random, depth)));
    // Like parts share hidden nodes. So one is sometimes built both in a transaction that fails and just after it.
    if random.u8(..4) == 0 {
        let build = Action::Build(plan(random));
        actions.extend([Action::Transaction(vec![build.clone(), Action::Poison]), build]);
    }
    actions
}

fn row_edit(random: &mut Rng) -> RowEdit {
    let key = random.u8(..KEYS);
    match random.u8(..6) {
        0..3 => RowEdit::Insert(key, random.i32(0..10)),
        3 | 4 => RowEdit::Remove(key),
        _ => RowEdit::MoveToFront(key),
    }
}

fn plan(random: &mut Rng) -> Plan {
    // Half of the inputs are the two sources, so that parts often share one.
    let mut table = || if random.bool() { random.usize(..2) } else { random.usize(..100) };
    let tables = [table(), table()];
    Plan { kind: KINDS[random.usize(..KINDS.len())], tables, key: random.u8(..KEYS) }
}
