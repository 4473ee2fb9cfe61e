//! A Python script beside this file, spoken to in lines of JSON.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use serde_json::{Value, json};

pub struct Peer {
    child: Child,
    lines: BufReader<ChildStdout>,
}

impl Peer {
    pub fn start(script: &str, arguments: &[&str]) -> Peer {
        let mut child = Command::new(&super::python().interpreter)
            .arg("-B")
            .arg(
                Path::new(env!("CARGO_MANIFEST_DIR"))
                    .join("src/api/aws/tests")
                    .join(script),
            )
            .args(arguments)
            .env_clear()
            .envs([
                ("AWS_CONFIG_FILE", "/dev/null"),
                ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
            ])
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Peer {
            lines: BufReader::new(child.stdout.take().unwrap()),
            child,
        }
    }

    pub fn send(&mut self, message: &Value) {
        self.child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(format!("{message}\n").as_bytes())
            .unwrap();
    }

    pub fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.lines.read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect("the script answers")
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn request_to_json(request: &Request<Bytes>) -> Value {
    let mut message = to_json(request.headers(), request.body());
    message["method"] = request.method().as_str().into();
    message["url"] = request.uri().to_string().into();
    message
}

pub fn response_to_json(response: &Response<Bytes>) -> Value {
    let mut message = to_json(response.headers(), response.body());
    message["status"] = response.status().as_u16().into();
    message
}

fn to_json(headers: &HeaderMap, body: &[u8]) -> Value {
    let headers = headers
        .iter()
        .map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes())));
    json!({ "headers": headers.collect::<Value>(), "body": BASE64_STANDARD.encode(body) })
}

pub fn request_from_json(message: &Value) -> Request<Bytes> {
    let (headers, body) = from_json(message);
    let builder = Request::builder().method(message["method"].as_str().unwrap());
    let mut request = builder
        .uri(message["url"].as_str().unwrap())
        .body(body)
        .unwrap();
    *request.headers_mut() = headers;
    request
}

pub fn response_from_json(message: &Value) -> Response<Bytes> {
    let (headers, body) = from_json(message);
    let mut response = Response::builder()
        .status(message["status"].as_u64().unwrap() as u16)
        .body(body)
        .unwrap();
    *response.headers_mut() = headers;
    response
}

fn from_json(message: &Value) -> (HeaderMap, Bytes) {
    let headers = message["headers"].as_object().unwrap().iter();
    let headers = headers.map(|(name, value)| {
        (
            name.parse().unwrap(),
            value.as_str().unwrap().parse().unwrap(),
        )
    });
    (
        headers.collect(),
        BASE64_STANDARD
            .decode(message["body"].as_str().unwrap())
            .unwrap()
            .into(),
    )
}
