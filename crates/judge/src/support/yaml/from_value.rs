//! Values to a tree, with no parsing. Each node's place is where its value is in the YAML that is written for it.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::node::{Content, Document, Node};
use super::write::flow;

/// The YAML of a map that ends with a list, and the nodes that parsing that text would give.
pub struct Listing {
    pub text: String,
    /// The map, without the list.
    pub head: Node,
    pub items: Vec<Node>,
    /// The map with the list.
    pub whole: Node,
}

impl Listing {
    /// Writes each member of `head` on a line, and then each of `items` on a line under the key `list_key`. `name` is
    /// the file that the nodes' places name.
    pub fn new(name: &str, head: &Map<String, Value>, list_key: &str, items: &[&Value]) -> Self {
        let mut text = String::new();
        for (key, value) in head {
            text += &format!("{}: {}\n", flow(&key.as_str().into()), flow(value));
        }
        text += &format!("{list_key}:\n");
        let mut item_starts = Vec::new();
        for item in items {
            text += "  - ";
            item_starts.push(text.len());
            text += &flow(item);
            text += "\n";
        }

        let mut cursor = Cursor {
            document: Arc::new(Document::new(name, text.clone())),
            offset: 0,
        };
        let mut entries = cursor.entries(head);
        let head = Node::new(
            &cursor.document,
            0..cursor.offset,
            Content::Map(entries.clone()),
        );
        let key = cursor.node(&list_key.into());
        let list_start = cursor.offset;
        let mut nodes = Vec::new();
        for (item, start) in items.iter().zip(item_starts) {
            cursor.offset = start;
            nodes.push(cursor.node(item));
        }
        let list = Node::new(
            &cursor.document,
            list_start..cursor.offset,
            Content::List(nodes.clone()),
        );
        entries.push((key, list));
        Self {
            whole: Node::new(&cursor.document, 0..cursor.offset, Content::Map(entries)),
            text,
            head,
            items: nodes,
        }
    }
}

/// Moves through the text that `flow` wrote for a value, in step with the value itself.
struct Cursor {
    document: Arc<Document>,
    offset: usize,
}

impl Cursor {
    /// The node of the value that comes next in the text.
    fn node(&mut self, value: &Value) -> Node {
        self.skip_separators();
        let start = self.offset;
        let content = match value {
            Value::Array(items) => {
                self.skip_bracket();
                let nodes = items.iter().map(|item| self.node(item)).collect();
                self.skip_bracket();
                Content::List(nodes)
            }
            Value::Object(members) => {
                self.skip_bracket();
                let entries = self.entries(members);
                self.skip_bracket();
                Content::Map(entries)
            }
            // `flow` leaves a text unquoted only if it reads the same as it would in quotes.
            Value::String(text) => {
                self.offset += flow(value).len();
                Content::Quoted(text.clone())
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {
                let written = flow(value);
                self.offset += written.len();
                Content::Plain(written)
            }
        };
        Node::new(&self.document, start..self.offset, content)
    }

    fn entries(&mut self, members: &Map<String, Value>) -> Vec<(Node, Node)> {
        let mut entries = Vec::new();
        for (key, value) in members {
            let key = self.node(&key.as_str().into());
            entries.push((key, self.node(value)));
        }
        entries
    }

    fn skip_bracket(&mut self) {
        self.skip_separators();
        self.offset += 1;
    }

    fn skip_separators(&mut self) {
        let rest = &self.document.text[self.offset..];
        self.offset += rest.len() - rest.trim_start_matches([' ', '\n', ',', ':']).len();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::parse::parse;
    use super::*;

    /// The value and the place of a node, and of every node below it.
    fn described(node: &Node) -> Vec<String> {
        let mut lines = vec![format!("{} at {:?}", node.json(), node.place())];
        match node.content() {
            Content::List(items) => lines.extend(items.iter().flat_map(described)),
            Content::Map(entries) => {
                for (key, value) in entries {
                    lines.extend(described(key));
                    lines.extend(described(value));
                }
            }
            Content::Plain(_) | Content::Quoted(_) => {}
        }
        lines
    }

    #[test]
    fn items_have_the_values_and_places_that_parsing_the_text_gives() {
        let head = json!({ "format": 1, "catalog": {} });
        let first = json!({ "name": "é: \"b\"\n", "steps": ["apply", { "a b": [] }] });
        let second = json!({ "no": "no", "values": [-1.5, "1", null, true, {}, ""] });
        let head = head.as_object().unwrap();
        let listing = Listing::new("s.yaml", head, "cases", &[&first, &second]);

        let root = parse("s.yaml", &listing.text).unwrap();
        let parsed = root.entries().unwrap()[2].1.list().unwrap();
        let describe = |items: &[Node]| items.iter().flat_map(described).collect::<Vec<_>>();
        assert_eq!(describe(&listing.items), describe(parsed));
        assert_eq!(listing.whole.json(), root.json());
    }
}
