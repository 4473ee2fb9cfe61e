//! Finds declarations in the packages of a Go module. A file is parsed only when a name that it holds is wanted.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use itertools::Itertools;
use stackquake_judge::support::{Place, Problem, place_in};

use super::parse;
use super::syntax::{Declaration, Import, Name};

/// A larger file is not read.
const LARGEST_FILE: u64 = 16 << 20;

pub struct Repository {
    root: PathBuf,
    /// The module's path, which starts the import path of each of its packages.
    module: String,
    folders: RefCell<HashMap<PathBuf, Rc<Folder>>>,
    /// The files that could not be read or are not valid Go.
    pub problems: RefCell<Vec<Problem>>,
}

/// What the code of one file can refer to.
pub struct Home {
    pub path: PathBuf,
    pub imports: Vec<Import>,
    /// The file is in a package whose name ends in `_test`, which is apart from the package that it tests.
    pub is_external_test: bool,
    text: Rc<str>,
    line_starts: OnceCell<Vec<usize>>,
}

impl Home {
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// The place of one of the file's lines, without its indent.
    pub fn place(&self, line: u32) -> Place {
        let line_starts = self.line_starts.get_or_init(|| {
            let newlines = self.text.match_indices('\n');
            [0].into_iter()
                .chain(newlines.map(|(at, _)| at + 1))
                .collect()
        });
        let rest = &self.text[line_starts[line as usize - 1]..];
        let text = rest.lines().next().unwrap_or_default();
        let indent = text.len() - text.trim_start().len();
        Place {
            line: line as usize,
            ..place_in(&self.path.display().to_string(), text, indent, text.len())
        }
    }

    pub fn is_test(&self) -> bool {
        is_test_file(&self.path)
    }

    /// The import path of the package that the file calls `name`.
    pub fn imported(&self, name: &str) -> Option<&Name> {
        let import = self.imports.iter().find(|import| import.name == name)?;
        Some(&import.path)
    }
}

/// A declaration, with the file that it is in.
#[derive(Clone)]
pub struct Declared {
    pub name: Name,
    pub declaration: Declaration,
    pub home: Rc<Home>,
}

/// The Go files of one folder, and the declarations of those that have been parsed.
#[derive(Default)]
struct Folder {
    sources: Vec<Source>,
    /// The key also says whether the declaration is in an external test package. `None` notes a search that failed.
    declarations: RefCell<HashMap<(Name, bool), Option<Declared>>>,
}

struct Source {
    path: PathBuf,
    text: Rc<str>,
    declarations: OnceCell<Vec<Declared>>,
}

pub fn is_test_file(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(b"_test.go")
}

impl Repository {
    pub fn new(root: &Path, module: &str) -> Self {
        Self {
            root: root.to_owned(),
            module: module.to_owned(),
            folders: RefCell::default(),
            problems: RefCell::default(),
        }
    }

    pub fn module(&self) -> &str {
        &self.module
    }

    /// The folder of the package with this import path. `None` if the package belongs to another module.
    pub fn folder_of(&self, import_path: &str) -> Option<PathBuf> {
        let within = Path::new(import_path).strip_prefix(&self.module).ok()?;
        let stays_inside = within.iter().all(|part| part != "..");
        stays_inside.then(|| self.root.join(within))
    }

    /// Finds a declaration in a folder's package, or else in its external test package.
    pub fn find(&self, folder: &Path, is_external_test: bool, name: &Name) -> Option<Declared> {
        let folder = self.folder(folder);
        let key = (name.clone(), is_external_test);
        let found = self.search(&folder, &key, is_external_test);
        if found.is_none() {
            folder.declarations.borrow_mut().insert(key, None);
        }
        found
    }

    /// Finds a declaration in the test files of the package that `home` is in.
    pub fn find_in_tests(&self, home: &Home, name: &Name) -> Option<Declared> {
        let key = (name.clone(), home.is_external_test);
        let found = self.search(&self.folder(home.folder()), &key, true);
        found.filter(|declared| declared.home.is_test())
    }

    /// Parses the files that may declare a name, until one of them does.
    fn search(&self, folder: &Folder, key: &(Name, bool), only_in_tests: bool) -> Option<Declared> {
        // Of a method's name, only the part after the dot is in the source.
        let word = key.0.rsplit('.').next()?;
        for source in &folder.sources {
            if let Some(known) = folder.declarations.borrow().get(key) {
                return known.clone();
            }
            let is_candidate = source.declarations.get().is_none()
                && (!only_in_tests || is_test_file(&source.path))
                && may_declare(&source.text, word);
            if is_candidate {
                self.parse(folder, source);
            }
        }
        folder.declarations.borrow().get(key)?.clone()
    }

    /// The declarations of those test files in a folder whose text is `wanted`, in the order of the source.
    pub fn test_declarations(&self, folder: &Path, wanted: impl Fn(&str) -> bool) -> Vec<Declared> {
        let folder = self.folder(folder);
        let mut found = Vec::new();
        for source in &folder.sources {
            if is_test_file(&source.path) && wanted(&source.text) {
                found.extend_from_slice(self.parse(&folder, source));
            }
        }
        found
    }

    /// Whether the text of one of a folder's test files passes a test.
    pub fn any_test_file(&self, folder: &Path, test: impl Fn(&str) -> bool) -> bool {
        let folder = self.folder(folder);
        let mut sources = folder.sources.iter();
        sources.any(|source| is_test_file(&source.path) && test(&source.text))
    }

    /// Frees what has been read from a folder.
    pub fn forget(&self, folder: &Path) {
        self.folders.borrow_mut().remove(folder);
    }

    fn folder(&self, path: &Path) -> Rc<Folder> {
        if let Some(folder) = self.folders.borrow().get(path) {
            return folder.clone();
        }
        let entries = std::fs::read_dir(path).into_iter().flatten().flatten();
        let mut folder = Folder::default();
        for file in entries.map(|entry| entry.path()).sorted() {
            if file.extension().is_some_and(|extension| extension == "go") {
                match read_source(file) {
                    Ok(source) => folder.sources.push(source),
                    Err(problem) => self.problems.borrow_mut().push(problem),
                }
            }
        }
        let folder = Rc::new(folder);
        self.folders
            .borrow_mut()
            .insert(path.to_owned(), folder.clone());
        folder
    }

    /// Parses a file once, and adds its declarations to those of its folder.
    fn parse<'s>(&self, folder: &Folder, source: &'s Source) -> &'s [Declared] {
        source.declarations.get_or_init(|| {
            let file = parse::file(&source.text);
            let home = Rc::new(Home {
                path: source.path.clone(),
                imports: file.imports,
                is_external_test: file.package.ends_with("_test"),
                text: source.text.clone(),
                line_starts: OnceCell::new(),
            });
            if let Some(line) = file.invalid_line {
                let problem = Problem::new("this is not valid Go, so tests may be missing")
                    .at(home.place(line))
                    .hint("`gofmt -e` on the file says what is wrong");
                self.problems.borrow_mut().push(problem);
            }
            let mut by_name = folder.declarations.borrow_mut();
            let mut all = Vec::new();
            // A generator's program may stand beside a package, and is no part of it.
            if file.package == "main" && home.folder() != self.root {
                return all;
            }
            for (name, declaration) in file.declarations {
                let key = (name.clone(), home.is_external_test);
                let declared = Declared {
                    name,
                    declaration,
                    home: home.clone(),
                };
                by_name.insert(key, Some(declared.clone()));
                all.push(declared);
            }
            all
        })
    }
}

/// The part of a line that comes before this offset in a source.
pub fn line_before(source: &str, offset: usize) -> &str {
    source[..offset].rsplit('\n').next().unwrap_or_default()
}

/// Whether a source has a name where it could be declared: after a keyword or a method's receiver, at the start of a
/// line in a group of declarations, or after other names.
fn may_declare(source: &str, name: &str) -> bool {
    let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    source.match_indices(name).any(|(start, _)| {
        let before = &source[..start];
        if before.ends_with(is_in_name) || source[start + name.len()..].starts_with(is_in_name) {
            return false;
        }
        let before = before.trim_end_matches([' ', '\t']);
        let mut keywords = ["func", "var", "const", "type", "var (", "const (", "type ("].iter();
        before.ends_with(['\n', ',', ')', ';', '/'])
            || keywords.any(|keyword| before.ends_with(keyword))
    })
}

fn read_source(path: PathBuf) -> Result<Source, Problem> {
    Ok(Source {
        text: read_text(&path)?.into(),
        path,
        declarations: OnceCell::new(),
    })
}

pub fn read_text(path: &Path) -> Result<String, Problem> {
    let unreadable = |why: String| Problem::new(format!("cannot read {}: {why}", path.display()));
    let metadata = std::fs::metadata(path).map_err(|error| unreadable(error.to_string()))?;
    if !metadata.is_file() || metadata.len() > LARGEST_FILE {
        return Err(unreadable("it is not a file of at most 16 MiB".into()));
    }
    std::fs::read_to_string(path).map_err(|error| unreadable(error.to_string()))
}
