//! Reads a Pulumi program. It can be in any language, so what it uses is told from its words.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use super::files::{Program, shown, unreadable, words_in};
use crate::model::{Language, ProviderAddress};
use crate::support::{Problem, pattern, yaml};

const PROJECT_FILES: [&str; 2] = ["Pulumi.yaml", "Pulumi.yml"];
/// These would take state out of the case's folder, or bring other builds than those under test.
const UNSAFE_SETTINGS: [&str; 3] = ["backend", "plugins", "stackConfigDir"];
const DEPENDENCIES: [&str; 3] = ["node_modules", "venv", ".venv"];
const SOURCE_ENDINGS: [&str; 11] = ["py", "ts", "js", "mjs", "go", "cs", "fs", "vb", "java", "yaml", "yml"];

/// An import of a package's SDK in each language, and a type in a YAML program.
static PACKAGE: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"(?m)^\s*(?:import|from) (?:\w+, *)*pulumi_(\w+)",
        r#"["']@pulumi/([\w-]+)"#,
        r"github\.com/pulumi/pulumi-([\w-]+)/sdk",
        r"\bPulumi\.(Aws(?:Native)?)\b",
        r"\bcom\.pulumi\.(aws(?:native)?)\b",
        r"\btype: *(aws(?:-native)?):",
    ];
    pattern(&forms.join("|"))
});
/// SDKs that have no plugin of their own name.
const LIBRARIES: [&str; 2] = ["pulumi", "policy"];
static CONFIG: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i)\b(?:require|get|try)(\w*)(?:<[^(]*>)?\(\s*["'`]([\w-]+)["'`]"#));

impl Program {
    pub fn inline_python(text: &str, folder: &Path) -> Result<Self, Problem> {
        let mut program = Self::new(Language::Pulumi, folder)?;
        program.project = json!({ "name": "stackquake", "runtime": "python" });
        program.files.insert(program.root.join("__main__.py"), Some(text.to_owned()));
        program.scan(text);
        Ok(program)
    }

    /// The text of a program that a suite gave inline.
    pub fn inline_python_text(&self) -> Option<String> {
        self.files.get(&self.root.join("__main__.py"))?.clone()
    }

    pub fn pulumi_folder(folder: &Path) -> Result<Self, Problem> {
        let mut program = Self::new(Language::Pulumi, folder)?;
        let root = program.root.clone();
        let file = PROJECT_FILES.iter().map(|name| root.join(name)).find(|file| file.is_file());
        let file = file.ok_or_else(|| {
            Problem::new(format!("{} holds no Pulumi.yaml", shown(&root))).hint("name a project's folder")
        })?;
        let node = yaml::read(&file)?;
        let settings = node.entries()?.iter().filter(|(key, _)| !UNSAFE_SETTINGS.contains(&key.key()));
        program.project = settings.map(|(key, value)| (key.key(), value.json())).collect();
        if !program.project["name"].is_string() || program.project["runtime"].is_null() {
            let problem = node.problem("a project needs a `name` and a `runtime`");
            return Err(problem.hint("`pulumi new` writes both"));
        }
        let config = program.project["config"].as_object().into_iter().flatten();
        program.declared_variables.extend(config.map(|(name, _)| name.clone()));
        program.links.extend(DEPENDENCIES.iter().map(|name| root.join(name)).filter(|path| path.is_dir()));
        let is_source = |path: &Path| {
            path.extension().is_some_and(|ending| SOURCE_ENDINGS.iter().any(|known| ending == *known))
        };
        let files = program.add_files(&root, is_excluded)?;
        for path in files.into_iter().chain([file]).filter(|path| is_source(path)) {
            let bytes = std::fs::read(&path).map_err(|error| unreadable(&path, error))?;
            program.scan(&String::from_utf8_lossy(&bytes));
        }
        Ok(program)
    }

    fn scan(&mut self, text: &str) {
        self.words.extend(words_in(text));
        for found in CONFIG.captures_iter(text) {
            self.used_variables.insert(found[2].to_owned());
            if found[0].to_lowercase().starts_with("require") && self.project["config"][&found[2]].is_null() {
                self.unset_variables.insert(found[2].to_owned(), String::new());
            }
            if found[1].to_lowercase().contains("secret") {
                self.sensitive_variables.insert(found[2].to_owned());
            }
        }
        for found in PACKAGE.captures_iter(text) {
            let name = found.iter().skip(1).flatten().next().map_or("", |name| name.as_str());
            let package = name.to_lowercase().replace('_', "-").replace("awsnative", "aws-native");
            if !LIBRARIES.contains(&package.as_str()) {
                self.providers.entry(ProviderAddress::plugin(&package)).or_default();
            }
            // The adapter can stand in for this one.
            if package == "aws" {
                self.providers.entry(ProviderAddress::hashicorp("aws")).or_default();
            }
        }
    }
}

/// The project file is written anew, and a stack's settings are its owner's.
fn is_excluded(name: &str) -> bool {
    name.starts_with("Pulumi.") && (name.ends_with(".yaml") || name.ends_with(".yml"))
        || DEPENDENCIES.contains(&name)
        || [".git", ".pulumi", "__pycache__"].contains(&name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packages_and_settings_are_found_in_any_language() {
        let text = r#"import pulumi, pulumi_aws as aws
            import * as pulumi from "@pulumi/pulumi"; import * as native from "@pulumi/aws-native";
            config.require("prefix"); config.requireSecret<string>('password'); cfg.GetInt("size")"#;
        let program = Program::inline_python(text, Path::new(".")).unwrap();
        let names: Vec<_> = program.providers().keys().map(|address| address.name.as_str()).collect();
        assert_eq!(names, ["aws", "pulumi-aws", "pulumi-aws-native"]);
        assert_eq!(program.variables().collect::<Vec<_>>(), ["password", "prefix", "size"]);
        assert_eq!(program.sensitive_variables().collect::<Vec<_>>(), ["password"]);
    }
}
