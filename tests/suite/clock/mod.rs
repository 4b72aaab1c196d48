//! Timers, virtual time and other clocks.

mod own_clock;
mod timers;
