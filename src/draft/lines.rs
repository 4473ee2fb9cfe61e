//! Splits a pasted log into clean records, in memory that does not grow with the log.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::sync::LazyLock;

use encoding_rs_io::DecodeReaderBytesBuilder;
use regex::Regex;

use crate::support::pattern;

/// Of a longer line only the start and the end are kept, which is where its fields are.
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
    /// Whether it is from an engine's log, and not from the text around one.
    pub fn is_stamped(&self) -> bool {
        STAMP
            .find(&self.text[..self.text.floor_char_boundary(LONGEST_PREFIX)])
            .is_some()
    }
}

/// `each_line` sees every line without its margin and with it, also those that a long record has no room for.
pub(super) fn read(
    input: impl Read,
    mut each_line: impl FnMut(&str, &str),
    mut each_record: impl FnMut(&Record),
) -> io::Result<()> {
    let (mut input, mut bytes, mut record) = (
        BufReader::with_capacity(LONGEST_LINE, decoded(input)?),
        Vec::new(),
        Record::default(),
    );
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
        let (line, is_start) = match STAMP.find(&plain[..plain.floor_char_boundary(LONGEST_PREFIX)])
        {
            Some(stamp) => relayed(&plain[stamp.start()..], &record)
                .map_or((&plain[stamp.start()..], true), |rest| (rest, false)),
            None => {
                let line = &plain[MARGIN.find(&plain).map_or(0, |margin| margin.end())..];
                (line, ERROR_START.is_match(line))
            }
        };
        each_line(line, &plain);
        if is_start || record.text.len() > LONGEST_RECORD {
            each_record(&record);
            record.text.clear();
            record.line = number;
        }
        // A body's lines start with a bar, and the fields that follow them matter more.
        if record.text.len() < LONGEST_LINE || !line.starts_with('|') {
            record.text.push_str(line.trim_end());
            record.text.push('\n');
        }
    }
    each_record(&record);
    Ok(())
}

/// Providers before 4.0 have each line of a request or a response stamped by the engine, as a record of its own.
fn relayed<'a>(line: &'a str, record: &Record) -> Option<&'a str> {
    let (_, rest) = line.split_once(".terraform-provider-")?.1.split_once(':')?;
    let (head, _) = record.text.split_once('\n')?;
    let is_open = head.ends_with("Details:") && !record.text.contains("\n-----");
    Some(rest.trim_start())
        .filter(|rest| !STAMP.is_match(rest) && (is_open || rest.starts_with("status code: ")))
}

/// UTF-16 is told by its byte order mark, or else by the zero bytes of its ASCII.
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

fn next_line(input: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    while input
        .by_ref()
        .take(LONGEST_LINE as u64)
        .read_until(b'\n', line)?
        > 0
        && !line.ends_with(b"\n")
    {
        let kept_start = line.len().min(LONGEST_LINE);
        line.drain(kept_start..line.len().saturating_sub(LONGEST_LINE).max(kept_start));
    }
    Ok(!line.is_empty())
}
