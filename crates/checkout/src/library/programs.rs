//! Collects the programs that a test builds, and names each after the function that builds it.

use itertools::Itertools;

use crate::test::Update;

/// A test case's first program, and the updates that follow it.
struct First {
    test: String,
    text: String,
    updates: Vec<Update>,
}

#[derive(Default)]
pub(super) struct Programs {
    /// Each function that has returned a program, with that program. An outer function comes after those that it calls.
    returned: Vec<(String, String)>,
    first: Vec<First>,
    /// The random names that the test has drawn, each with its fixed start.
    drawn_names: Vec<(String, String)>,
}

/// The name of a program whose function is named as the library's manual advises: `Role_basic` for
/// `testAccRoleConfig_basic`. `None` for any other function.
pub fn conventional_name(function: &str) -> Option<String> {
    let (subject, variant) = function.strip_prefix("testAcc")?.split_once("Config_")?;
    Some(format!("{subject}_{variant}"))
}

pub(super) fn has_resource(text: &str) -> bool {
    text.lines()
        .any(|line| line.trim_start().starts_with("resource "))
}

impl Programs {
    pub fn note_result(&mut self, function: &str, text: String) {
        let is_new = || self.returned.iter().all(|(name, _)| name != function);
        if !function.is_empty() && is_new() {
            self.returned.push((function.into(), text));
        }
    }

    pub fn note_first(&mut self, test: &str, text: &str, updates: Vec<Update>) {
        if has_resource(text) {
            self.first.push(First {
                test: test.into(),
                text: text.into(),
                updates,
            });
        }
    }

    pub fn note_drawn_name(&mut self, name: &str, start: &str) {
        self.drawn_names.push((name.into(), start.into()));
    }

    /// Lists the programs with their names. The random part of each drawn name becomes `var.prefix`, so that runs of
    /// one program do not collide.
    pub fn named(&self) -> Vec<(String, String)> {
        let mut named = Vec::new();
        for (function, text) in &self.returned {
            named.extend(conventional_name(function).map(|name| (name, text)));
        }
        for first in &self.first {
            let name = self.name_of(first);
            if named.iter().all(|(known, _)| *known != name) {
                named.push((name, &first.text));
            }
        }
        named
            .into_iter()
            .map(|(name, text)| (name, self.with_prefix(text, text)))
            .collect()
    }

    /// Lists the updates, each with the name of its test's first program. A drawn name becomes the same expression in
    /// both programs of an update.
    pub fn updates(&self) -> Vec<(String, Update)> {
        let mut all = Vec::new();
        for first in &self.first {
            for Update { name, from, to } in &first.updates {
                let both = format!("{from}{to}");
                let update = Update {
                    name: name.clone(),
                    from: self.with_prefix(from, &both),
                    to: self.with_prefix(to, &both),
                };
                all.push((self.name_of(first), update));
            }
        }
        all
    }

    /// Names a test's first program after the outermost function that returned it, or else after the test. A function
    /// with a conventional name is preferred.
    fn name_of(&self, first: &First) -> String {
        let builders = self
            .returned
            .iter()
            .filter(|(_, own)| own.trim_end() == first.text.trim_end());
        let builders = builders.map(|(function, _)| function).collect_vec();
        let mut outermost_first = builders.iter().rev();
        outermost_first
            .find_map(|function| conventional_name(function))
            .unwrap_or_else(|| builders.last().unwrap_or(&&first.test).replace('/', "_"))
    }

    /// Puts `var.prefix` in the drawn names of a text. `context` has the text, and any other that must agree with it.
    fn with_prefix(&self, text: &str, context: &str) -> String {
        let mut text = text.to_owned();
        let used = self
            .drawn_names
            .iter()
            .filter(|(name, _)| context.contains(name));
        for (index, (name, start)) in used.enumerate() {
            // A block's label, and an address that repeats it, cannot hold an expression.
            if context.contains(&format!("\" \"{name}")) {
                continue;
            }
            let number = if index == 0 {
                String::new()
            } else {
                format!("-{index}")
            };
            text = text.replace(name, &format!("{start}-${{var.prefix}}{number}"));
        }
        text
    }
}
