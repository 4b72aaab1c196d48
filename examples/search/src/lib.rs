//! Searches the contents of files as you type.
//!
//! Start reading at [`view_model`]: it holds all of the state, as a seltzer graph, and [`list`] is the tree of hits
//! in it. [`scan`] reads the files, and [`terminal`] and [`piped`] are two front ends for the same view model.

pub mod hit;
pub mod input;
pub mod list;
pub mod piped;
pub mod printable;
pub mod scan;
pub mod screen;
pub mod terminal;
pub mod view_model;
