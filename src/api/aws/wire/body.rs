//! Takes the content codings off a body.
//!
//! A *coding* is an item of `Content-Encoding`, such as `gzip`. The `aws-chunked` coding, or *framing*, splits a body
//! into chunks, each after a line with its size. *Trailers* are the headers that follow the last chunk.

use std::borrow::Cow;
use std::io::Read;

use flate2::read::GzDecoder;
use http::HeaderMap;

use super::message::{Pairs, header};

/// The most bytes that are unpacked from a gzip body. No API document is this big, but a small gzip stream can be.
const MAX_UNPACKED: u64 = 64 << 20;

pub fn codings(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lines = headers
        .get_all("content-encoding")
        .iter()
        .filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).map(str::trim)
}

/// The body without `aws-chunked` framing. Gzip is not undone, since it may be part of a stored object.
pub fn unframed<'a>(headers: &HeaderMap, body: &'a [u8]) -> Result<Cow<'a, [u8]>, String> {
    let chunked = codings(headers).any(|coding| coding == "aws-chunked")
        || header(headers, "x-amz-content-sha256")
            .is_some_and(|hash| hash.starts_with("STREAMING-"));
    // A response can carry the header that its object was stored with, and no framing.
    let is_request = headers.contains_key("x-amz-decoded-content-length");
    Ok(if chunked && is_request {
        unchunk(body)?.0.into()
    } else {
        body.into()
    })
}

/// The body without any coding.
pub fn decoded<'a>(headers: &HeaderMap, body: &'a [u8]) -> Result<Cow<'a, [u8]>, String> {
    let body = unframed(headers, body)?;
    if body.is_empty() || !codings(headers).any(|coding| coding == "gzip") {
        return Ok(body);
    }
    let mut unpacked = Vec::new();
    let mut decoder = GzDecoder::new(&*body).take(MAX_UNPACKED);
    decoder
        .read_to_end(&mut unpacked)
        .map_err(|error| error.to_string())?;
    Ok(unpacked.into())
}

/// The content and the trailers of an `aws-chunked` body.
pub fn unchunk(mut rest: &[u8]) -> Result<(Vec<u8>, Pairs), String> {
    let mut content = Vec::new();
    loop {
        let (chunk, after) = next_chunk(rest).ok_or("the aws-chunked body is malformed")?;
        if chunk.is_empty() {
            return Ok((content, trailers(after)));
        }
        content.extend_from_slice(chunk);
        rest = after.strip_prefix(b"\r\n").unwrap_or(after);
    }
}

fn trailers(bytes: &[u8]) -> Pairs {
    let mut trailers = Pairs::new();
    for line in String::from_utf8_lossy(bytes).lines() {
        if let Some((name, value)) = line.split_once(':') {
            trailers.push((name.into(), value.trim().into()));
        }
    }
    trailers
}

/// Splits off a chunk, which follows a line that gives its size in hexadecimal. Returns the chunk and the bytes after
/// it, or `None` if the size is malformed or the chunk is cut short.
fn next_chunk(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let line_end = bytes.iter().position(|byte| *byte == b'\n')?;
    let (line, rest) = bytes.split_at(line_end + 1);
    let size = str::from_utf8(line).ok()?.split(';').next()?.trim();
    rest.split_at_checked(usize::from_str_radix(size, 16).ok()?)
}
