//! Collects the programs that a test builds, and names each after the function that builds it.

use itertools::Itertools;

#[derive(Default)]
pub(super) struct Programs {
    /// Each function that has returned a program, with that program. An outer function comes after those that it calls.
    returned: Vec<(String, String)>,
    /// The first program of each test case, with the test's name.
    first: Vec<(String, String)>,
    /// The random names that the test has drawn, each with its fixed start.
    drawn_names: Vec<(String, String)>,
}

/// The name of a program whose function is named as the library's manual advises: `Role_basic` for
/// `testAccRoleConfig_basic`. `None` for any other function.
pub fn conventional_name(function: &str) -> Option<String> {
    let (subject, variant) = function.strip_prefix("testAcc")?.split_once("Config_")?;
    Some(format!("{subject}_{variant}"))
}

fn has_resource(text: &str) -> bool {
    text.lines()
        .any(|line| line.trim_start().starts_with("resource "))
}

impl Programs {
    pub fn note_result(&mut self, function: &str, text: &str) {
        let is_new = || self.returned.iter().all(|(name, _)| name != function);
        if !function.is_empty() && is_new() && has_resource(text) {
            self.returned.push((function.into(), text.into()));
        }
    }

    pub fn note_first(&mut self, test: &str, text: &str) {
        if has_resource(text) {
            self.first.push((test.into(), text.into()));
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
        for (test, text) in &self.first {
            let builders = self
                .returned
                .iter()
                .filter(|(_, own)| own.trim_end() == text.trim_end());
            let builders = builders.map(|(function, _)| function).collect_vec();
            if builders
                .iter()
                .all(|function| conventional_name(function).is_none())
            {
                named.push((builders.last().unwrap_or(&test).replace('/', "_"), text));
            }
        }
        named
            .into_iter()
            .map(|(name, text)| (name, self.with_prefix(text)))
            .collect()
    }

    fn with_prefix(&self, text: &str) -> String {
        let mut text = text.to_owned();
        let used = self
            .drawn_names
            .iter()
            .filter(|(name, _)| text.contains(name));
        for (index, (name, start)) in used.collect_vec().into_iter().enumerate() {
            // A block's label, and an address that repeats it, cannot hold an expression.
            if text.contains(&format!("\" \"{name}")) {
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
