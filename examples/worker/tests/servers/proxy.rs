//! A way to the broker, on loopback, that can change what a client sends.

use std::{
    env, io,
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    thread,
};

/// The URL of a proxy that serves one connection at a time, and passes each of the client's frames through `edit`.
pub fn proxy(mut edit: impl FnMut(&mut [u8]) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("amqp://{}/%2f", listener.local_addr().unwrap());
    let port: u16 = env::var("WORKER_AMQP_PORT").unwrap().parse().unwrap();
    thread::spawn(move || {
        for client in listener.incoming() {
            let (client, broker) = (client.unwrap(), TcpStream::connect(("127.0.0.1", port)).unwrap());
            thread::scope(|scope| {
                scope.spawn(|| io::copy(&mut &broker, &mut &client));
                let _ = forward_frames(&client, &broker, &mut edit);
                let _ = broker.shutdown(Shutdown::Both);
            });
        }
    });
    url
}

fn forward_frames(mut client: &TcpStream, mut broker: &TcpStream, edit: &mut impl FnMut(&mut [u8])) -> io::Result<()> {
    broker.set_nodelay(true)?;
    let mut greeting = [0; 8];
    client.read_exact(&mut greeting)?;
    broker.write_all(&greeting)?;
    loop {
        let mut header = [0; 7];
        client.read_exact(&mut header)?;
        let [_, _, _, length @ ..] = header;
        let mut frame = header.to_vec();
        frame.resize(header.len() + u32::from_be_bytes(length) as usize + 1, 0);
        client.read_exact(&mut frame[header.len()..])?;
        edit(&mut frame);
        broker.write_all(&frame)?;
    }
}

/// Overwrites the first `old` with `new`, which has the same length, and says whether there was one.
pub fn replace(frame: &mut [u8], old: &[u8], new: &[u8]) -> bool {
    let Some(start) = frame.windows(old.len()).position(|bytes| bytes == old) else { return false };
    frame[start..start + old.len()].copy_from_slice(new);
    true
}
