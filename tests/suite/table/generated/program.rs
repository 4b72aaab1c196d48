//! Random programs, as data.

pub type Row = (u32, i64);

/// How many cells a program has for setting its operators.
pub const KNOBS: usize = 3;

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % end
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }
}

#[derive(Clone, Debug)]
pub enum Step {
    Insert(Row),
    Extend(Vec<Row>),
    Add(u32, i64),
    Remove(u32),
    /// Keeps the rows whose values this does not divide.
    Retain(i64),
    MoveBefore(u32, Option<u32>),
    MoveTo(u32, usize),
    Clear,
    Replace(Vec<Row>),
}

/// How a table is made. Inputs are indexes of earlier tables.
#[derive(Clone, Debug)]
pub enum Operator {
    Sink(Vec<Row>),
    FromStream(Vec<Row>),
    FromCell {
        knob: usize,
    },
    Filter,
    FilterWith {
        knob: usize,
    },
    FilterNarrowing {
        knob: usize,
    },
    Map,
    FilterMap,
    FilterMapWith {
        knob: usize,
    },
    Dedup,
    SortByKey {
        classes: i64,
    },
    SortBy {
        classes: i64,
    },
    SortWith {
        knob: usize,
    },
    Reverse,
    Window {
        knob: usize,
        scale: usize,
    },
    Join {
        other: usize,
    },
    GroupCount,
    GroupFold,
    Group(u32),
    /// Each row with the value that it came with.
    PerRow,
    /// Each row's cell, lifted with a knob.
    FlattenRows {
        knob: usize,
    },
    /// Each row with the cell of another table's row.
    FlattenOther {
        other: usize,
    },
    Switch {
        knob: usize,
        other: usize,
    },
    /// With an edit for each row of the other table.
    Overlay {
        other: usize,
    },
    Union {
        other: usize,
    },
    FlatMap,
    /// Each row's value chooses one of two tables.
    Concat {
        choices: [usize; 2],
    },
    /// The rows by group, through a table that is built for each group.
    ConcatGroups,
    GroupReduce,
    /// The other table has the expanded keys. With `is_inverse`, it has the collapsed ones.
    Visible {
        shape: TreeShape,
        other: usize,
        is_inverse: bool,
    },
    RollUp(TreeShape),
    Detached(TreeShape),
}

/// How the rows of a tree name their parents.
#[derive(Clone, Copy, Debug)]
pub enum TreeShape {
    /// Any of the first few keys, so that there are cycles.
    Tangled,
    /// One of the keys just before the row's own.
    Deep,
    /// A much smaller key, which few edits change.
    Wide,
}

#[derive(Clone, Debug)]
pub struct Definition {
    pub operator: Operator,
    pub input: usize,
    /// A bit for each kind of reader that it gets. Most tables have few, since some readers make a table keep an index.
    pub readers: usize,
    /// The key that its readers ask for.
    pub key: u32,
}

#[derive(Clone, Debug)]
pub enum Action {
    Edit(usize, Vec<Step>),
    Turn(usize, u32),
}

/// When in an instant a table is built.
#[derive(Clone, Copy, Debug)]
pub enum Moment {
    BeforeSends,
    AfterSends,
    /// During propagation, once this table has stepped, if it does.
    AfterStepOf(usize),
    InListener,
}

#[derive(Clone, Debug)]
pub struct Instant {
    pub actions: Vec<Action>,
    pub build: Option<(Moment, Definition)>,
    /// Which call of an operator's function panics.
    pub fuse: Option<usize>,
    /// What happens afterwards.
    pub close: Option<usize>,
    pub read_positions: Option<usize>,
    pub run_loop: bool,
}

pub struct Generator {
    pub random: Random,
    keys: usize,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        let mut random = Random(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let keys = [4, 4, 8, 8, 8, 8, 30, 30, 30, 200][random.below(10)];
        Self { random, keys }
    }

    fn key(&mut self) -> u32 {
        self.random.below(self.keys) as u32
    }

    fn value(&mut self) -> i64 {
        self.random.below(12) as i64
    }

    fn rows(&mut self) -> Vec<Row> {
        let mut rows: Vec<_> = (0..self.random.below(2 * self.keys)).map(|_| (self.key(), self.value())).collect();
        if self.random.one_in(2) {
            rows.sort();
        }
        rows
    }

    fn step(&mut self) -> Step {
        match self.random.below(24) {
            0..6 => Step::Insert((self.key(), self.value())),
            6..9 => Step::Add(self.key(), self.value() % 3),
            9..13 => Step::Remove(self.key()),
            13..16 => Step::MoveBefore(self.key(), (!self.random.one_in(4)).then(|| self.key())),
            16..19 => Step::MoveTo(self.key(), self.random.below(self.keys + 1)),
            19 | 20 => Step::Extend(self.rows()),
            21 => Step::Retain(2 + self.value() % 4),
            22 if self.random.one_in(2) => Step::Clear,
            _ => Step::Replace(self.rows()),
        }
    }

    /// The next table, after `tables` others.
    pub fn definition(&mut self, tables: usize) -> Definition {
        let (knob, other) = (self.random.below(KNOBS), self.random.below(tables.max(1)));
        let classes = [2, 3, 100][self.random.below(3)];
        let shape = [TreeShape::Tangled, TreeShape::Deep, TreeShape::Wide][self.random.below(3)];
        let operator = match self.random.below(if tables == 0 { 2 } else { 44 }) {
            0 => Operator::Sink(self.rows()),
            1 => Operator::FromStream(self.rows()),
            2 => Operator::FromCell { knob },
            3 | 4 => Operator::Filter,
            5 => Operator::FilterWith { knob },
            6 => Operator::Map,
            7 => Operator::FilterMap,
            8 => Operator::FilterMapWith { knob },
            9 => Operator::Dedup,
            10 | 11 => Operator::SortByKey { classes },
            12 => Operator::SortBy { classes },
            13 => Operator::SortWith { knob },
            14 => Operator::Reverse,
            15 | 16 => Operator::Window { knob, scale: 1 + self.random.below(self.keys / 4) },
            17 => Operator::Join { other },
            18 => Operator::GroupCount,
            19 => Operator::GroupFold,
            20 => Operator::Group(self.random.below(3) as u32),
            21 => Operator::PerRow,
            22 | 23 => Operator::FlattenRows { knob },
            24 => Operator::FlattenOther { other },
            25 => Operator::Switch { knob, other },
            26 | 27 => Operator::Overlay { other },
            28 | 29 => Operator::Union { other },
            30 => Operator::FlatMap,
            31 => Operator::Concat { choices: [other, self.random.below(tables)] },
            32 => Operator::ConcatGroups,
            33 => Operator::GroupReduce,
            34..38 => Operator::Visible { shape, other, is_inverse: self.random.one_in(2) },
            38 | 39 => Operator::RollUp(shape),
            40..43 => Operator::FilterNarrowing { knob },
            _ => Operator::Detached(shape),
        };
        let input = if self.random.one_in(3) { self.random.below(tables.max(1)) } else { tables.saturating_sub(1) };
        let readers = if self.random.one_in(2) { 0 } else { self.random.below(1 << 16) };
        Definition { operator, input, readers, key: self.key() }
    }

    /// `sources` are the tables that take edits.
    pub fn instant(&mut self, tables: usize, sources: &[usize]) -> Instant {
        let action = |this: &mut Self| match this.random.below(4) {
            0 => Action::Turn(this.random.below(KNOBS), this.random.below(40) as u32),
            _ => {
                let (source, steps) = (sources[this.random.below(sources.len())], [1, 1, 2, 5][this.random.below(4)]);
                Action::Edit(source, (0..steps).map(|_| this.step()).collect())
            }
        };
        let actions = (0..[1, 1, 2, 4][self.random.below(4)]).map(|_| action(self)).collect();
        let after = Moment::AfterStepOf(self.random.below(tables));
        let moment = [Moment::BeforeSends, Moment::AfterSends, after, after, Moment::InListener][self.random.below(5)];
        Instant {
            actions,
            build: self.random.one_in(4).then(|| (moment, self.definition(tables))),
            fuse: self.random.one_in(5).then(|| self.random.below(2 * self.keys)),
            close: self.random.one_in(25).then(|| self.random.below(tables)),
            read_positions: self.random.one_in(3).then(|| self.random.below(tables)),
            run_loop: self.random.one_in(3),
        }
    }
}
