//! The functions that programs give to operators. The model and the library use the same ones.

use std::{cell::Cell, cmp::Ordering, ops::Range, panic::resume_unwind, rc::Rc};

use super::program::{Row, Step, TreeShape};

type Probe = Rc<dyn Fn()>;

thread_local! {
    /// How many more calls succeed.
    pub static FUSE: Cell<Option<usize>> = const { Cell::new(None) };
    /// After how many calls one does something first.
    pub static PROBE: Cell<Option<(usize, Probe)>> = const { Cell::new(None) };
}

/// What a function panics with when the fuse has run out.
pub struct Blown;

pub fn tick() {
    match PROBE.take() {
        Some((0, probe)) => probe(),
        waiting => PROBE.set(waiting.map(|(calls, probe)| (calls - 1, probe))),
    }
    match FUSE.take() {
        Some(0) => resume_unwind(Box::new(Blown)),
        left => FUSE.set(left.map(|left| left - 1)),
    }
}

pub fn keeps(setting: u32, key: u32, value: i64) -> bool {
    tick();
    (i64::from(setting + key) + value) % (2 + i64::from(setting) % 3) != 0
}

/// A setting stands for a query: a lower limit, and whether the row must be even too.
pub fn matches(setting: u32, key: u32, value: i64) -> bool {
    tick();
    let number = (i64::from(key) * 5 + value) % 12;
    number >= i64::from(setting % 10) && (setting < 30 || number % 2 == 0)
}

pub fn narrows(narrow: &u32, wide: &u32) -> bool {
    tick();
    narrow % 10 >= wide % 10 && (*narrow >= 30 || *wide < 30)
}

pub fn halve(setting: u32, value: i64) -> i64 {
    tick();
    (value + i64::from(setting % 2)) / 2
}

pub fn score(setting: u32, key: u32, value: i64) -> Option<i64> {
    keeps(setting, key, value).then(|| halve(setting, value))
}

pub fn class(classes: i64, value: i64) -> i64 {
    tick();
    value % classes
}

pub fn compare(setting: u32, a: Row, b: Row) -> Ordering {
    tick();
    match setting % 4 {
        0 => a.1.cmp(&b.1),
        1 => b.1.cmp(&a.1),
        2 => (a.0 % 3).cmp(&(b.0 % 3)),
        _ => Ordering::Equal,
    }
}

pub fn positions(setting: u32, scale: usize) -> Range<usize> {
    let start = setting as usize % 5 * if setting.is_multiple_of(3) { scale } else { 1 };
    match setting / 5 {
        0 => start..usize::MAX,
        1 => start..start / 2,
        length => start..start + length as usize / 2 * scale,
    }
}

pub fn reference(value: i64) -> Option<u32> {
    tick();
    (value % 5 != 4).then_some(value as u32 % 7)
}

pub fn joined(value: i64, other: Option<i64>) -> i64 {
    tick();
    (value + other.map_or(5, |other| 3 * other)) % 17
}

pub fn group(value: i64) -> u32 {
    tick();
    value as u32 % 4
}

pub fn answer(setting: u32) -> Vec<Row> {
    tick();
    (0..setting % 9).map(|index| (index * (1 + setting / 10) % 7, i64::from(index % 2 * (setting % 2)))).collect()
}

pub fn followed(setting: u32) -> Option<u32> {
    (!setting.is_multiple_of(7)).then_some(setting % 9)
}

/// The edit that a row stands for in an overlay. Most name one of a few keys, so that a key has several edits.
pub fn pending_steps(key: u32, value: i64) -> Vec<Step> {
    tick();
    let (near, far) = (key % 3, key + value as u32);
    match value % 8 {
        0 => vec![],
        1 => vec![Step::Insert((far, value))],
        2 => vec![Step::Remove(near)],
        3 => vec![Step::Add(near, 1), Step::Add(key, 2)],
        4 => vec![Step::Insert((near, i64::from(key % 12)))],
        5 => vec![Step::Remove(key), Step::Insert((far, 1)), Step::Insert((key, 2))],
        6 => vec![Step::Extend(vec![(far, 3), (near, 4), (far, 5)])],
        _ => vec![Step::Insert((far, 6)), Step::Add(far, 1), Step::Remove(key)],
    }
}

/// The rows that `flat_map` makes of a value. Their keys are below 3, and may repeat.
pub fn parts(value: i64) -> Vec<Row> {
    tick();
    (0..value % 5).map(|index| (((value + index * (value % 3)) % 3) as u32, value / 2 + index)).collect()
}

/// How many keys of inner tables `concat` is given, and how many of its outer one. It keeps the tables small.
pub const INNER_KEYS: u32 = 16;
pub const OUTER_KEYS: u32 = 8;

/// The keys that `flat_map` is given, and all that may be expanded in a tree.
pub const KEYS: u32 = 256;

/// A sum in which a row that is missed or counted twice shows.
pub fn sum(a: &i64, b: &i64) -> i64 {
    tick();
    (a + b) % 1009
}

pub fn weight(key: &u32, value: &i64) -> i64 {
    tick();
    (i64::from(*key) * 31 + value + 1) % 1009
}

pub fn parent(shape: TreeShape, key: u32, value: i64) -> Option<u32> {
    tick();
    let value = value as u32;
    match shape {
        TreeShape::Tangled => (!value.is_multiple_of(4)).then_some((key + value) % 7),
        TreeShape::Deep => key.checked_sub(1 + value % 12 / 8).filter(|_| value % 12 != 5),
        TreeShape::Wide => (key > 1).then_some(key / 4 + value % 12 / 10),
    }
}

/// A line of a tree view as one number.
pub fn line_number(value: i64, depth: usize, has_children: bool, is_expanded: bool) -> i64 {
    value % 13 + 13 * (i64::from(has_children) + 2 * i64::from(is_expanded) + 4 * depth as i64)
}
