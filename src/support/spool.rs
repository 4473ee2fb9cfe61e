//! Bodies of any size: a large one goes through a file, so that it costs no memory of its own.
//!
//! A *body* is that of an HTTP request or response. To *decode* it is to parse it into a call's parameters or output.

use anyhow::Result;
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Body;
use tokio::io::AsyncWriteExt;

/// A body above this is an object's content, and is passed on without being decoded.
pub const LARGE: usize = 8 << 20;

/// Reads a body to its end. Once it has grown large it is written to a file, which is then mapped into memory.
pub async fn collect<B>(body: B) -> Result<Bytes>
where
    B: Body<Data = Bytes>,
    B::Error: std::error::Error + Send + Sync + 'static,
{
    let mut body = std::pin::pin!(body);
    let mut buffer = Vec::new();
    let mut file = None;
    while let Some(frame) = body.frame().await {
        buffer.extend(frame?.into_data().unwrap_or_default());
        if file.is_none() && buffer.len() > LARGE {
            file = Some(tokio::fs::File::from_std(tempfile::tempfile()?));
        }
        if let Some(file) = &mut file {
            file.write_all(&std::mem::take(&mut buffer)).await?;
        }
    }
    let Some(mut file) = file else {
        return Ok(buffer.into());
    };
    file.flush().await?;
    // SAFETY: the file has no name, so nothing else can change it.
    Ok(Bytes::from_owner(unsafe { memmap2::Mmap::map(&file) }?))
}

/// Returns the body for decoding, or no bytes if it is larger than `LARGE`.
pub fn decodable(body: &Bytes) -> Bytes {
    if body.len() > LARGE {
        Bytes::new()
    } else {
        body.clone()
    }
}

/// Reads a response's whole body, and drops the headers and extensions that describe only its connection.
pub async fn whole_response<B>(response: http::Response<B>) -> Result<http::Response<Bytes>>
where
    B: Body<Data = Bytes, Error: std::error::Error + Send + Sync + 'static>,
{
    let (mut head, body) = response.into_parts();
    head.headers.remove(http::header::CONNECTION);
    head.headers.remove(http::header::TRANSFER_ENCODING);
    head.extensions.clear();
    head.version = http::Version::HTTP_11;
    Ok(http::Response::from_parts(head, collect(body).await?))
}

#[cfg(test)]
mod tests {
    use http_body_util::StreamBody;
    use hyper::body::Frame;

    use super::*;

    #[tokio::test]
    async fn a_large_body_comes_through_whole_and_is_not_decoded() {
        let chunks: Vec<_> = (0..20u8)
            .map(|byte| Bytes::from(vec![byte; 1 << 20]))
            .collect();
        let frames = chunks
            .iter()
            .map(|chunk| std::io::Result::Ok(Frame::data(chunk.clone())));
        let whole = collect(StreamBody::new(futures::stream::iter(frames)))
            .await
            .unwrap();
        assert!(whole == chunks.concat() && decodable(&whole).is_empty());
    }
}
