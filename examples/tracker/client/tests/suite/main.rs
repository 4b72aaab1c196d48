mod bench;
mod fake_server;
mod list;
mod live;
mod saving;
mod search;
