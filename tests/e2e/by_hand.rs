//! A server that a test starts itself, as a user would before running stackquake.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

pub struct Server {
    process: Child,
    port: u16,
}

pub fn free_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap().port()
}

impl Server {
    /// Starts a server that listens at `port`, and waits for it to print `ready`.
    pub fn start(command: &mut Command, port: u16, ready: &str) -> Self {
        let mut server = Self {
            process: command.stdout(Stdio::piped()).spawn().unwrap(),
            port,
        };
        let mut log = BufReader::new(server.process.stdout.take().unwrap()).lines();
        assert!(log.any(|line| line.unwrap().contains(ready)));
        std::thread::spawn(move || log.count());
        server
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Sends a request with one header, and returns the whole response.
    pub fn send(&self, method: &str, path: &str, header: &str, body: &str) -> String {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        let head = format!("{header}\r\nContent-Length: {}", body.len());
        write!(stream, "{method} {path} HTTP/1.0\r\n{head}\r\n\r\n{body}").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response
    }

    /// The body of the response to a read.
    pub fn read(&self, path: &str, header: &str) -> String {
        let response = self.send("GET", path, header, "");
        response.split_once("\r\n\r\n").unwrap().1.to_owned()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
