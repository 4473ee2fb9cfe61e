//! Reads a Pulumi program. It can be in any language, so its packages and settings are found by searching its text.
//!
//! A *setting* is a key of the project file, or a value under its `config`, where it takes the place of a Terraform
//! variable. A setting's *namespace* is the project or package before its colon, as in `aws:region`. A *package* is a
//! provider's SDK, and its *plugin* is the executable that serves it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value, json};

use super::files::{Program, shown, unreadable, words_in};
use super::hcl::is_access_setting;
use super::pulumi_dependencies::{Dependencies, python_environment};
use crate::model::{Language, ProviderAddress};
use crate::support::{Problem, pattern, yaml};

const PROJECT_FILES: [&str; 2] = ["Pulumi.yaml", "Pulumi.yml"];
/// The settings that are removed from a project file, since they would move state out of the case's folder, or use
/// other builds than those under test.
const UNSAFE_SETTINGS: [&str; 3] = ["backend", "plugins", "stackConfigDir"];
const DEPENDENCIES: [&str; 3] = ["node_modules", "venv", ".venv"];
const SOURCE_ENDINGS: [&str; 11] = [
    "py", "ts", "js", "mjs", "go", "cs", "fs", "vb", "java", "yaml", "yml",
];

/// An import of a package's SDK in each language, and a type in a YAML program.
static PACKAGE: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"(?m)^\s*(?:import|from)\s+pulumi_(\w+)",
        r#"import_module\(\s*["']pulumi_(\w+)"#,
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
static CONFIG: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?i)\b(?:require|get|try)(\w*)(?:<[^(]*>)?\(\s*["'`]([\w-]+)["'`]"#)
});

pub(super) fn is_source(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| SOURCE_ENDINGS.iter().any(|known| ending == *known))
}

pub(super) fn project_file(folder: &Path) -> Option<PathBuf> {
    PROJECT_FILES
        .iter()
        .map(|name| folder.join(name))
        .find(|file| file.is_file())
}

impl Program {
    /// Makes a Pulumi project whose only source is this Python text.
    pub fn inline_python(text: &str, folder: &Path) -> Result<Self, Problem> {
        let mut program = Self::new(Language::Pulumi, folder)?;
        program.project = json!({ "name": "stackquake", "runtime": "python" });
        program
            .files
            .insert(program.root.join("__main__.py"), Some(text.to_owned()));
        program.scan(text);
        Ok(program)
    }

    /// The text of a program that a suite gave inline. Returns `None` unless the program's only file is a `__main__.py`
    /// whose text is kept in memory.
    pub fn inline_python_text(&self) -> Option<String> {
        if self.files.len() != 1 {
            return None;
        }
        self.files.get(&self.root.join("__main__.py"))?.clone()
    }

    /// Reads the Pulumi project in a folder: its settings, its files, and the packages that it imports or depends on.
    pub fn pulumi_folder(folder: &Path) -> Result<Self, Problem> {
        let mut program = Self::new(Language::Pulumi, folder)?;
        let root = program.root.clone();
        let Some(file) = project_file(&root) else {
            let problem = Problem::new(format!("{} holds no Pulumi.yaml", shown(&root)));
            return Err(problem.hint("name a project's folder"));
        };
        program.project = read_project(&file)?;
        program.read_settings();
        program.choose_python();
        let node_modules = root.join("node_modules");
        if node_modules.is_dir() {
            program.links.push(node_modules);
        }
        let mut files = program.add_files(&root, is_excluded)?;
        // The project file is not copied, but is scanned, since a YAML program is written in it.
        files.push(file);
        for path in files {
            if is_source(&path) {
                program.scan_file(path)?;
            }
        }
        program.add_dependencies();
        program.withhold_private_files();
        Ok(program)
    }

    /// Scans a source file. A Python file in another encoding is also given a copy in UTF-8.
    fn scan_file(&mut self, path: PathBuf) -> Result<(), Problem> {
        let bytes = std::fs::read(&path).map_err(|error| unreadable(&path, error))?;
        let (text, encoding, _) = encoding_rs::UTF_8.decode(&bytes);
        self.scan(&text);
        // Python reads no UTF-16. Other files, such as data in YAML, are copied unchanged.
        let is_python = path.extension().is_some_and(|ending| ending == "py");
        if is_python && encoding != encoding_rs::UTF_8 {
            self.files.insert(path, Some(text.into()));
        }
        Ok(())
    }

    /// The language of a Pulumi project, as its file names it.
    pub fn runtime(&self) -> &str {
        let runtime = &self.project["runtime"];
        runtime
            .as_str()
            .or(runtime["name"].as_str())
            .unwrap_or_default()
    }

    pub fn is_python(&self) -> bool {
        self.runtime() == "python"
    }

    /// The interpreter of the project's own environment.
    pub fn own_python(&self) -> Option<PathBuf> {
        Some(self.environment()?.join("bin/python"))
    }

    fn environment(&self) -> Option<&Path> {
        self.project["runtime"]["options"]["virtualenv"]
            .as_str()
            .map(Path::new)
    }

    /// Names a Python project's environment by its absolute path, and drops the options that would install or check
    /// anything.
    fn choose_python(&mut self) {
        if !self.is_python() {
            return;
        }
        let options = match python_environment(&self.root, &self.project["runtime"]["options"]) {
            Some(folder) => json!({ "virtualenv": folder.to_string_lossy() }),
            None => json!({}),
        };
        self.project["runtime"] = json!({ "name": "python", "options": options });
    }

    /// Reads the project's settings, adds the defaults that `pulumi new` would give a stack, and drops the settings for
    /// access to AWS. Notes each setting as a declared variable, and the secret ones as sensitive.
    fn read_settings(&mut self) {
        let namespace = format!("{}:", self.project["name"].as_str().unwrap_or_default());
        let mut settings = Map::from_iter(without_namespace(&self.project["config"], &namespace));
        for (name, setting) in without_namespace(&self.project["template"]["config"], &namespace) {
            // A setting that still has a namespace belongs to a package.
            if name.contains(':') {
                continue;
            }
            if setting["secret"] == true {
                self.sensitive_variables.insert(name.clone());
            }
            if let Some(default) = setting.get("default") {
                settings
                    .entry(name)
                    .or_insert_with(|| json!({ "value": default }));
            }
        }
        settings.retain(|key, _| !Self::is_access_key(key));
        for (name, setting) in &settings {
            self.declared_variables.insert(name.into());
            if setting["secret"] == true {
                self.sensitive_variables.insert(name.into());
            }
        }
        self.project["config"] = settings.into();
    }

    /// Whether a setting such as `aws:profile` would bring in the user's credentials, or bypass the proxy.
    pub fn is_access_key(key: &str) -> bool {
        matches!(key.split_once(':'), Some(("aws" | "aws-native", name)) if is_access_setting(name))
    }

    /// The value that the project itself gives a setting.
    pub fn setting(&self, name: &str) -> Option<&Value> {
        let setting = self.project["config"].get(name)?;
        if setting.is_object() {
            setting.get("value").or(setting.get("default"))
        } else {
            Some(setting)
        }
    }

    /// Adds the packages that the project's manifests or environment name, since a library may use a package that the
    /// sources never import. Such a package, other than `aws`, is noted as `indirect`. Also notes the major version of
    /// pulumi-aws, and constrains terraform-provider-aws to the matching version.
    fn add_dependencies(&mut self) {
        let Dependencies {
            packages,
            aws_major,
        } = Dependencies::of(&self.root, self.environment());
        for package in &packages {
            if LIBRARIES.contains(&package.as_str()) {
                continue;
            }
            let plugin = ProviderAddress::plugin(package);
            if package != "aws" && !self.providers.contains_key(&plugin) {
                self.indirect.insert(plugin);
            }
            self.add_package(package);
        }
        self.aws_sdk = aws_major;
        // Each major version of pulumi-aws is built on the one before it of Terraform's provider.
        if let Some(major @ 5..) = aws_major
            && let Some(constraints) = self.providers.get_mut(&ProviderAddress::hashicorp("aws"))
        {
            constraints.push(format!("~> {}.0", major - 1));
        }
    }

    /// Notes that the program needs a Pulumi package's plugin.
    fn add_package(&mut self, package: &str) {
        self.providers
            .entry(ProviderAddress::plugin(package))
            .or_default();
        // The adapter can serve the `aws` package from Terraform's provider.
        if package == "aws" {
            self.providers
                .entry(ProviderAddress::hashicorp("aws"))
                .or_default();
        }
    }

    /// Notes the words of a source, the settings that it reads, and the packages that it imports.
    fn scan(&mut self, text: &str) {
        self.words.extend(words_in(text));
        for found in CONFIG.captures_iter(text) {
            // For `config.require_secret("key")`, `method_ending` is `_secret` and `name` is `key`.
            let (call, [method_ending, name]) = found.extract();
            self.used_variables.insert(name.to_owned());
            if call.to_lowercase().starts_with("require") && self.setting(name).is_none() {
                // The empty text stands for a type that is not known.
                self.unset_variables.insert(name.to_owned(), String::new());
            }
            if method_ending.to_lowercase().contains("secret") {
                self.sensitive_variables.insert(name.to_owned());
            }
        }
        for package in imported_packages(text) {
            if !LIBRARIES.contains(&package.as_str()) {
                self.add_package(&package);
            }
        }
    }
}

/// Reads a project file, without the settings that are unsafe.
fn read_project(file: &Path) -> Result<Value, Problem> {
    let node = yaml::read(file)?;
    let mut project = json!({});
    for (key, value) in node.entries()? {
        if !UNSAFE_SETTINGS.contains(&key.key()) {
            project[key.key()] = value.json();
        }
    }
    if !project["name"].is_string() || project["runtime"].is_null() {
        let problem = node.problem("a project needs a `name` and a `runtime`");
        return Err(problem.hint("`pulumi new` writes both"));
    }
    Ok(project)
}

/// Lists the settings in a `config` map, with the project's own namespace taken off their names.
fn without_namespace(config: &Value, namespace: &str) -> Vec<(String, Value)> {
    let mut settings = Vec::new();
    for (key, setting) in config.as_object().into_iter().flatten() {
        let name = key.strip_prefix(namespace).unwrap_or(key);
        settings.push((name.to_owned(), setting.clone()));
    }
    settings
}

/// The packages that a source in any language imports, named as their plugins are.
fn imported_packages(source: &str) -> Vec<String> {
    // Python can import several modules in one statement, so each one is also given a statement of its own.
    let mut text = source.to_owned();
    for line in source.lines() {
        if let Some(modules) = line.trim_start().strip_prefix("import ") {
            for module in modules.split(',') {
                text += &format!("\nimport {module}");
            }
        }
    }
    let mut packages = Vec::new();
    for found in PACKAGE.captures_iter(&text) {
        // Each form in the pattern has one group, and only the group of the matching form is set.
        let (_, [name]) = found.extract();
        let name = name.to_lowercase().replace('_', "-");
        packages.push(name.replace("awsnative", "aws-native"));
    }
    packages
}

/// Whether a file or a folder is left out of the copy. The project file is written anew, and a stack's settings file
/// belongs to the user's own deployment.
fn is_excluded(name: &str) -> bool {
    let is_yaml = name.ends_with(".yaml") || name.ends_with(".yml");
    (name.starts_with("Pulumi.") && is_yaml)
        || DEPENDENCIES.contains(&name)
        || [".git", ".pulumi", "__pycache__"].contains(&name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packages_and_settings_are_found_in_any_language() {
        let text = r#"import pulumi as p, pulumi_aws as aws
            import * as pulumi from "@pulumi/pulumi"; import * as native from "@pulumi/aws-native";
            config.require("prefix"); config.requireSecret<string>('password'); cfg.GetInt("size")"#;
        let program = Program::inline_python(text, Path::new(".")).unwrap();
        let names: Vec<_> = program
            .providers()
            .keys()
            .map(|address| address.name.as_str())
            .collect();
        assert_eq!(names, ["aws", "pulumi-aws", "pulumi-aws-native"]);
        assert_eq!(
            program.variables().collect::<Vec<_>>(),
            ["password", "prefix", "size"]
        );
        assert_eq!(Vec::from_iter(&program.sensitive_variables), ["password"]);
    }

    fn project(files: &[(&str, &str)]) -> (tempfile::TempDir, Program) {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            std::fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let program = Program::pulumi_folder(folder.path()).unwrap();
        (folder, program)
    }

    #[test]
    fn a_projects_settings_lose_their_credentials_and_gain_the_defaults_of_its_template() {
        let file = "name: p\nruntime: nodejs\nconfig:\n  aws:profile: live\n  aws:endpoints: { value: [] }\n  aws:maxRetries: 2\n  p:key: { type: string, secret: true }\ntemplate:\n  config:\n    aws:region: { default: eu-west-1 }\n    p:size: { default: 3 }\n";
        let (_folder, program) = project(&[("Pulumi.yaml", file)]);
        let names: Vec<_> = program.project["config"]
            .as_object()
            .unwrap()
            .keys()
            .collect();
        assert_eq!(names, ["aws:maxRetries", "key", "size"]);
        assert_eq!(
            (program.setting("size"), program.setting("key")),
            (Some(&json!(3)), None)
        );
        assert_eq!(Vec::from_iter(&program.sensitive_variables), ["key"]);
    }

    #[test]
    fn python_in_utf_16_is_copied_as_utf_8() {
        let (folder, _) = project(&[("Pulumi.yaml", "name: p\nruntime: python\n")]);
        let bytes: Vec<_> = "\u{feff}import pulumi_aws # é"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        std::fs::write(folder.path().join("__main__.py"), bytes).unwrap();
        let program = Program::pulumi_folder(folder.path()).unwrap();
        assert_eq!(
            (
                program.inline_python_text().unwrap().as_str(),
                program.providers.len()
            ),
            ("import pulumi_aws # é", 2)
        );
    }

    #[test]
    fn an_environment_is_used_in_place_and_tells_what_a_library_needs() {
        let file = (
            "Pulumi.yaml",
            "name: p\nruntime: { name: python, options: { toolchain: uv } }\n",
        );
        let manifest = (
            "pyproject.toml",
            "dependencies = [\n\"pulumi-aws>=7,<8\",\n\"pulumi-random\",\n]\n",
        );
        let (folder, program) = project(&[
            file,
            manifest,
            (".venv/pyvenv.cfg", ""),
            (".venv/lib/python3.12/site-packages/pulumi/__init__.py", ""),
            (
                ".venv/lib/python3.12/site-packages/pulumi_aws-6.31.0.dist-info/METADATA",
                "",
            ),
        ]);
        assert_eq!(
            (program.own_python(), program.aws_sdk),
            (Some(folder.path().join(".venv/bin/python")), Some(6))
        );
        assert_eq!((program.files.len(), program.indirect.len()), (1, 1));
        assert_eq!(
            program.providers[&ProviderAddress::hashicorp("aws")],
            ["~> 5.0"]
        );
        let (_folder, bare) = project(&[file, manifest]);
        assert_eq!((bare.own_python(), bare.aws_sdk), (None, Some(7)));
    }
}
