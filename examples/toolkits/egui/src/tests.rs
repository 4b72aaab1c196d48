mod adapter;
mod scenario;
