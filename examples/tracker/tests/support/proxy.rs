//! A proxy on loopback, between the browser and the server, which delays, drops and repeats writes.

use std::{
    collections::VecDeque,
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use super::{Running, wait_until};

/// What happens to one write.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// It reaches the server only with [`Proxy::replay`]. The browser is cut off at once.
    Delay,
    /// It reaches the server, and the browser is cut off.
    DropAnswer,
    /// The proxy answers with this status.
    Answer(u16),
}

pub struct Proxy {
    pub address: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    server: String,
    faults: VecDeque<Fault>,
    /// Every write so far.
    writes: Vec<Vec<u8>>,
}

impl Proxy {
    pub fn before(server: &Running) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = server.client.address.trim_start_matches("http://").into();
        let state = Arc::new(Mutex::new(State { server, ..State::default() }));
        let proxy = Proxy { address: format!("http://{}", listener.local_addr().unwrap()), state: state.clone() };
        thread::spawn(move || {
            for browser in listener.incoming().flatten() {
                let state = state.clone();
                thread::spawn(move || serve(&state, browser));
            }
        });
        proxy
    }

    /// The next writes meet these faults, in place of any that are left. Later ones pass.
    pub fn plan(&self, faults: impl IntoIterator<Item = Fault>) {
        self.state.lock().unwrap().faults = faults.into_iter().collect();
    }

    pub fn wait_for_writes(&self, count: usize) {
        wait_until("the browser has sent its writes", || self.state.lock().unwrap().writes.len() >= count);
    }

    /// Sends the server every write again, newest first.
    pub fn replay(&self) {
        let state = self.state.lock().unwrap();
        for request in state.writes.iter().rev() {
            io::copy(&mut forward(&state.server, request).unwrap(), &mut io::sink()).unwrap();
        }
    }
}

/// One request for each connection.
fn serve(state: &Mutex<State>, mut browser: TcpStream) -> io::Result<()> {
    let request = read_request(&browser)?;
    let mut state = state.lock().unwrap();
    let is_write = !request.starts_with(b"GET");
    state.writes.extend(is_write.then(|| request.clone()));
    let (server, fault) = (state.server.clone(), if is_write { state.faults.pop_front() } else { None });
    drop(state);
    match fault {
        None => io::copy(&mut forward(&server, &request)?, &mut browser).map(drop)?,
        Some(Fault::Delay) => {}
        Some(Fault::DropAnswer) => io::copy(&mut forward(&server, &request)?, &mut io::sink()).map(drop)?,
        Some(Fault::Answer(status)) => {
            write!(
                browser,
                "HTTP/1.1 {status} No\r\nretry-after: 1\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"
            )?;
        }
    }
    browser.shutdown(Shutdown::Both)
}

fn read_request(browser: &TcpStream) -> io::Result<Vec<u8>> {
    let (mut reader, mut head, mut length) = (BufReader::new(browser), String::new(), 0);
    for line in (&mut reader).lines() {
        match line?.as_str() {
            "" => break,
            line if line.to_lowercase().starts_with("connection:") => {}
            line => {
                length = line.to_lowercase().strip_prefix("content-length: ").map_or(length, |n| n.parse().unwrap());
                head += &format!("{line}\r\n");
            }
        }
    }
    if head.is_empty() {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let mut request = format!("{head}connection: close\r\n\r\n").into_bytes();
    reader.take(length).read_to_end(&mut request)?;
    Ok(request)
}

fn forward(server: &str, request: &[u8]) -> io::Result<TcpStream> {
    let mut connection = TcpStream::connect(server)?;
    connection.write_all(request)?;
    Ok(connection)
}
