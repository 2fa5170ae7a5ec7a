//! A client and a server of plain TCP, for the tests of the sandbox.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

/// Sends standard input, and prints the reply.
pub fn send(address: &str) -> io::Result<()> {
    let mut stream = TcpStream::connect(address)?;
    io::copy(&mut io::stdin(), &mut stream)?;
    stream.shutdown(Shutdown::Write)?;
    io::copy(&mut stream, &mut io::stdout()).map(drop)
}

/// Keeps all that it is sent, and answers each client with it.
pub fn store(address: &str) -> io::Result<()> {
    let mut kept = Vec::new();
    for stream in TcpListener::bind(address)?.incoming() {
        let mut stream = stream?;
        stream.read_to_end(&mut kept)?;
        stream.write_all(&kept)?;
    }
    Ok(())
}
