//! Cells computed from several others.

use super::Cell;
use crate::{
    Value,
    graph::derive::{derive_cell, kind},
};

macro_rules! lifts {
    ($($(#[$doc:meta])* $name:ident($($cell:ident: $type:ident),+);)+) => {
        impl<T: Value> Cell<T> {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name<$($type: Value,)+ U: Value>(
                &self,
                $($cell: &Cell<$type>,)+
                f: impl Fn(&T, $(&$type),+) -> U + Send + 'static,
            ) -> Cell<U> {
                let wires = (self.0.trigger(), $($cell.0.trigger()),+);
                derive_cell(self.0.engine(), kind!("lift"), wires, move |(this, $($cell),+), when| {
                    Some(f(this.value(when)?, $($cell.value(when)?),+))
                })
            }
        )+}
    };
}

lifts! {
    /// Returns a cell whose value is `f` of the values of two cells.
    ///
    /// It is updated whenever either input is, even if the result is equal. If one transaction updates both, `f` runs
    /// once, with both new values.
    ///
    /// For more cells than two, [`Graph::compute`](crate::Graph::compute) is usually shorter.
    #[doc(alias = "combine_latest", alias = "zip")]
    lift(other: B);
    /// [`lift`](Self::lift) of three cells.
    lift3(b: B, c: C);
    /// [`lift`](Self::lift) of four cells.
    lift4(b: B, c: C, d: D);
    /// [`lift`](Self::lift) of five cells.
    lift5(b: B, c: C, d: D, e: E);
    /// [`lift`](Self::lift) of six cells.
    lift6(b: B, c: C, d: D, e: E, g: G);
}
