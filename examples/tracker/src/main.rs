//! The command line, and the server's start and end.

use std::{io, net::Ipv4Addr, path::PathBuf, process::ExitCode};

use clap::{ArgMatches, Command, arg, value_parser};
use tokio::{net::TcpListener, runtime::Runtime, signal};
use tracker::{http::Server, queue::Limits, sample, store::Writer};

fn command_line() -> Command {
    Command::new("tracker").about("Serves an issue tracker on loopback").args([
        arg!([FILE] "The database, which is created if need be")
            .value_parser(value_parser!(PathBuf))
            .default_value("tracker.db"),
        arg!(--sample <N> "Fill a new database with N made-up issues")
            .value_parser(value_parser!(u32).range(..=2_000_000)),
        arg!(--port <P> "The port, or 0 for any free one").value_parser(value_parser!(u16)).default_value("7878"),
        arg!(--client <DIR> "The folder of the built web client").value_parser(value_parser!(PathBuf)),
    ])
}

fn main() -> ExitCode {
    let arguments = command_line().get_matches();
    let ended = Runtime::new().map_err(|error| error.to_string()).and_then(|runtime| {
        let ended = runtime.block_on(run(&arguments));
        // Dropping the runtime would wait for a transaction that is stuck on the disk.
        runtime.shutdown_background();
        ended
    });
    ended.unwrap_or_else(|error| {
        eprintln!("tracker: {error}");
        ExitCode::FAILURE
    })
}

async fn run(arguments: &ArgMatches) -> Result<ExitCode, String> {
    let path: &PathBuf = arguments.get_one("FILE").expect("it has a default");
    let port: u16 = *arguments.get_one("port").expect("it has a default");
    let about_file = |error| format!("{}: {error}", path.display());
    let about_port = |error| format!("port {port}: {error}");

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(about_port)?;
    let mut writer = Writer::open(path).map_err(about_file)?;
    if let Some(&count) = arguments.get_one::<u32>("sample")
        && !writer.fill(sample::issues(count)).map_err(about_file)?
    {
        eprintln!("tracker: {} is not new, so --sample adds nothing", path.display());
    }
    let mut server = Server::new(writer, Limits::default()).map_err(about_file)?;
    match arguments.get_one::<PathBuf>("client") {
        Some(folder) => server = server.with_client(folder.clone()),
        None => println!("This is the API alone. For the web client too, run examples/tracker/serve."),
    }
    let stop = stop_signal().map_err(|error| format!("cannot listen for signals: {error}"))?;
    println!("Serving {} at http://{}", path.display(), listener.local_addr().map_err(about_port)?);

    let left = server.serve(listener, stop).await.map_err(|error| error.to_string())?;
    left.failed.iter().for_each(|(write, error)| eprintln!("tracker: not written ({error}): {write}"));
    left.never_begun.iter().for_each(|write| eprintln!("tracker: not written: {write}"));
    left.interrupted.iter().for_each(|write| eprintln!("tracker: perhaps not written: {write}"));
    Ok(if left.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// SIGTERM or Ctrl-C, from this call on.
#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}
