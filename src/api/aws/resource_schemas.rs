//! CloudFormation's resource schemas, as the package cfn-lint ships them. Each file is read when it is first needed.
//!
//! A *resource type* is a name such as `AWS::Logs::LogGroup`, whose middle part is its *service*. A type's *handlers*
//! are what Cloud Control runs to create, read, update, delete and list its objects. A *path* names a property at any
//! depth, with `*` for every item of a list, as in `["Rules", "*", "Id"]`.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

/// The region whose schemas stand for those of every region. It has the most types.
const REGION: &str = "us-east-1";
/// A chain of `$ref`s is followed no further than this, in case it is a circle.
const LONGEST_REF_CHAIN: usize = 8;

/// The schemas of all resource types. The default value has no types.
#[derive(Default)]
pub struct ResourceSchemas {
    folder: Option<PathBuf>,
    types: OnceLock<BTreeMap<String, SchemaFile>>,
}

struct SchemaFile {
    path: PathBuf,
    schema: OnceLock<Option<Arc<ResourceSchema>>>,
}

impl ResourceSchemas {
    /// The schemas in cfn-lint's `data/schemas` folder. Nothing is read yet.
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder: Some(folder),
            types: OnceLock::new(),
        }
    }

    /// The schema of a type. `None` if there is no such type, or if its file cannot be read.
    pub fn get(&self, type_name: &str) -> Option<Arc<ResourceSchema>> {
        let file = self.types().get(type_name)?;
        let read = || {
            let document = serde_json::from_slice(&fs::read(&file.path).ok()?).ok()?;
            Some(Arc::new(ResourceSchema::new(document)))
        };
        file.schema.get_or_init(read).clone()
    }

    /// The schema of the type `AWS::SERVICE::NOUN`, whatever the case of its letters.
    pub fn named_like(&self, service: &str, noun: &str) -> Option<Arc<ResourceSchema>> {
        let wanted = format!("AWS::{}::{noun}", service.replace('-', ""));
        self.get(
            self.types()
                .keys()
                .find(|name| name.eq_ignore_ascii_case(&wanted))?,
        )
    }

    /// The name of every type, in alphabetical order.
    #[cfg(test)]
    pub fn type_names(&self) -> impl Iterator<Item = &str> {
        self.types().keys().map(String::as_str)
    }

    fn types(&self) -> &BTreeMap<String, SchemaFile> {
        self.types
            .get_or_init(|| self.read_index().unwrap_or_default())
    }

    /// Reads the region's index, which gives the stem of each type's file.
    fn read_index(&self) -> Option<BTreeMap<String, SchemaFile>> {
        let folder = self.folder.as_ref()?;
        let index = fs::read(folder.join(format!("providers/{REGION}.json"))).ok()?;
        let stems: BTreeMap<String, String> = serde_json::from_slice(&index).ok()?;
        let mut types = BTreeMap::new();
        for (type_name, stem) in stems {
            let file = SchemaFile {
                path: folder.join(format!("resources/{stem}.json")),
                schema: OnceLock::new(),
            };
            types.insert(type_name, file);
        }
        Some(types)
    }
}

pub type PropertyPath = Vec<String>;

/// The schema of one resource type.
pub struct ResourceSchema {
    /// The whole schema, as it is in its file.
    pub document: Value,
    /// The properties whose values, joined by `|`, identify an object.
    pub primary_identifier: Vec<PropertyPath>,
    pub read_only: Vec<PropertyPath>,
    pub write_only: Vec<PropertyPath>,
    pub create_only: Vec<PropertyPath>,
}

impl ResourceSchema {
    pub fn new(document: Value) -> Self {
        Self {
            primary_identifier: paths(&document["primaryIdentifier"]),
            read_only: paths(&document["readOnlyProperties"]),
            write_only: paths(&document["writeOnlyProperties"]),
            create_only: paths(&document["createOnlyProperties"]),
            document,
        }
    }

    pub fn type_name(&self) -> &str {
        self.document["typeName"].as_str().unwrap_or_default()
    }

    /// The object as a whole, whose members are the type's top-level properties.
    pub fn root(&self) -> PropertySchema<'_> {
        PropertySchema {
            document: &self.document,
            node: &self.document,
        }
    }

    /// The property at a path.
    pub fn property(&self, path: &[String]) -> Option<PropertySchema<'_>> {
        let mut property = self.root();
        for step in path {
            property = match step.as_str() {
                "*" => property.item()?,
                name => property.member(name)?,
            };
        }
        Some(property)
    }

    /// Whether the type has the handler for `create`, `read`, `update`, `delete` or `list`.
    pub fn has_handler(&self, action: &str) -> bool {
        self.document["handlers"][action].is_object()
    }

    /// The IAM actions that a handler may use, such as `logs:CreateLogGroup`.
    pub fn permissions(&self, action: &str) -> impl Iterator<Item = &str> {
        texts(&self.document["handlers"][action]["permissions"])
    }
}

/// The schema of a property at any depth. Its keywords are looked up through `$ref`.
#[derive(Clone, Copy)]
pub struct PropertySchema<'a> {
    document: &'a Value,
    node: &'a Value,
}

impl<'a> PropertySchema<'a> {
    /// The value of a JSON Schema keyword, such as `pattern`, or null. A keyword beside a `$ref` comes before that of
    /// the definition.
    pub fn keyword(self, name: &str) -> &'a Value {
        let mut node = self.node;
        for _ in 0..LONGEST_REF_CHAIN {
            if let Some(value) = node.get(name) {
                return value;
            }
            let pointer = node["$ref"].as_str().and_then(|to| to.strip_prefix('#'));
            match pointer.and_then(|pointer| self.document.pointer(pointer)) {
                Some(definition) => node = definition,
                None => break,
            }
        }
        &Value::Null
    }

    /// The schema that is written at `node`, which is a part of the same document, such as a choice of a `oneOf`.
    pub fn at(self, node: &'a Value) -> Self {
        Self { node, ..self }
    }

    /// The JSON types that a value may have. There are none if any type will do.
    pub fn types(self) -> Vec<&'a str> {
        match self.keyword("type") {
            Value::String(only) => vec![only],
            several => texts(several).collect(),
        }
    }

    pub fn default(self) -> Option<&'a Value> {
        Some(self.keyword("default")).filter(|value| !value.is_null())
    }

    /// The named members of an object.
    pub fn members(self) -> impl Iterator<Item = (&'a str, Self)> {
        let members = self.keyword("properties").as_object().into_iter().flatten();
        members.map(move |(name, node)| (name.as_str(), self.at(node)))
    }

    pub fn member(self, name: &str) -> Option<Self> {
        Some(self.at(self.keyword("properties").get(name)?))
    }

    /// The names of the members that an object must have.
    pub fn required(self) -> impl Iterator<Item = &'a str> {
        texts(self.keyword("required"))
    }

    /// The schema of a list's items.
    pub fn item(self) -> Option<Self> {
        let node = self.keyword("items");
        node.is_object().then(|| self.at(node))
    }
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    let items = list.as_array().into_iter().flatten();
    items.filter_map(Value::as_str)
}

/// Turns a list of pointers, such as `/properties/Rules/*/Id`, into paths.
fn paths(pointers: &Value) -> Vec<PropertyPath> {
    texts(pointers)
        .filter_map(|pointer| pointer.strip_prefix("/properties/"))
        .map(|path| path.split('/').map(str::to_owned).collect())
        .collect()
}

#[cfg(test)]
mod tests {
    use crate::testing::resource_schemas;

    #[test]
    fn a_schema_gives_its_identifier_defaults_and_handlers() {
        let schema = resource_schemas().get("AWS::Logs::LogGroup").unwrap();
        assert_eq!(schema.primary_identifier, [["LogGroupName"]]);
        let class = schema.root().member("LogGroupClass").unwrap();
        assert_eq!(class.default().unwrap(), "STANDARD");
        let mut permissions = schema.permissions("create");
        assert!(permissions.any(|action| action == "logs:CreateLogGroup"));
    }

    #[test]
    fn a_property_is_found_through_its_reference() {
        let schema = resource_schemas().get("AWS::IAM::Role").unwrap();
        let path = ["Tags", "*", "Key"].map(String::from);
        assert_eq!(schema.property(&path).unwrap().types(), ["string"]);
    }
}
