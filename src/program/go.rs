//! Just enough of Go to work out the functions that put a test's program together from texts.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::support::pattern;

/// These bound the work, whatever the source is.
const DEEPEST: usize = 24;
const LONGEST_TEXT: usize = 256 << 10;
const MOST_STEPS: usize = 10_000;

static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)^(?:func ([A-Za-z0-9_]+)\(([^)]*)\) string \{|const ([A-Za-z0-9_]+) =)")
});
static VERB: LazyLock<Regex> = LazyLock::new(|| pattern(r"%(?:\[([0-9]+)\])?(.)"));

enum Expression {
    /// A text, a number or a boolean.
    Literal(String),
    Name(String),
    Call(String, Vec<Expression>),
    Sum(Vec<Expression>),
}

/// A function that returns a text, or a constant.
pub(super) struct Function {
    pub parameters: Vec<String>,
    /// The last parameter takes all the arguments that are left.
    is_variadic: bool,
    /// The assignments, and last the result. `None` if the body does more than that.
    body: Option<Vec<(String, Expression)>>,
}

/// The functions and constants of one or more packages, by their names.
#[derive(Default)]
pub(super) struct Package(pub HashMap<String, Function>);

impl Package {
    pub fn add(&mut self, source: &str) {
        for found in DECLARATION.captures_iter(source) {
            let mut parser = Parser(&source[found.get_match().end()..]);
            let listed = found.get(2).map_or("", |it| it.as_str());
            let parameters = listed
                .split(',')
                .filter_map(|it| it.split_whitespace().next())
                .map(Into::into)
                .collect();
            let (name, body) = match found.get(1) {
                Some(name) => (name.as_str(), parser.body()),
                None => (
                    &found[3],
                    parser
                        .expression(0)
                        .map(|value| vec![(String::new(), value)]),
                ),
            };
            self.0.insert(
                name.into(),
                Function {
                    parameters,
                    is_variadic: listed.contains("..."),
                    body,
                },
            );
        }
    }

    /// What a function returns. `helpers` is the package that others know as `acctest`.
    pub fn call(&self, helpers: &Self, name: &str, arguments: Vec<String>) -> Option<String> {
        Evaluator { helpers, steps: 0 }
            .call(
                self,
                name,
                arguments.into_iter().map(|it| vec![it]).collect(),
                0,
            )?
            .pop()
    }
}

struct Parser<'a>(&'a str);

impl<'a> Parser<'a> {
    fn skip_space(&mut self) {
        self.0 = self.0.trim_start();
        while let Some(comment) = self.0.strip_prefix("//") {
            self.0 = comment
                .split_once('\n')
                .map_or("", |(_, rest)| rest)
                .trim_start();
        }
    }

    fn takes(&mut self, token: &str) -> bool {
        self.skip_space();
        self.0
            .strip_prefix(token)
            .map(|rest| self.0 = rest)
            .is_some()
    }

    fn word(&mut self) -> &'a str {
        self.skip_space();
        let word;
        (word, self.0) = self.0.split_at(
            self.0
                .find(|c: char| !c.is_alphanumeric() && !"_.".contains(c))
                .unwrap_or(self.0.len()),
        );
        word
    }

    fn body(&mut self) -> Option<Vec<(String, Expression)>> {
        let mut statements = Vec::new();
        loop {
            let word = self.word();
            if word != "return" && !self.takes(":=") {
                return None;
            }
            statements.push((word.into(), self.expression(0)?));
            if word == "return" {
                return self.takes("}").then_some(statements);
            }
        }
    }

    fn expression(&mut self, depth: usize) -> Option<Expression> {
        let mut terms = vec![self.term(depth)?];
        while self.takes("+") {
            terms.push(self.term(depth)?);
        }
        if terms.len() == 1 {
            terms.pop()
        } else {
            Some(Expression::Sum(terms))
        }
    }

    fn term(&mut self, depth: usize) -> Option<Expression> {
        if self.takes("`") {
            let text;
            (text, self.0) = self.0.split_once('`')?;
            return Some(Expression::Literal(text.replace('\r', "")));
        }
        if self.0.starts_with('"') {
            let mut texts = serde_json::Deserializer::from_str(self.0).into_iter();
            let text = texts.next()?.ok()?;
            self.0 = &self.0[texts.byte_offset()..];
            return Some(Expression::Literal(text));
        }
        let word = Some(self.word().trim_end_matches("..."))
            .filter(|word| !word.is_empty() && depth < DEEPEST)?;
        if word.parse::<u64>().is_ok() || word.parse::<bool>().is_ok() {
            return Some(Expression::Literal(word.into()));
        }
        if !self.takes("(") {
            return Some(Expression::Name(word.into()));
        }
        let mut arguments = Vec::new();
        while !self.takes(")") {
            arguments.push(self.expression(depth + 1)?);
            self.takes(",");
        }
        Some(Expression::Call(word.into(), arguments))
    }
}

/// One text, or all those of a variadic parameter.
type Texts = Vec<String>;

struct Evaluator<'a> {
    helpers: &'a Package,
    steps: usize,
}

impl Evaluator<'_> {
    fn call(
        &mut self,
        package: &Package,
        name: &str,
        mut arguments: Vec<Texts>,
        depth: usize,
    ) -> Option<Texts> {
        let (package, name) = name
            .strip_prefix("acctest.")
            .map_or((package, name), |name| (self.helpers, name));
        let text = match name {
            "fmt.Sprintf" => arguments
                .concat()
                .split_first()
                .and_then(|(format, values)| formatted(format, values))?,
            "strings.Join" => arguments.first()?.join(&arguments.get(1)?.concat()),
            "ConfigCompose" => arguments.concat().concat(),
            _ => {
                let function = package.0.get(name).filter(|_| depth < DEEPEST)?;
                if function.is_variadic {
                    let rest =
                        arguments.split_off(arguments.len().min(function.parameters.len() - 1));
                    arguments.push(rest.concat());
                }
                let mut scope: HashMap<_, _> = function
                    .parameters
                    .iter()
                    .map(String::as_str)
                    .zip(arguments)
                    .collect();
                let mut result = Texts::new();
                for (name, value) in function.body.as_ref()? {
                    result = self.value(package, value, &scope, depth + 1)?;
                    scope.insert(name, result.clone());
                }
                return Some(result);
            }
        };
        Some(vec![text])
    }

    fn value(
        &mut self,
        package: &Package,
        expression: &Expression,
        scope: &HashMap<&str, Texts>,
        depth: usize,
    ) -> Option<Texts> {
        self.steps += 1;
        let is_in_bounds = self.steps < MOST_STEPS;
        let mut each = |all: &[Expression]| {
            all.iter()
                .map(|it| self.value(package, it, scope, depth))
                .collect::<Option<Vec<_>>>()
        };
        let texts = match expression {
            _ if !is_in_bounds => return None,
            Expression::Literal(text) => vec![text.clone()],
            Expression::Sum(terms) => vec![each(terms)?.concat().concat()],
            Expression::Name(name) if let Some(known) = scope.get(name.as_str()) => known.clone(),
            Expression::Name(name) => self.call(package, name, Vec::new(), depth)?,
            Expression::Call(name, arguments) => {
                let arguments = each(arguments)?;
                self.call(package, name, arguments, depth)?
            }
        };
        texts
            .iter()
            .all(|text| text.len() <= LONGEST_TEXT)
            .then_some(texts)
    }
}

/// As `fmt.Sprintf` gives it. `None` for a verb that is not one of the plain ones.
fn formatted(format: &str, values: &[String]) -> Option<String> {
    let (mut next, mut is_sound) = (0, true);
    let text = VERB.replace_all(format, |verb: &Captures<'_>| {
        if &verb[2] == "%" {
            return "%".into();
        }
        next = verb
            .get(1)
            .and_then(|it| it.as_str().parse().ok())
            .unwrap_or(next + 1);
        let value = values
            .get(usize::wrapping_sub(next, 1))
            .filter(|_| "qsdtv".contains(&verb[2]));
        is_sound &= value.is_some();
        value
            .map(|it| {
                if &verb[2] == "q" {
                    serde_json::Value::from(it.as_str()).to_string()
                } else {
                    it.clone()
                }
            })
            .unwrap_or_default()
    });
    is_sound.then(|| text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn result(source: &str) -> Option<String> {
        let (mut package, mut helpers) = (Package::default(), Package::default());
        helpers.add(
            "func Zones(skipped ...string) string {\n\treturn strings.Join(skipped, \"\\\", \\\"\")\n}\n",
        );
        package.add(source);
        package.call(&helpers, "main", vec!["n".into()])
    }

    #[test]
    fn a_text_is_put_together_from_formats_constants_and_helpers() {
        let source = r#"
const head = `h;`

func base(a string, count int) string {
	// A comment.
	return fmt.Sprintf(`%[2]d %[1]q %s 5%%;`, a, count)
}

func main(rName string) string {
	longer := rName + "-x"
	return acctest.ConfigCompose(
		head,
		base(longer, 2),
		acctest.Zones("a", "b"),
	)
}"#;
        assert_eq!(result(source).unwrap(), r#"h;2 "n-x" 2 5%;a", "b"#);
    }

    #[test]
    fn what_needs_more_of_go_or_never_ends_gives_nothing() {
        for body in [
            "return os.Getenv(\"A\")",
            "if a { return `x` }\nreturn `y`",
            "return main(a) + main(a)",
            "return fmt.Sprintf(`%5.2f`, a)",
            "return f(`",
        ] {
            assert_eq!(
                result(&format!("func main(a string) string {{\n{body}\n}}")),
                None,
                "{body}"
            );
        }
    }
}
