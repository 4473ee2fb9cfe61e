//! Tells acceptance tests from other tests, without evaluating them.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use crate::go::syntax::{Declaration, Function, Name};
use crate::go::{Home, Repository};
use crate::library::is_testing_module;

pub struct Finder<'a> {
    repository: &'a Repository,
    /// The answer for each function that has been asked about, by its file and line.
    answers: RefCell<HashMap<(PathBuf, u32), bool>>,
}

impl<'a> Finder<'a> {
    pub fn new(repository: &'a Repository) -> Self {
        Self {
            repository,
            answers: RefCell::default(),
        }
    }

    /// Whether a function mentions the library's `TestCase`, or mentions a function of its package's tests that does.
    pub fn builds_test_case(&self, function: &Function, home: &Rc<Home>) -> bool {
        let key = (home.path.clone(), function.line);
        if let Some(answer) = self.answers.borrow().get(&key) {
            return *answer;
        }
        let answer = self.search(function, home);
        self.answers.borrow_mut().insert(key, answer);
        answer
    }

    fn search(&self, function: &Function, home: &Rc<Home>) -> bool {
        if mentions_test_case(function, home) {
            return true;
        }
        let mut seen: HashSet<Name> = HashSet::new();
        let mut waiting = function.mentioned.clone();
        while let Some(name) = waiting.pop() {
            if !home.is_test() || !seen.insert(name.clone()) {
                continue;
            }
            let found = self.repository.find_in_tests(home, &name);
            if let Some(declared) = found
                && let Declaration::Function(other) = &declared.declaration
            {
                if mentions_test_case(other, &declared.home) {
                    return true;
                }
                waiting.extend(other.mentioned.iter().cloned());
            }
        }
        false
    }
}

fn mentions_test_case(function: &Function, home: &Home) -> bool {
    let names = function.mentioned.iter();
    names
        .filter_map(|name| home.imported(name.strip_suffix(".TestCase")?))
        .any(|path| is_testing_module(path))
}
