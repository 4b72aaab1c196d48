mod bench;
mod conflicts;
mod fake_server;
mod list;
mod live;
mod saving;
mod search;
mod undo;
