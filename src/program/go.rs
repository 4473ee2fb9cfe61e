//! A small Go interpreter, for the functions that build an acceptance test's program out of strings.
//!
//! Every value is held as text. A value is a list of texts (`Texts`), which has one item unless it belongs to a
//! variadic parameter. The *helpers* are the provider's package `acctest`, which the tests of every service call.
//! `depth` counts nested calls, and the work stops at `DEEPEST`.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::support::pattern;

/// These limits bound the work, whatever the source is.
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
    /// The assignments, and last the result. `None` if the body does more than assign and return.
    body: Option<Vec<(String, Expression)>>,
}

/// The functions and constants of one or more packages, by their names.
#[derive(Default)]
pub(super) struct Package(pub HashMap<String, Function>);

impl Package {
    /// Parses and adds the constants of a source file, and its functions that return a text.
    pub fn add(&mut self, source: &str) {
        for found in DECLARATION.captures_iter(source) {
            let mut parser = Parser(&source[found.get_match().end()..]);
            // Groups 1 and 2 are a function's name and parameters. Group 3 is a constant's name.
            if let Some(name) = found.get(1) {
                let function = Function {
                    parameters: parameter_names(&found[2]),
                    is_variadic: found[2].contains("..."),
                    body: parser.body(),
                };
                self.0.insert(name.as_str().into(), function);
            } else {
                let value = parser.expression(0);
                let constant = Function {
                    parameters: Vec::new(),
                    is_variadic: false,
                    body: value.map(|value| vec![(String::new(), value)]),
                };
                self.0.insert(found[3].into(), constant);
            }
        }
    }

    /// Evaluates the function `name` with these arguments. `helpers` is the package `acctest`. Returns `None` if the
    /// function uses more of Go than is understood here.
    pub fn call(&self, helpers: &Self, name: &str, arguments: Vec<String>) -> Option<String> {
        let arguments = arguments.into_iter().map(|text| vec![text]).collect();
        let mut evaluator = Evaluator { helpers, steps: 0 };
        evaluator.call(self, name, arguments, 0)?.pop()
    }
}

/// The names in a list of parameters such as `name, path string`.
fn parameter_names(list: &str) -> Vec<String> {
    list.split(',')
        .filter_map(|parameter| parameter.split_whitespace().next())
        .map(str::to_owned)
        .collect()
}

/// Holds the part of a source that has not been parsed yet.
struct Parser<'a>(&'a str);

impl<'a> Parser<'a> {
    /// Skips white space and comments.
    fn skip_space(&mut self) {
        self.0 = self.0.trim_start();
        while let Some(comment) = self.0.strip_prefix("//") {
            self.0 = comment
                .split_once('\n')
                .map_or("", |(_, rest)| rest)
                .trim_start();
        }
    }

    /// Skips a token if it comes next, and says whether it did.
    fn takes(&mut self, token: &str) -> bool {
        self.skip_space();
        let Some(rest) = self.0.strip_prefix(token) else {
            return false;
        };
        self.0 = rest;
        true
    }

    /// Takes a name, which may have dots, or a number. The result is empty if neither comes next.
    fn word(&mut self) -> &'a str {
        self.skip_space();
        let end = self
            .0
            .find(|c: char| !c.is_alphanumeric() && !"_.".contains(c));
        let (word, rest) = self.0.split_at(end.unwrap_or(self.0.len()));
        self.0 = rest;
        word
    }

    /// Parses a function's body, which must be some `:=` assignments and then a `return`. Returns each assigned name
    /// with its expression, and last the result under the name `return`. Returns `None` for any other statement, or for
    /// an expression that cannot be parsed.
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

    /// Parses one term, or several joined by `+`. Returns `None` for any other syntax.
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

    /// Parses a literal, a name or a call. Returns `None` for any other syntax, for a malformed string, or if calls are
    /// nested too deeply.
    fn term(&mut self, depth: usize) -> Option<Expression> {
        if self.takes("`") {
            let (text, rest) = self.0.split_once('`')?;
            self.0 = rest;
            return Some(Expression::Literal(text.replace('\r', "")));
        }
        if self.0.starts_with('"') {
            // Go's usual escapes are also JSON's, so the JSON parser can read the string and find its end.
            let mut texts = serde_json::Deserializer::from_str(self.0).into_iter();
            let text = texts.next()?.ok()?;
            self.0 = &self.0[texts.byte_offset()..];
            return Some(Expression::Literal(text));
        }
        // In `names...`, the dots only spread a list, which is passed whole here.
        let word = self.word().trim_end_matches("...");
        if word.is_empty() || depth >= DEEPEST {
            return None;
        }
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

/// The values of a function's parameters and variables, by their names.
type Variables<'a> = HashMap<&'a str, Texts>;

impl Evaluator<'_> {
    /// Calls one of the few library functions that are known here, or else a function of the package.
    fn call(
        &mut self,
        package: &Package,
        name: &str,
        arguments: Vec<Texts>,
        depth: usize,
    ) -> Option<Texts> {
        let (package, name) = match name.strip_prefix("acctest.") {
            Some(helper) => (self.helpers, helper),
            None => (package, name),
        };
        let text = match name {
            "fmt.Sprintf" => {
                let arguments = arguments.concat();
                let (format, values) = arguments.split_first()?;
                formatted(format, values)?
            }
            "strings.Join" => {
                let separator = arguments.get(1)?.concat();
                arguments[0].join(&separator)
            }
            // `acctest.ConfigCompose` joins its arguments with nothing between them.
            "ConfigCompose" => arguments.concat().concat(),
            _ => return self.run(package, package.0.get(name)?, arguments, depth),
        };
        Some(vec![text])
    }

    /// Runs the statements of a function, and returns the value of the last one. Returns `None` if calls are nested too
    /// deeply, if the function's body could not be parsed, or if a statement cannot be evaluated.
    fn run(
        &mut self,
        package: &Package,
        function: &Function,
        mut arguments: Vec<Texts>,
        depth: usize,
    ) -> Option<Texts> {
        if depth >= DEEPEST {
            return None;
        }
        if function.is_variadic {
            // The arguments after the fixed ones are merged into one list, which the last parameter gets.
            let fixed_count = arguments.len().min(function.parameters.len() - 1);
            let rest = arguments.split_off(fixed_count);
            arguments.push(rest.concat());
        }
        let names = function.parameters.iter().map(String::as_str);
        let mut variables: Variables<'_> = names.zip(arguments).collect();
        let mut result = Texts::new();
        for (name, expression) in function.body.as_ref()? {
            result = self.value(package, expression, &variables, depth + 1)?;
            variables.insert(name, result.clone());
        }
        Some(result)
    }

    /// Evaluates an expression. Returns `None` if it uses an unknown name or function, or exceeds a limit on steps or
    /// length.
    fn value(
        &mut self,
        package: &Package,
        expression: &Expression,
        variables: &Variables<'_>,
        depth: usize,
    ) -> Option<Texts> {
        self.steps += 1;
        if self.steps >= MOST_STEPS {
            return None;
        }
        let texts = match expression {
            Expression::Literal(text) => vec![text.clone()],
            Expression::Sum(terms) => {
                let terms = self.values(package, terms, variables, depth)?;
                vec![terms.concat().concat()]
            }
            Expression::Name(name) => match variables.get(name.as_str()) {
                Some(texts) => texts.clone(),
                // A constant is kept as a function without parameters.
                None => self.call(package, name, Vec::new(), depth)?,
            },
            Expression::Call(name, arguments) => {
                let arguments = self.values(package, arguments, variables, depth)?;
                self.call(package, name, arguments, depth)?
            }
        };
        if texts.iter().any(|text| text.len() > LONGEST_TEXT) {
            return None;
        }
        Some(texts)
    }

    /// Evaluates each expression. Returns `None` if any cannot be evaluated.
    fn values(
        &mut self,
        package: &Package,
        expressions: &[Expression],
        variables: &Variables<'_>,
        depth: usize,
    ) -> Option<Vec<Texts>> {
        expressions
            .iter()
            .map(|expression| self.value(package, expression, variables, depth))
            .collect()
    }
}

/// Formats values as `fmt.Sprintf` does. Returns `None` if a value is missing, or for a verb other than `%s`, `%q`,
/// `%d`, `%t`, `%v` and `%%`.
fn formatted(format: &str, values: &[String]) -> Option<String> {
    let mut text = String::new();
    let mut copied_up_to = 0;
    // Go counts the values from 1. A verb without a number takes the value after the one that was last used.
    let mut number: usize = 0;
    for verb in VERB.captures_iter(format) {
        text += &format[copied_up_to..verb.get_match().start()];
        copied_up_to = verb.get_match().end();
        if &verb[2] == "%" {
            text.push('%');
            continue;
        }
        let written_number = verb.get(1).and_then(|digits| digits.as_str().parse().ok());
        number = written_number.unwrap_or(number + 1);
        let value = values.get(number.checked_sub(1)?)?;
        match &verb[2] {
            "q" => text += &serde_json::Value::from(value.as_str()).to_string(),
            "s" | "d" | "t" | "v" => text += value,
            _ => return None,
        }
    }
    text += &format[copied_up_to..];
    Some(text)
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
