//! Splits a pasted log into clean records, in memory that does not grow with the log.
//!
//! A *record* is one message of the log, with the lines that continue it. A *stamp* is the time and level with which an
//! engine starts a record, or the `{"@` of a JSON log. A line's *margin* is what was put before it, such as a CI
//! timestamp, Markdown's `>` or the box round an error.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::sync::LazyLock;

use encoding_rs_io::DecodeReaderBytesBuilder;
use regex::Regex;

use crate::support::pattern;

/// How many bytes are kept from each end of a very long line. A line's fields are at its start and its end.
const LONGEST_LINE: usize = 32 << 10;
const LONGEST_RECORD: usize = 8 * LONGEST_LINE;
/// No prefix that a CI system adds is longer.
const LONGEST_PREFIX: usize = 200;

static STAMP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?-u)\d{4}[-/]\d\d[-/]\d\d[T ][\d:.+Z-]+ \[(TRACE|DEBUG|INFO|WARN|ERROR)\]|\{"@"#)
});
/// Colours, also as they look once pasted.
static COLOUR: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(\x1b|␛|\^\[|\\u001b)\[[\d;]*[mK]|\[\d+(;\d+)*m"));
/// Markdown's quotes, the stamps of CI systems and Terragrunt, and the box round an error, also as Windows garbles it.
static MARGIN: LazyLock<Regex> = LazyLock::new(|| {
    let stamp = r"([^\t]*\t[^\t]*\t|\d+ )?\[?(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d[\d.]*Z?\]?( \d\d[OE]\+?| STD\w+ +\S+:)?";
    pattern(&format!(
        r"^(\s|>|##\[\w+\]|::\w+::|{stamp}|[│╷╵]|Γöé|Γò[╖╡]|â”‚|â•[·µ])*"
    ))
});
static ERROR_START: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(\w+ )?[Ee]rror:|^\* |^```|^panic: |^fatal error: |^#{1,4} |^aws(-native)?:\w+:\w+ \(|^Interrupt received",
    )
});

/// One message of the log, with the lines that continue it.
#[derive(Default)]
pub(super) struct Record {
    pub line: usize,
    pub text: String,
}

impl Record {
    /// Whether the record is from an engine's log, and not from the text around one.
    pub fn is_stamped(&self) -> bool {
        is_stamped(&self.text)
    }
}

/// Whether a text starts as a record of an engine's log does.
pub(super) fn is_stamped(text: &str) -> bool {
    stamp_position(text).is_some()
}

/// Reads a log, and hands on its lines and its records.
///
/// `each_line` gets two forms of every line: without its margin (what CI or Markdown put before it), and the same with its
/// indentation kept. It also gets the lines that a long record has no room for.
pub(super) fn read(
    input: impl Read,
    mut each_line: impl FnMut(&str, &str),
    mut each_record: impl FnMut(&Record),
) -> io::Result<()> {
    let mut input = BufReader::with_capacity(LONGEST_LINE, decoded(input)?);
    let mut bytes = Vec::new();
    let mut record = Record::default();
    for number in 1.. {
        if !next_line(&mut input, &mut bytes)? {
            break;
        }
        let raw = String::from_utf8_lossy(&bytes);
        if number == 1 && !raw.ends_with('\n') && raw.trim_end().contains('\r') {
            return Err(io::Error::other(
                "its lines end in bare carriage returns; save it with LF or CRLF",
            ));
        }
        let plain = if raw.contains('[') {
            COLOUR.replace_all(&raw, "")
        } else {
            Cow::from(&*raw)
        };
        let (line, is_start) = without_margin(&plain, &record);
        each_line(line, with_indentation(&plain, line));
        if is_start || record.text.len() > LONGEST_RECORD {
            each_record(&record);
            record.text.clear();
            record.line = number;
        }
        // Once a record is long, drop the lines of its body, which start with `|`, to leave room for the fields that
        // follow.
        if record.text.len() < LONGEST_LINE || !line.starts_with('|') {
            record.text.push_str(line.trim_end());
            record.text.push('\n');
        }
    }
    each_record(&record);
    Ok(())
}

/// Extends `content`, which is the end of `line`, over the spaces before it. A margin is followed by one space of its own.
fn with_indentation<'a>(line: &'a str, content: &str) -> &'a str {
    let margin = line[..line.len() - content.len()].trim_end();
    let rest = &line[margin.len()..];
    if margin.is_empty() {
        return rest;
    }
    rest.strip_prefix(' ').unwrap_or(rest)
}

/// Where the time and the level of an engine's log start in a line.
fn stamp_position(line: &str) -> Option<usize> {
    let head = &line[..line.floor_char_boundary(LONGEST_PREFIX)];
    STAMP.find(head).map(|stamp| stamp.start())
}

/// A line without its margin, such as a CI timestamp, and whether the line starts a new record after `current`.
fn without_margin<'a>(line: &'a str, current: &Record) -> (&'a str, bool) {
    let Some(start) = stamp_position(line) else {
        let margin_end = MARGIN.find(line).map_or(0, |margin| margin.end());
        let line = &line[margin_end..];
        return (line, ERROR_START.is_match(line));
    };
    let stamped = &line[start..];
    match relayed(stamped, current) {
        Some(continuation) => (continuation, false),
        None => (stamped, true),
    }
}

/// Returns the provider's own text in a stamped line, if that text continues `record`. Providers before 4.0 have each
/// line of a request or a response stamped by the engine. Returns `None` if the line is not a provider's, if its text
/// has a stamp of its own, or if it neither continues an unfinished request or response nor gives a status code.
fn relayed<'a>(line: &'a str, record: &Record) -> Option<&'a str> {
    let (_, from_provider) = line.split_once(".terraform-provider-")?;
    let (_, rest) = from_provider.split_once(':')?;
    let rest = rest.trim_start();
    let (head, _) = record.text.split_once('\n')?;
    // The old SDK's dump of a request or a response starts with "Details:", and ends at a line of dashes.
    let is_open = head.ends_with("Details:") && !record.text.contains("\n-----");
    let continues_record = is_open || rest.starts_with("status code: ");
    if !continues_record || STAMP.is_match(rest) {
        return None;
    }
    Some(rest)
}

/// The input as UTF-8. UTF-16 is told by its byte order mark, or else by the zero bytes of its ASCII.
fn decoded(mut input: impl Read) -> io::Result<impl Read> {
    let mut head = Vec::new();
    input.by_ref().take(4).read_to_end(&mut head)?;
    let encoding = match head[..] {
        [1..=255, 0, 1..=255, 0] => Some(encoding_rs::UTF_16LE),
        [0, 1..=255, 0, 1..=255] => Some(encoding_rs::UTF_16BE),
        _ => None,
    };
    Ok(DecodeReaderBytesBuilder::new()
        .encoding(encoding)
        .build(Cursor::new(head).chain(input)))
}

/// Reads the next line, and says whether there was one. The middle of a very long line is dropped.
fn next_line(input: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    loop {
        let mut piece = input.by_ref().take(LONGEST_LINE as u64);
        let bytes_read = piece.read_until(b'\n', line)?;
        if bytes_read == 0 || line.ends_with(b"\n") {
            return Ok(!line.is_empty());
        }
        if line.len() > 2 * LONGEST_LINE {
            line.drain(LONGEST_LINE..line.len() - LONGEST_LINE);
        }
    }
}
