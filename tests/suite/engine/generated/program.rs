//! Programs as data, and how to make them at random.
//!
//! A program names handles by their age, so every program is valid, and stays so while it shrinks.

use proptest::{collection::vec, option, prelude::*, sample::select};

/// Counts back from the newest handle of some kind, and wraps around.
pub type Pick = u8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Stream,
    Cell,
}

/// Defines `Operator`, and the list from which one is drawn. Each operator is in that list as often as its weight says.
macro_rules! operators {
    ($($(#[$doc:meta])* $name:ident: $weight:literal,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Operator {
            $($(#[$doc])* $name,)+
        }

        fn weighted_operators() -> Vec<Operator> {
            [$(vec![Operator::$name; $weight]),+].concat()
        }
    };
}

// Order matters most in joins, and where streams and cells meet, so those have more weight.
operators! {
    Map: 1,
    /// A `map` whose function samples a cell.
    MapSampling: 1,
    MapTo: 1,
    Filter: 1,
    FilterMap: 1,
    Merge: 2,
    OrElse: 1,
    MergeAll: 1,
    Snapshot: 2,
    Snapshot2: 1,
    Gate: 1,
    Hold: 2,
    Fold: 1,
    Scan: 1,
    Dedup: 1,
    Once: 1,
    Defer: 1,
    Split: 1,
    Route: 1,
    Select: 1,
    Never: 1,
    Constant: 1,
    CellMap: 1,
    Lift: 2,
    Lift3: 1,
    LiftAll: 1,
    /// It reads one cell, whose value says which others to read.
    Compute: 3,
    CellDedup: 1,
    Updates: 2,
    Values: 2,
}

/// Builds nodes, and adds a handle to those that later definitions can pick.
#[derive(Clone, Debug)]
pub enum Definition {
    /// The number varies the operator's function.
    Apply(Operator, [Pick; 3], u8),
    /// A function of `selector` runs `body` on the `captured` streams and cells, and a switch follows the result.
    /// With no body it chooses between the captured handles.
    Switch { of: Kind, selector: (Kind, Pick), captured: [Pick; 2], body: Vec<Definition> },
    /// `body` starts with a forward reference as its newest handle, and its own newest closes the loop. Only the
    /// handle `kept` outlives the definition.
    Loop { of: Kind, body: Vec<Definition>, kept: (Kind, Pick) },
}

#[derive(Clone, Copy, Debug)]
pub enum Held {
    Stream,
    Cell,
    Router,
    Sink,
    Listener,
    Watch,
    Scope,
}

#[derive(Clone, Debug)]
pub enum Action {
    Define(Definition),
    /// A definition, and a listener on the newest stream or cell.
    Observe(Definition),
    Sink(Kind),
    Send(Pick, u8),
    /// `update` on a cell sink; a plain send on a stream sink.
    Update(Pick, u8),
    Sample(Pick),
    Watch(Pick),
    /// The listener performs these actions on each call.
    Listen(Kind, Pick, Vec<Action>),
    Drop(Held, Pick),
    Transaction(Vec<Action>),
    Read(Vec<Action>),
    Post(Vec<Action>),
    /// Builds in an open scope, or in a new one.
    Scoped(Option<Pick>, Vec<Action>),
    /// Gives a listener to a scope.
    Keep(Pick, Pick),
    Close(Pick),
    Panic,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub action: Action,
    /// How many calls of functions and listeners succeed before one panics.
    pub fuse: Option<u8>,
}

fn pick() -> impl Strategy<Value = Pick> + Clone {
    // Mostly recent handles, which makes for deep graphs and true feedback.
    (0..24u8).prop_map(|n| if n < 16 { n / 6 } else { n - 13 })
}

fn kind() -> impl Strategy<Value = Kind> + Clone {
    select(&[Kind::Stream, Kind::Cell][..])
}

fn definition(depth: u32) -> BoxedStrategy<Definition> {
    let apply = (select(weighted_operators()), [pick(), pick(), pick()], 0..11u8)
        .prop_map(|(operator, picks, salt)| Definition::Apply(operator, picks, salt));
    if depth == 0 {
        return apply.boxed();
    }
    let inner = definition(depth - 1);
    let switch = (kind(), (kind(), pick()), [pick(), pick()], vec(inner.clone(), 0..4))
        .prop_map(|(of, selector, captured, body)| Definition::Switch { of, selector, captured, body });
    let looped =
        (kind(), vec(inner, 1..6), (kind(), pick())).prop_map(|(of, body, kept)| Definition::Loop { of, body, kept });
    prop_oneof![8 => apply, 2 => switch, 1 => looped].boxed()
}

fn action(depth: u32) -> BoxedStrategy<Action> {
    use Held::*;
    let held = select(&[Stream, Stream, Stream, Cell, Cell, Cell, Router, Sink, Listener, Listener, Watch, Scope][..]);
    let rare = prop_oneof![
        kind().prop_map(Action::Sink),
        pick().prop_map(Action::Sample),
        pick().prop_map(Action::Watch),
        (pick(), pick()).prop_map(|(scope, listener)| Action::Keep(scope, listener)),
        pick().prop_map(Action::Close),
        Just(Action::Panic),
    ];
    let simple = prop_oneof![
        7 => (pick(), 0..11u8).prop_map(|(sink, value)| Action::Send(sink, value)),
        1 => (pick(), 0..11u8).prop_map(|(sink, value)| Action::Update(sink, value)),
        3 => definition(2).prop_map(Action::Define),
        3 => definition(3).prop_map(Action::Observe),
        3 => (held, pick()).prop_map(|(held, pick)| Action::Drop(held, pick)),
        2 => rare,
    ];
    if depth == 0 {
        return simple.boxed();
    }
    let inner = action(depth - 1);
    let actions = |most| vec(inner.clone(), 0..=most);
    prop_oneof![
        20 => simple,
        5 => actions(5).prop_map(Action::Transaction),
        3 => (kind(), pick(), actions(2)).prop_map(|(kind, pick, actions)| Action::Listen(kind, pick, actions)),
        2 => (option::of(pick()), actions(4)).prop_map(|(scope, actions)| Action::Scoped(scope, actions)),
        2 => actions(2).prop_map(Action::Post),
        1 => actions(3).prop_map(Action::Read),
    ]
    .boxed()
}

pub fn program() -> impl Strategy<Value = Vec<Step>> {
    let step = (action(3), option::weighted(0.15, 0..12u8)).prop_map(|(action, fuse)| Step { action, fuse });
    vec(step, 1..40)
}
