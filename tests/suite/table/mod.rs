//! Tables, through the public API.

mod combining;
mod costs;
mod diffs;
mod failures;
mod generated;
mod lifetimes;
mod memory;
mod mirror;
mod narrowing;
mod per_row;
mod programs;
mod scopes;
mod trees;
mod views;
