//! Cells and their operators.

mod latest;
mod operators;
mod switches;
