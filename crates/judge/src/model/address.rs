//! A resource's address, with the one parser and the one printer that all other code uses.
//!
//! An instance's key is spelt as JSON in a state file, and with HCL's escapes in an engine's output. Histories store
//! addresses as text and compare them as text, so every address that comes from outside is printed again here.

use std::fmt::{self, Write};

use crate::support::escape_templates;

/// For example `module.app["eu"].aws_iam_role.reader[0]`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Address {
    /// The module calls that lead to the resource, the outermost first.
    pub modules: Vec<Instance>,
    pub is_data: bool,
    pub type_name: String,
    pub resource: Instance,
}

/// One instance of a resource block or of a module call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Instance {
    /// Under Pulumi, a resource's name can be any text.
    pub name: String,
    pub key: Option<Key>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Key {
    Index(u64),
    Text(String),
}

impl Address {
    /// Reads a whole address. If the text after the type is not a Terraform name, all of that text is taken for a
    /// Pulumi name. `None` if the text is no address.
    pub fn parse(text: &str) -> Option<Self> {
        if let Some((address, "")) = Self::parse_start(text) {
            return Some(address);
        }
        let (mut address, rest) = Self::parse_up_to_name(text)?;
        address.resource = Instance::named(rest.strip_prefix('.')?);
        Some(address)
    }

    /// Reads the address at the start of a longer text, and returns the rest of that text too.
    pub fn parse_start(text: &str) -> Option<(Self, &str)> {
        let (mut address, rest) = Self::parse_up_to_name(text)?;
        if let Some((Key::Text(name), rest)) = read_key(rest) {
            address.resource = Instance::named(&name);
            return Some((address, rest));
        }
        let (resource, rest) = read_instance(rest.strip_prefix('.')?)?;
        address.resource = resource;
        Some((address, rest))
    }

    /// Reads the modules and the type of an address, and returns the text that follows the type.
    fn parse_up_to_name(mut text: &str) -> Option<(Self, &str)> {
        let mut address = Self::default();
        while let Some((module, rest)) = text.strip_prefix("module.").and_then(read_instance)
            && let Some(rest) = rest.strip_prefix('.')
        {
            address.modules.push(module);
            text = rest;
        }
        if let Some(rest) = text.strip_prefix("data.") {
            address.is_data = true;
            text = rest;
        }
        let (type_name, rest) = read_word(text)?;
        address.type_name = type_name.to_owned();
        Some((address, rest))
    }

    /// The address of the block that declares this instance, which has no keys.
    pub fn block(mut self) -> Self {
        for instance in self.modules.iter_mut().chain([&mut self.resource]) {
            instance.key = None;
        }
        self
    }

    /// The address as it is written inside its own module.
    pub fn without_modules(self) -> Self {
        Self {
            modules: Vec::new(),
            ..self
        }
    }

    /// Whether this address names `inner` itself, the block of `inner`, or a module that encloses `inner`.
    pub fn contains(&self, inner: &Self) -> bool {
        // The address of a module call reads as that of a resource whose type is `module`.
        let named = if self.type_name == "module" {
            inner.modules.get(self.modules.len())
        } else if self.is_data == inner.is_data
            && self.type_name == inner.type_name
            && self.modules.len() == inner.modules.len()
        {
            Some(&inner.resource)
        } else {
            None
        };
        let Some(named) = named else { return false };
        inner.modules.starts_with(&self.modules)
            && named.name == self.resource.name
            && (self.resource.key.is_none() || self.resource.key == named.key)
    }

    /// Prints the address. With `quotes_name`, the resource's name is spelt as a key, as in `TYPE["NAME"]`.
    fn write(&self, out: &mut impl Write, quotes_name: bool) -> fmt::Result {
        for module in &self.modules {
            write!(out, "module.{module}.")?;
        }
        if self.is_data {
            out.write_str("data.")?;
        }
        if quotes_name {
            write!(
                out,
                "{}{}",
                self.type_name,
                Key::Text(self.resource.name.clone())
            )
        } else {
            write!(out, "{}.{}", self.type_name, self.resource)
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // An address must fit on one line, and must not look as if it held a suite's placeholder.
        let name = &self.resource.name;
        let quotes_name = name.contains(char::is_control) || name.contains("{{");
        self.write(f, quotes_name)
    }
}

impl Instance {
    pub fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            key: None,
        }
    }
}

impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        match &self.key {
            Some(key) => key.fmt(f),
            None => Ok(()),
        }
    }
}

/// A key is printed in brackets, with the escapes that an engine's command line needs.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Index(index) => write!(f, "[{index}]"),
            // A suite would take two opening braces for the start of a placeholder.
            Self::Text(text) => write!(f, "[\"{}\"]", hcl_escaped(text).replace("{{", r"{\u007b")),
        }
    }
}

/// Escapes a text so that it can stand between the quotes of an HCL string, with no interpolation.
pub fn hcl_escaped(text: &str) -> String {
    let mut escaped = String::new();
    for letter in text.chars() {
        match letter {
            '"' | '\\' => escaped.extend(['\\', letter]),
            '\n' => escaped.push_str(r"\n"),
            '\r' => escaped.push_str(r"\r"),
            '\t' => escaped.push_str(r"\t"),
            _ if letter.is_control() => escaped.push_str(&format!(r"\u{:04x}", u32::from(letter))),
            _ => escaped.push(letter),
        }
    }
    escape_templates(&escaped)
}

/// An address in the spelling that histories use. A text that is no address is returned unchanged.
pub fn canonical(address: &str) -> String {
    Address::parse(address).map_or_else(|| address.to_owned(), |parsed| parsed.to_string())
}

/// An address without its instance keys, as `a.b` for `a.b[0]`. A text that is no address is returned unchanged.
pub fn block_of(address: &str) -> String {
    Address::parse(address).map_or_else(|| address.to_owned(), |parsed| parsed.block().to_string())
}

/// The type in a resource's address. A text that is no address is returned unchanged.
pub fn type_at(address: &str) -> String {
    Address::parse(address).map_or_else(|| address.to_owned(), |parsed| parsed.type_name)
}

/// The placeholder by which a suite refers to an attribute of a resource in state.
pub fn state_placeholder(address: &str, attribute: &str) -> String {
    let mut written = String::new();
    match Address::parse(address) {
        Some(parsed) => {
            let is_word = matches!(read_word(&parsed.resource.name), Some((_, "")));
            parsed
                .write(&mut written, !is_word)
                .expect("writing to a string cannot fail");
        }
        None => written.push_str(address),
    }
    format!("{{{{ state.{written}.{attribute} }}}}")
}

/// Splits a text after the Terraform name that it starts with.
fn read_word(text: &str) -> Option<(&str, &str)> {
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_' || letter == '-';
    let length = text
        .find(|letter| !is_in_word(letter))
        .unwrap_or(text.len());
    if length == 0 {
        return None;
    }
    Some(text.split_at(length))
}

/// Reads a name with its key, if it has one, and returns the rest of the text too.
fn read_instance(text: &str) -> Option<(Instance, &str)> {
    let (name, after_name) = read_word(text)?;
    let mut instance = Instance::named(name);
    let Some((key, after_key)) = read_key(after_name) else {
        return Some((instance, after_name));
    };
    instance.key = Some(key);
    Some((instance, after_key))
}

/// Reads a key in brackets, such as `[0]` or `["eu"]`, and returns the rest of the text too.
fn read_key(text: &str) -> Option<(Key, &str)> {
    let inside = text.strip_prefix('[')?;
    if let Some(quoted) = inside.strip_prefix('"') {
        let (key, rest) = read_quoted(quoted)?;
        return Some((Key::Text(key), rest.strip_prefix(']')?));
    }
    let (digits, rest) = inside.split_once(']')?;
    let index: u64 = digits.parse().ok()?;
    // In a Pulumi name, `[01]` and `[1]` are different.
    if index.to_string() != digits {
        return None;
    }
    Some((Key::Index(index), rest))
}

/// Reads a string up to its closing quote. The string may have the escapes of HCL, of JSON, and of Go, which older engines print.
fn read_quoted(mut text: &str) -> Option<(String, &str)> {
    let mut read = String::new();
    loop {
        if text.starts_with("$${") || text.starts_with("%%{") {
            read.push_str(&text[1..3]);
            text = &text[3..];
            continue;
        }
        let mut letters = text.chars();
        let (letter, rest) = match letters.next()? {
            '"' => return Some((read, letters.as_str())),
            '\\' => read_escape(letters.as_str())?,
            plain => (plain, letters.as_str()),
        };
        read.push(letter);
        text = rest;
    }
}

/// Decodes the escape that follows a backslash, and returns the rest of the text too. `None` if the escape is invalid.
fn read_escape(text: &str) -> Option<(char, &str)> {
    let (kind, rest) = text.split_at_checked(1)?;
    let letter = match kind {
        "x" => return read_code_point(rest, 2),
        "u" => return read_code_point(rest, 4),
        "U" => return read_code_point(rest, 8),
        "a" => '\x07',
        "b" => '\x08',
        "f" => '\x0c',
        "n" => '\n',
        "r" => '\r',
        "t" => '\t',
        "v" => '\x0b',
        "\"" => '"',
        "\\" => '\\',
        "/" => '/',
        _ => return None,
    };
    Some((letter, rest))
}

/// Reads the character whose code is the first `length` hexadecimal digits of the text.
fn read_code_point(text: &str, length: usize) -> Option<(char, &str)> {
    let (digits, rest) = text.split_at_checked(length)?;
    let code = u32::from_str_radix(digits, 16).ok()?;
    Some((char::from_u32(code)?, rest))
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};

    use super::*;

    const PIECES: [&str; 20] = [
        "$", "%", "{", "}", "${", "{{", "\"", "\\", ".", "[", "]", " ", "\n", "\t", "\u{1}", "é",
        "🙂", "a", "0", "::",
    ];

    fn odd_texts() -> Vec<String> {
        let mut random = StdRng::seed_from_u64(7);
        let mut texts = Vec::new();
        for _ in 0..2000 {
            let length = random.random_range(1..7);
            texts.push(
                (0..length)
                    .map(|_| *PIECES.choose(&mut random).unwrap())
                    .collect(),
            );
        }
        texts
    }

    fn keyed(key: &str) -> Address {
        let instance = |name: &str| Instance {
            name: name.into(),
            key: Some(Key::Text(key.into())),
        };
        Address {
            modules: vec![instance("m")],
            is_data: false,
            type_name: "t".into(),
            resource: instance("n"),
        }
    }

    #[test]
    fn any_key_is_read_back_as_it_was_printed() {
        for key in odd_texts() {
            assert_eq!(Address::parse(&keyed(&key).to_string()), Some(keyed(&key)));
        }
    }

    #[test]
    fn no_printed_key_looks_like_a_placeholder_or_spans_lines() {
        for key in odd_texts() {
            let printed = keyed(&key).to_string();
            assert!(!printed.contains("{{"), "{printed}");
            assert!(!printed.contains('\n'), "{printed}");
        }
    }

    #[test]
    fn any_pulumi_name_keeps_its_type_and_its_spelling() {
        for name in odd_texts() {
            let address = Address {
                type_name: "t".into(),
                resource: Instance::named(&name),
                ..Address::default()
            };
            let printed = address.to_string();
            assert_eq!(type_at(&printed), "t", "{printed}");
            assert_eq!(canonical(&printed), printed);
        }
    }

    #[test]
    fn the_spellings_of_one_key_are_one_address() {
        for spelling in [
            r#"t.n["${é}\n"]"#,
            r#"t.n["$${é}\n"]"#,
            r#"t.n["$${\u00e9}\x0a"]"#,
        ] {
            assert_eq!(canonical(spelling), r#"t.n["$${é}\n"]"#);
        }
    }

    #[test]
    fn an_address_ends_where_other_text_begins() {
        let (address, rest) =
            Address::parse_start(r#"module.m["a, b"].t.n["].c"], provider"#).unwrap();
        assert_eq!(address.block().to_string(), "module.m.t.n");
        assert_eq!(rest, ", provider");
    }

    #[test]
    fn a_placeholder_quotes_a_name_that_is_no_word() {
        assert_eq!(state_placeholder("t.n[0]", "id"), "{{ state.t.n[0].id }}");
        assert_eq!(
            state_placeholder("t.my site", "id"),
            r#"{{ state.t["my site"].id }}"#
        );
        assert_eq!(canonical(r#"t["my site"]"#), "t.my site");
    }

    #[test]
    fn a_module_and_a_block_contain_their_instances_and_nothing_else() {
        let inner = Address::parse(r#"module.m[0].t.n["k"]"#).unwrap();
        let contains = |outer| Address::parse(outer).unwrap().contains(&inner);
        for outer in [
            "module.m",
            "module.m[0]",
            "module.m[0].t.n",
            r#"module.m[0].t.n["k"]"#,
        ] {
            assert!(contains(outer), "{outer}");
        }
        for other in [
            "module.m[1]",
            "module.mm",
            "t.n",
            "module.m[0].t.nn",
            r#"module.m[0].t.n["j"]"#,
        ] {
            assert!(!contains(other), "{other}");
        }
    }
}
