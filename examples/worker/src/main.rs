//! The command line.

use std::{env, panic, process};

use anyhow::{Context, Result};
use tokio::io::{BufReader, stdin};
use worker::{consume::consume, publish::publish, store::Store};

const USAGE: &str = "\
usage: worker run        apply patches until interrupted; start as many as you like
       worker publish    send the patches on standard input, one JSON object on each line

AMQP_URL names the RabbitMQ broker, as in amqp://127.0.0.1:5672/%2f
DATABASE_URL names the PostgreSQL database, as in postgres://postgres@127.0.0.1/postgres";

#[tokio::main]
async fn main() {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let ended = match arguments.iter().map(|argument| argument.to_str()).collect::<Vec<_>>()[..] {
        [Some("run")] => run().await,
        [Some("publish")] => publish_input().await,
        [Some("--help" | "-h")] => return println!("{USAGE}"),
        _ => {
            eprintln!("{USAGE}");
            process::exit(2);
        }
    };
    if let Err(error) = ended {
        eprintln!("worker: {error:#}");
        process::exit(1);
    }
}

async fn run() -> Result<()> {
    // A panic would fail one batch and let the next overtake it. If the worker ends, the broker redelivers both.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::exit(101);
    }));
    let (broker, database) = (setting("AMQP_URL")?, setting("DATABASE_URL")?);
    let store = Store::open(&database).await.context("cannot open the database")?;
    consume(&broker, store, interruption()?).await
}

async fn publish_input() -> Result<()> {
    let count = publish(&setting("AMQP_URL")?, BufReader::with_capacity(1 << 20, stdin())).await?;
    println!("published {count}");
    Ok(())
}

fn setting(name: &str) -> Result<String> {
    env::var(name).with_context(|| format!("cannot read {name} (see --help)"))
}

#[cfg(unix)]
fn interruption() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn interruption() -> Result<impl Future<Output = ()>> {
    Ok(async { _ = tokio::signal::ctrl_c().await })
}
