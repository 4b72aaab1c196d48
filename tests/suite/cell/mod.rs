//! Cells and their operators.

mod identity;
mod latest;
mod operators;
mod switches;
