//! The server of an issue tracker. Requests come in through [`http`], and writes go through the [`queue`] to the
//! [`store`].

pub mod http;
pub mod queue;
pub mod sample;
pub mod store;
pub mod write;
