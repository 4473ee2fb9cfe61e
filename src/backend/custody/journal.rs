//! The record from which a run is swept. Each write is on disk before it is sent, and its outcome after.
//!
//! This is a stored format: add records and fields with defaults, and never rename or remove one.
//!
//! An `Intent` is the record that is made before a write is sent. Later records refer to the write by its id, which is
//! the position of its intent among the records.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::catalog::{ObjectType, Search};
use crate::model::ObjectId;
use crate::support::Problem;

const FORMAT_FOR_ACCOUNT: u32 = 2;
/// A release that knows only accounts must leave a server's journal alone, and say why.
const FORMAT_FOR_SERVER: u32 = 3;

/// The first line of a journal. Unknown fields are refused so that no other JSON file is mistaken for a journal, since
/// a sweep removes the journal's file.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Header {
    format: u32,
    /// The id of the AWS account, or the URL of the server.
    pub account: String,
    /// The value of the run's tag.
    pub tag: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    server: Option<ServerNote>,
}

/// The target of the server that a journal is for.
#[derive(Clone, Serialize, Deserialize)]
pub struct ServerNote {
    pub name: String,
    /// The target's entry, which names its credentials and does not hold them.
    pub entry: Value,
    /// The file that defines the target. It may hold the credentials.
    pub file: PathBuf,
}

/// A role in another account, which a program has assumed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Role {
    pub arn: String,
    pub external_id: Option<String>,
}

/// The collection of a server that a create adds an item to, and how that item can be told from the others.
#[derive(Clone, Serialize, Deserialize)]
pub struct Collection {
    /// The path that the create is sent to.
    pub path: String,
    /// The path that lists the collection.
    pub listing: String,
    /// The member of the create's body that names the item, or else holds the case's prefix.
    pub member: String,
    pub value: String,
}

/// The time in seconds since 1970.
pub fn now() -> u64 {
    let since = SystemTime::now().duration_since(UNIX_EPOCH);
    since.unwrap_or_default().as_secs()
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Record {
    /// The catalog's entry for a type, for the writes that follow.
    Type {
        name: String,
        entry: Value,
    },
    Write(Box<Intent>),
    /// The write succeeded. `objects` are what it made, and `others` are the names and ids of anything it made that no
    /// catalog entry describes.
    Done {
        write: u64,
        objects: Vec<ObjectId>,
        others: Vec<String>,
    },
    /// Cloud Control has accepted the write under this token.
    Accepted {
        write: u64,
        token: String,
    },
    Refused {
        write: u64,
    },
    /// The cloud has accepted the delete of what the write made, and may still be at work on it.
    Deleting {
        write: u64,
    },
    /// What the write made has been deleted, so whatever has its name later is not the run's.
    Gone {
        write: u64,
    },
    /// The digest of a server's object with a fixed name, as the run last left it. It is `None` while a write to the
    /// object is under way.
    Left {
        write: u64,
        digest: Option<String>,
    },
    /// The case failed, and its objects are to stay until a sweep by hand.
    Kept {
        case: String,
    },
}

/// What the journal records about a write before the write is sent.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Intent {
    pub id: u64,
    pub case: String,
    pub call: String,
    pub region: String,
    /// Seconds since 1970.
    pub at: u64,
    pub role: Option<Role>,
    /// Whether the write makes an object that must be deleted on its own, rather than with a parent.
    pub creates: bool,
    /// The catalog's name for that object's type, or its CloudFormation type.
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    /// The object that the write would make, whose name was free just before.
    pub free: Option<ObjectId>,
    pub names: Vec<String>,
    pub tagged: bool,
    /// The listing that finds the object if no response comes.
    #[serde(default)]
    pub search: Option<Search>,
    /// For Cloud Control, a text that only the case's objects have among their properties.
    #[serde(default)]
    pub mark: Option<String>,
    /// For a server, the collection in which the object can be found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub collection: Option<Collection>,
    /// The object is a part of another that the case made, and cannot outlive it.
    #[serde(default)]
    pub is_part: bool,
    /// The object is identified only by a name that anybody could have chosen.
    #[serde(default = "is_assumed")]
    pub has_fixed_name: bool,
}

/// The default for `has_fixed_name`. Journals of format 1 lack the field, and `true` makes a sweep more cautious.
fn is_assumed() -> bool {
    true
}

/// A run's journal. Its file is locked while the run lives, so that other sweeps skip it.
pub struct Journal {
    pub path: PathBuf,
    pub header: Header,
    inner: Mutex<Inner>,
}

struct Inner {
    /// A rehearsal's journal has no file.
    file: Option<File>,
    records: Vec<Record>,
    /// The entry that was last written for each type.
    types: HashMap<String, Value>,
    /// The offset after the last whole line, if a partial line follows. The file is truncated there before the next
    /// record is written.
    cut_at: Option<u64>,
    /// After one failure nothing more is written, since the file may end in half a line.
    failure: Option<String>,
}

/// Creates and returns a private subfolder of stackquake's state folder, such as the one for journals.
pub fn state_folder(name: &str) -> Result<PathBuf> {
    let Some(root) = state_root() else {
        bail!(Problem::new("this user has no home folder").hint("set STACKQUAKE_STATE"));
    };
    let folder = root.join(name);
    let made = fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder);
    made.with_context(|| format!("cannot make {}", folder.display()))?;
    Ok(folder)
}

/// `STACKQUAKE_STATE` if it is set, or else `stackquake` in the user's state or data folder.
fn state_root() -> Option<PathBuf> {
    if let Some(path) = std::env::var_os("STACKQUAKE_STATE")
        && !path.is_empty()
    {
        return Some(path.into());
    }
    let users_own = dirs::state_dir().or_else(dirs::data_local_dir)?;
    Some(users_own.join("stackquake"))
}

impl Journal {
    /// Creates and locks a new journal in the state folder. The run's tag defaults to the journal's name.
    pub fn create(account: &str, tag: Option<&str>, server: Option<ServerNote>) -> Result<Self> {
        let name = format!("{}-{:08x}", now(), rand::random::<u32>());
        let folder = state_folder("journals")?;
        let path = folder.join(format!("{name}.jsonl"));
        let header = Header {
            format: match server {
                Some(_) => FORMAT_FOR_SERVER,
                None => FORMAT_FOR_ACCOUNT,
            },
            account: account.into(),
            tag: tag.unwrap_or(&name).into(),
            server,
        };
        let file = create_locked(&path, &folder, &header)
            .with_context(|| format!("cannot write the journal {}", path.display()))?;
        Ok(Self::new(path, header, Some(file), Vec::new()))
    }

    /// A journal for a rehearsal, which is kept only in memory.
    pub fn unwritten(account: &str) -> Self {
        let header = Header {
            format: FORMAT_FOR_ACCOUNT,
            account: account.into(),
            tag: "rehearsal".into(),
            server: None,
        };
        Self::new(PathBuf::new(), header, None, Vec::new())
    }

    /// Opens a journal, or returns `None` if its run is still alive. A last line that was cut off is dropped: its write
    /// was never sent, or counts as one whose outcome is unknown. Opening does not change the file.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let name = path.display();
        let opened = File::options().read(true).append(true).open(path);
        let mut file = opened.with_context(|| format!("cannot open {name}"))?;
        if file.try_lock().is_err() {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let last_newline = bytes.iter().rposition(|byte| *byte == b'\n');
        let (whole, cut_off) = bytes.split_at(last_newline.map_or(0, |index| index + 1));
        let mut lines = whole.split_inclusive(|byte| *byte == b'\n');
        let header = read_header(lines.next().unwrap_or_default(), path)?;
        let mut records = Vec::new();
        for line in lines {
            // Lines count from 1 and the header is the first, hence the 2.
            let record = serde_json::from_slice(line)
                .with_context(|| format!("{name}:{}: damaged record", records.len() + 2))?;
            records.push(record);
        }
        if !may_start_record(cut_off) {
            bail!("{name}:{}: damaged record", records.len() + 2);
        }
        let journal = Self::new(path.to_owned(), header, Some(file), records);
        if !cut_off.is_empty() {
            journal.inner.lock().cut_at = Some(whole.len() as u64);
        }
        Ok(Some(journal))
    }

    /// Deletes the journal's file, if its path still leads to the file that was opened. A different file at that path
    /// is left alone. For a symlink, the target is deleted and the link stays.
    pub fn remove(&self) -> Result<()> {
        let own = match &self.inner.lock().file {
            Some(file) => file.metadata()?,
            None => return Ok(()),
        };
        let Ok(path) = fs::canonicalize(&self.path) else {
            return Ok(());
        };
        let found = fs::metadata(&path)?;
        if found.dev() == own.dev() && found.ino() == own.ino() {
            fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        Ok(())
    }

    fn new(path: PathBuf, header: Header, file: Option<File>, records: Vec<Record>) -> Self {
        let inner = Mutex::new(Inner {
            file,
            records,
            types: HashMap::new(),
            cut_at: None,
            failure: None,
        });
        Self {
            path,
            header,
            inner,
        }
    }

    /// Records a write that is about to be sent. Returns the write's id once the record is on disk.
    pub fn intend(
        &self,
        mut intent: Intent,
        object_type: Option<&ObjectType>,
    ) -> Result<u64, String> {
        let mut inner = self.inner.lock();
        if let Some(object_type) = object_type {
            inner.append_type(object_type)?;
        }
        let id = inner.records.len() as u64;
        intent.id = id;
        inner.append(Record::Write(intent.into()))?;
        Ok(id)
    }

    /// Adds a record. If the record cannot be written to disk, it is still kept in memory for the run's own sweep, and
    /// every later `intend` fails, which stops further writes.
    pub fn note(&self, record: Record) {
        let mut inner = self.inner.lock();
        if inner.append(record.clone()).is_err() {
            inner.records.push(record);
        }
    }

    pub fn account(&self) -> &str {
        &self.header.account
    }

    /// The target of the journal's server. `None` for the journal of an AWS account.
    pub fn server(&self) -> Option<&ServerNote> {
        self.header.server.as_ref()
    }

    pub fn records(&self) -> Vec<Record> {
        self.inner.lock().records.clone()
    }
}

impl Inner {
    /// Records a type's catalog entry, unless the type has no entry or the journal already holds the same one.
    fn append_type(&mut self, object_type: &ObjectType) -> Result<(), String> {
        let ObjectType { name, source, .. } = object_type;
        if source.is_null() || self.types.get(name) == Some(source) {
            return Ok(());
        }
        self.types.insert(name.clone(), source.clone());
        self.append(Record::Type {
            name: name.clone(),
            entry: source.clone(),
        })
    }

    /// Adds a record to the file and to the memory. After one failure, every call fails in the same way.
    fn append(&mut self, record: Record) -> Result<(), String> {
        if self.failure.is_none()
            && let Err(error) = self.write_to_file(&record)
        {
            self.failure = Some(format!("the journal cannot be written: {error}"));
        }
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        self.records.push(record);
        Ok(())
    }

    /// Appends a record to the file, after removing any partial last line. Does nothing in a rehearsal.
    fn write_to_file(&mut self, record: &Record) -> io::Result<()> {
        let Some(file) = &mut self.file else {
            return Ok(());
        };
        if let Some(length) = self.cut_at.take() {
            file.set_len(length)?;
        }
        write_line(file, record)
    }
}

/// Creates a journal's file in `folder`. The file is locked and given its header under a temporary name, and then
/// renamed, so a sweep never sees it unlocked or empty.
fn create_locked(path: &Path, folder: &Path, header: &Header) -> io::Result<File> {
    let draft = path.with_extension("new");
    let mut file = File::options()
        .append(true)
        .create_new(true)
        .mode(0o600)
        .open(&draft)?;
    file.lock()?;
    write_line(&mut file, header)?;
    fs::rename(draft, path)?;
    // Sync the folder too, so that the rename survives a crash.
    File::open(folder)?.sync_all()?;
    Ok(file)
}

/// Reads the first line of the journal at `path`.
fn read_header(line: &[u8], path: &Path) -> Result<Header> {
    let name = path.display();
    let header: Value = serde_json::from_slice(line).unwrap_or_default();
    if let Some(format) = header["format"].as_u64()
        && format > u64::from(FORMAT_FOR_SERVER)
    {
        bail!("{name}:1: journal format {format} needs a newer stackquake");
    }
    serde_json::from_value(header).with_context(|| format!("{name}:1: not a stackquake journal"))
}

/// Whether these bytes could be the start of a record whose write was cut off by a crash. Bytes from the first zero on
/// are ignored, since a file system may fill a lost write with zeros.
fn may_start_record(line: &[u8]) -> bool {
    let written = line.split(|byte| *byte == 0).next().unwrap_or_default();
    match serde_json::from_slice::<Record>(written) {
        Ok(_) => true,
        Err(error) => error.is_eof(),
    }
}

fn write_line(file: &mut File, value: &impl Serialize) -> io::Result<()> {
    file.write_all(&[serde_json::to_vec(value)?, b"\n".into()].concat())?;
    file.sync_data()
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = "{\"format\":1,\"account\":\"1\",\"tag\":\"t\"}\n";

    fn open(text: &str) -> Result<Option<Journal>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        Journal::open(file.path())
    }

    #[test]
    fn a_line_that_was_cut_off_is_dropped_and_a_damaged_or_newer_journal_is_refused() {
        let refused = "{\"refused\":{\"write\":0}}\n";
        assert_eq!(
            open(&format!("{HEADER}{refused}{{\"gon"))
                .unwrap()
                .unwrap()
                .records()
                .len(),
            1
        );
        let error = |text: &str| open(text).err().unwrap().to_string();
        assert!(error(&format!("{HEADER}x\n{refused}")).ends_with(":2: damaged record"));
        assert!(error(&HEADER.replace(":1,", ":4,")).contains("needs a newer"));
    }

    #[test]
    fn a_file_that_only_resembles_a_journal_is_refused_and_stays_as_it_is() {
        let texts = [
            "notes\n".to_owned(),
            HEADER.trim_end().to_owned(),
            HEADER.replace('}', ",\"owner\":\"me\"}"),
            format!("{HEADER}my notes"),
            format!("{HEADER}{{\"mine\":1}}"),
        ];
        for text in texts {
            let file = tempfile::NamedTempFile::new().unwrap();
            fs::write(&file, &text).unwrap();
            assert!(Journal::open(file.path()).is_err(), "{text}");
            assert_eq!(fs::read_to_string(&file).unwrap(), text);
        }
    }

    #[test]
    fn a_line_that_was_cut_off_stays_until_the_next_record_takes_its_place() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let text = format!("{HEADER}{{\"gone\":{{\"wr\0\0");
        fs::write(&file, &text).unwrap();
        let journal = Journal::open(file.path()).unwrap().unwrap();
        assert_eq!(fs::read_to_string(&file).unwrap(), text);
        journal.note(Record::Gone { write: 1 });
        assert_eq!(
            fs::read_to_string(&file).unwrap(),
            format!("{HEADER}{{\"gone\":{{\"write\":1}}}}\n")
        );
    }

    #[test]
    fn only_the_file_that_was_opened_is_removed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("run.jsonl");
        fs::write(&path, HEADER).unwrap();
        let journal = Journal::open(&path).unwrap().unwrap();
        let moved = folder.path().join("moved");
        fs::rename(&path, &moved).unwrap();
        fs::write(&path, "mine").unwrap();
        journal.remove().unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "mine");
        fs::rename(&moved, &path).unwrap();
        journal.remove().unwrap();
        assert!(!path.exists());
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_full_disk_stops_every_later_write() {
        let journal = open(HEADER).unwrap().unwrap();
        assert_eq!(journal.intend(Intent::default(), None), Ok(0));
        let room = journal
            .inner
            .lock()
            .file
            .replace(File::options().write(true).open("/dev/full").unwrap());
        assert!(
            journal
                .intend(Intent::default(), None)
                .unwrap_err()
                .contains("No space")
        );
        journal.inner.lock().file = room;
        assert!(journal.intend(Intent::default(), None).is_err());
    }
}
