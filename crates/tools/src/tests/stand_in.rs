//! A provider registry on loopback. It has `acme/widget`, whose executable holds its own version. It is also a mirror of
//! providers under `/providers/`, and a conda channel under `/channel/`.

use std::io::{Cursor, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::task::JoinSet;

use crate::registry::platform;

const VERSIONS: [&str; 7] = [
    "0.9.0",
    "1.0.0",
    "1.1.0",
    "1.3.0",
    "2.0.0",
    "2.1.0",
    "3.0.0-beta1",
];

/// The hash of the files in the archive of version 1.1.0, by the scheme of Go's `dirhash`, which lock files use.
const H1_OF_1_1_0: &str = "h1:Wp8ETomFitlxe654jX8PC/N3HnZJ6W5Z110jVtDH/pA=";

#[derive(Default)]
pub struct State {
    pub requests: AtomicUsize,
    pub downloads: AtomicUsize,
    /// Answers everything with 503.
    pub down: AtomicBool,
    /// Responds to every other request with 503, starting with the first.
    pub flaky: AtomicBool,
    pub wrong_checksum: AtomicBool,
    /// Stops the next download halfway, notifies `stalled`, and hangs up on `hang_up`.
    pub stall: AtomicBool,
    pub stalled: Notify,
    pub hang_up: Notify,
}

pub struct StandIn {
    pub url: String,
    pub state: Arc<State>,
    _server: JoinSet<()>,
}

impl StandIn {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(State::default());
        let shared = state.clone();
        let mut server = JoinSet::new();
        server.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                connections.spawn(serve(stream, shared.clone()));
            }
        });
        Self {
            url,
            state,
            _server: server,
        }
    }
}

async fn serve(mut stream: TcpStream, state: Arc<State>) -> std::io::Result<()> {
    let mut lines = BufReader::new(&mut stream).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    while lines
        .next_line()
        .await?
        .is_some_and(|header| !header.is_empty())
    {}
    let earlier_requests = state.requests.fetch_add(1, SeqCst);
    let is_flaking = state.flaky.load(SeqCst) && earlier_requests.is_multiple_of(2);
    let path = request.split(' ').nth(1).unwrap_or_default();
    let (status, body) = match answer(path, &state) {
        _ if state.down.load(SeqCst) || is_flaking => (503, Vec::new()),
        Some(body) => (200, body),
        None => (404, Vec::new()),
    };
    let head = format!(
        "HTTP/1.1 {status} -\r\ncontent-length: {}\r\nconnection: close\r\n\r\n",
        body.len()
    );
    stream.write_all(head.as_bytes()).await?;
    if path.starts_with("/files/") && state.stall.swap(false, SeqCst) {
        stream.write_all(&body[..body.len() / 2]).await?;
        state.stalled.notify_one();
        state.hang_up.notified().await;
        return Ok(());
    }
    stream.write_all(&body).await
}

fn answer(path: &str, state: &State) -> Option<Vec<u8>> {
    let (os, arch) = platform();
    let document = match path.split('/').skip(1).collect::<Vec<_>>()[..] {
        [".well-known", "terraform.json"] => json!({ "providers.v1": "/api/" }),
        ["api", "acme", "widget", "versions"] => {
            let release = |version, os| json!({ "version": version, "platforms": [{ "os": os, "arch": arch }] });
            let releases = VERSIONS.iter().map(|version| release(*version, os));
            json!({ "versions": releases.chain([release("2.2.0", "plan9")]).collect::<Vec<_>>() })
        }
        ["api", "acme", "widget", version, "download", o, a] if (o, a) == (os, arch) => {
            let published = archive(if state.wrong_checksum.load(SeqCst) {
                "other"
            } else {
                version
            });
            json!({ "download_url": format!("/files/{version}"), "shasum": hex::encode(Sha256::digest(published)) })
        }
        ["providers", "registry.terraform.io", "acme", "widget", file] => mirror_document(file)?,
        ["channel", subdir, "repodata.json"] => {
            let record = json!({
                "name": "opentofu", "version": "0.0.7", "build": "0", "build_number": 0, "subdir": subdir,
                "sha256": "0".repeat(64),
            });
            json!({ "info": { "subdir": subdir }, "packages": { "opentofu-0.0.7-0.tar.bz2": record } })
        }
        ["channel", _, "opentofu-0.0.7-0.tar.bz2"] => return Some(b"not the package".to_vec()),
        ["files", version] => {
            state.downloads.fetch_add(1, SeqCst);
            return Some(archive(version));
        }
        _ => return None,
    };
    Some(document.to_string().into_bytes())
}

/// A file of the mirror. Version 1.0.0 has the hash of another version, and 2.2.0 is built for another platform.
fn mirror_document(file: &str) -> Option<serde_json::Value> {
    let (os, arch) = platform();
    let release = |os: &str, version: &str| {
        let package = json!({ "url": format!("/files/{version}"), "hashes": [H1_OF_1_1_0] });
        json!({ "archives": { format!("{os}_{arch}"): package } })
    };
    match file.strip_suffix(".json")? {
        "index" => Some(json!({ "versions": { "1.0.0": {}, "1.1.0": {}, "2.2.0": {} } })),
        "2.2.0" => Some(release("plan9", "2.2.0")),
        version => Some(release(os, version)),
    }
}

fn archive(version: &str) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options =
        zip::write::SimpleFileOptions::default().last_modified_time(zip::DateTime::default());
    let executable = format!("terraform-provider-widget_v{version}_x5");
    for (name, content) in [
        ("LICENSE.txt", "longer than the executable"),
        (&executable, version),
    ] {
        zip.start_file(name, options).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}
