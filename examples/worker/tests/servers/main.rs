//! The program against a real RabbitMQ and PostgreSQL, one test at a time. `.ci/worker` starts those and runs this.

#![cfg(unix)]

mod bad_input;
mod failures;
mod order;
mod proxy;
mod stalls;
mod support;
