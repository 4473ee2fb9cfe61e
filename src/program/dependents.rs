//! Works out from a Terraform program's sources which of its resource blocks depend on some others.
//!
//! A *node* is anything that has a value: a block, a local value, a module's variable or output, or a whole module
//! call. A node's name starts with the calls that lead to its module, as in `module.network.local.tags`, so each call of
//! one module has nodes of its own. Sources in JSON are not read.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use hcl_edit::expr::{Traversal, TraversalOperator};
use hcl_edit::structure::{Block, Body};
use hcl_edit::visit::{Visit, visit_traversal};
use itertools::Itertools;

use super::files::Program;

/// The arguments of a module call that everything in the module waits for.
const CALL_ARGUMENTS: [&str; 3] = ["count", "for_each", "depends_on"];

/// A `resource` block in one call of its module.
pub struct ResourceBlock {
    /// The block's address, with no instance keys.
    pub address: String,
    /// Neither the block nor a call on the way to it has `count` or `for_each`, so it has exactly one instance.
    pub is_single: bool,
    /// The block depends, directly or not, on one of the blocks that were asked about.
    pub is_dependent: bool,
}

/// One call of a module.
struct Call<'a> {
    /// The folders of the root, of each module on the way, and of the module itself.
    folders: Vec<&'a Path>,
    /// What the name of each of the module's nodes starts with.
    prefix: String,
    is_single: bool,
}

struct Graph<'a> {
    program: &'a Program,
    bodies: &'a HashMap<&'a Path, Vec<Body>>,
    /// The nodes that use each node directly.
    users: HashMap<String, Vec<String>>,
    resources: Vec<ResourceBlock>,
}

impl Program {
    /// Lists the program's resource blocks, and marks those that depend on one of the resources or data sources in
    /// `blocks`, whose addresses have no instance keys.
    pub fn resource_blocks(&self, blocks: &[String]) -> Vec<ResourceBlock> {
        let bodies = self
            .bodies()
            .filter_map(|(path, body)| Some((path.parent()?, body)))
            .into_group_map();
        let mut graph = Graph {
            program: self,
            bodies: &bodies,
            users: HashMap::new(),
            resources: Vec::new(),
        };
        graph.add_module(&Call {
            folders: vec![&self.root],
            prefix: String::new(),
            is_single: true,
        });

        let mut dependents = HashSet::new();
        let mut waiting = blocks.iter().collect_vec();
        while let Some(node) = waiting.pop() {
            for user in graph.users.get(node).into_iter().flatten() {
                if dependents.insert(user) {
                    waiting.push(user);
                }
            }
        }
        for resource in &mut graph.resources {
            resource.is_dependent = dependents.contains(&resource.address);
        }
        graph.resources
    }
}

impl<'a> Graph<'a> {
    fn add_module(&mut self, call: &Call<'a>) {
        let bodies = call.folders.last().and_then(|own| self.bodies.get(own));
        for block in bodies.into_iter().flatten().flat_map(Body::blocks) {
            let labels = block.labels.iter().map(|label| label.as_str()).join(".");
            let mut used = References::default();
            match block.ident.as_str() {
                "resource" => {
                    used.visit_body(&block.body);
                    self.add_node(call, &labels, used);
                    self.resources.push(ResourceBlock {
                        address: format!("{}{labels}", call.prefix),
                        is_single: call.is_single && !is_repeated(block),
                        is_dependent: false,
                    });
                }
                kind @ ("data" | "ephemeral" | "output") => {
                    used.visit_body(&block.body);
                    self.add_node(call, &format!("{kind}.{labels}"), used);
                }
                "locals" => {
                    for local in block.body.attributes() {
                        let mut used = References::default();
                        used.visit_attr(local);
                        self.add_node(call, &format!("local.{}", local.key.as_str()), used);
                    }
                }
                "module" => self.add_call(call, &labels, block),
                _ => {}
            }
        }
    }

    /// Adds the variables that a `module` block gives values to, and then the module that it calls.
    fn add_call(&mut self, caller: &Call<'a>, name: &str, block: &Block) {
        let mut awaited = References::default();
        for argument in block.body.attributes() {
            let key = argument.key.as_str();
            if CALL_ARGUMENTS.contains(&key) {
                awaited.visit_attr(argument);
            } else {
                let mut used = References::default();
                used.visit_attr(argument);
                self.add_node(caller, &format!("module.{name}.var.{key}"), used);
            }
        }
        // The name of a call's start is the prefix of its module.
        self.add_node(caller, &format!("module.{name}."), awaited);

        let key = (caller.folders[caller.folders.len() - 1].into(), name.into());
        // The engine refuses a module that calls itself.
        if let Some(folder) = self.program.calls.get(&key)
            && !caller.folders.contains(&folder.as_path())
        {
            self.add_module(&Call {
                folders: [&caller.folders[..], &[folder]].concat(),
                prefix: format!("{}module.{name}.", caller.prefix),
                is_single: caller.is_single && !is_repeated(block),
            });
        }
    }

    /// Adds a node of a module. The node waits for the start of the module's call, and the whole call waits for it.
    fn add_node(&mut self, call: &Call<'_>, name: &str, used: References) {
        let prefix = &call.prefix;
        let node = format!("{prefix}{name}");
        for reference in used.0.iter().map(String::as_str).chain([""]) {
            let users = self.users.entry(format!("{prefix}{reference}"));
            users.or_default().push(node.clone());
        }
        if let Some(whole_call) = prefix.strip_suffix('.') {
            self.users.entry(node).or_default().push(whole_call.into());
        }
    }
}

fn is_repeated(block: &Block) -> bool {
    block.body.has_attribute("count") || block.body.has_attribute("for_each")
}

/// The names of the nodes that some expressions refer to, within their module.
#[derive(Default)]
struct References(Vec<String>);

impl Visit for References {
    fn visit_traversal(&mut self, traversal: &Traversal) {
        self.0.extend(node_named_by(traversal));
        visit_traversal(self, traversal);
    }
}

/// The node that a traversal such as `data.aws_ami.linux.id` starts at. A traversal of a loop's variable gives a name
/// that no node has.
fn node_named_by(traversal: &Traversal) -> Option<String> {
    let root = traversal.expr.as_variable()?.as_str();
    let mut members = traversal
        .operators
        .iter()
        .map(|operator| match operator.value() {
            TraversalOperator::GetAttr(name) => Some(name.as_str()),
            _ => None,
        });
    let first = members.next()??;
    Some(match (root, members.next().flatten()) {
        ("data" | "ephemeral", Some(name)) => format!("{root}.{first}.{name}"),
        ("module", Some(output)) => format!("module.{first}.output.{output}"),
        _ => format!("{root}.{first}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::program::Offline;
    use crate::support::write_whole;

    const INNER: &str = r#"
variable "zone" {}
locals { name = "www.${var.zone}" }
resource "t" "record" { name = local.name }
resource "t" "plain" {}
output "record" { value = t.record.id }
output "plain" { value = t.plain.id }
"#;
    const ROOT: &str = r#"
data "t" "zone" {}
module "broken" {
  source = "./inner"
  zone   = data.t.zone.name
}
module "sound" {
  source = "./inner"
  count  = 1
  zone   = "example"
}
module "late" {
  source     = "./inner"
  zone       = "example"
  depends_on = [module.broken]
}
resource "t" "of_record" { name = module.broken.record }
resource "t" "of_plain" { name = module.broken.plain } # not data.t.zone
"#;

    fn addresses_where(test: fn(&ResourceBlock) -> bool) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        write_whole(&folder.path().join("inner/main.tf"), INNER.as_bytes()).unwrap();
        let program = Program::inline_hcl(ROOT, folder.path(), &Offline).unwrap();
        let blocks = program.resource_blocks(&["data.t.zone".into()]);
        let passing = blocks.into_iter().filter(test);
        passing.map(|block| block.address).collect()
    }

    #[test]
    fn a_dependency_is_followed_through_one_call_of_a_module_and_not_through_its_others() {
        assert_eq!(
            addresses_where(|block| block.is_dependent),
            [
                "module.broken.t.record",
                "module.late.t.record",
                "module.late.t.plain",
                "t.of_record"
            ]
        );
    }

    #[test]
    fn the_blocks_of_a_repeated_module_may_have_any_number_of_instances() {
        assert_eq!(
            addresses_where(|block| !block.is_single),
            ["module.sound.t.record", "module.sound.t.plain"]
        );
    }
}
