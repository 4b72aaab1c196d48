//! Runs seltzer and its peers on the same work, checks every answer, and reports times and ratios.
//!
//! The work is written once, in `work`, against the traits in `engines`. The [`catalog`] pairs each piece of work with
//! the libraries that can do it, and `runner` gives each pair a process of its own.

pub mod catalog;
pub mod cli;
mod engines;
pub mod meter;
mod report;
mod results;
mod runner;
pub mod tables;
mod tally;
pub mod trees;
mod work;
