//! Cells and their operators.

mod compute;
mod identity;
mod latest;
mod operators;
mod switches;
