//! Walks a resource's schema, and makes the mutations of each argument and block, whether or not the program has it.

use std::collections::VecDeque;

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};

use super::config::{self, DEEPEST, Group, Mutation, Path};
use super::documents;
use super::samples::{Holder, Sampler, Scalar, Shape, items};
use crate::plugin::tfplugin::{Attribute, Block, NestedBlock};

/// Some schemas have thousands of arguments. The walk is breadth first, and ends after this many.
pub(super) const MOST_SITES: usize = 80;

/// A block that needs no argument is given up to this many.
const MOST_FILLED: usize = 2;
/// What the plugin libraries and the provider add to every type.
const NOT_ITS_OWN: [&str; 4] = ["id", "region", "tags_all", "timeouts"];

pub(super) struct Walk<'a> {
    pub sampler: Sampler<'a>,
    /// The ids and ARNs of other resources. An argument that holds one is a reference, and gets no other value.
    pub handles: Vec<&'a str>,
    pub mutations: Vec<Mutation>,
}

/// An argument or a block, with all of the arguments as they are once its context is there.
struct Site<'s> {
    path: Path,
    context: &'s [(Path, Value)],
    config: &'s Value,
}

impl Site<'_> {
    fn mutation(&self, group: Group, before: Option<&Value>, after: Value) -> Mutation {
        let (path, context) = (self.path.clone(), self.context.to_vec());
        Mutation {
            group,
            path,
            key: None,
            context,
            before: before.cloned(),
            after,
        }
    }
}

impl Walk<'_> {
    /// Says whether it reached the end of the schema.
    pub async fn run(&mut self, base: &Value) -> Result<bool> {
        let root = self.sampler.validator.schema.clone();
        let (mut queue, mut left) = (
            VecDeque::from([(&*root, Path::new(), Vec::new())]),
            MOST_SITES,
        );
        while let Some((schema, above, context)) = queue.pop_front() {
            let config = config::with(base, context.iter().map(|(path, value)| (path, value)));
            let is_own = |name: &str| !above.is_empty() || !NOT_ITS_OWN.contains(&name);
            let is_set = |name: &str| !config::at(&config, &above)[name].is_null();
            let site = |path| Site {
                path,
                context: &context,
                config: &config,
            };
            let attributes = schema
                .attributes
                .iter()
                .filter(|it| (it.required || it.optional) && !it.is_secret() && is_own(&it.name));
            for attribute in attributes.sorted_by_key(|it| !is_set(&it.name)) {
                let Some(rest) = left.checked_sub(1) else {
                    return Ok(false);
                };
                left = rest;
                self.attribute(&site(config::child(&above, &attribute.name)), attribute)
                    .await?;
            }
            let blocks = schema.blocks.iter().filter(|it| {
                it.nesting != NestedBlock::MAP && is_own(&it.name) && above.len() + 3 <= DEEPEST
            });
            for (nested, inner) in blocks
                .sorted_by_key(|it| !is_set(&it.name))
                .filter_map(|it| Some((it, it.block.as_ref()?)))
            {
                let Some(rest) = left.checked_sub(1) else {
                    return Ok(false);
                };
                left = rest;
                let first = site(config::child(&config::child(&above, &nested.name), 0));
                let entry = (inner, first.path.clone(), context.clone());
                match self.block(&first, nested, inner).await? {
                    // What the program has matters more than what is made up.
                    Some(None) if context.is_empty() => queue.push_front(entry),
                    Some(made) => queue.push_back((
                        inner,
                        first.path.clone(),
                        entry
                            .2
                            .into_iter()
                            .chain(made.map(|it| (first.path, it)))
                            .collect(),
                    )),
                    None => {}
                }
            }
        }
        Ok(true)
    }

    /// `None` if there can be no such block. Inside that is the block to add, if it is not there already.
    async fn block(
        &mut self,
        first: &Site<'_>,
        nested: &NestedBlock,
        schema: &Block,
    ) -> Result<Option<Option<Value>>> {
        let group = &first.path[..first.path.len() - 1];
        if let Some(last) = items(config::at(first.config, group)).len().checked_sub(1) {
            let removal = Mutation {
                path: config::child(group, last),
                ..first.mutation(Group::Remove, None, Value::Null)
            };
            self.mutations
                .extend((last as u64 >= nested.min_items).then_some(removal));
            return Ok(Some(None));
        }
        if schema.attributes.iter().all(|it| !it.required)
            && schema.blocks.iter().all(|it| it.min_items == 0)
        {
            self.mutations
                .push(first.mutation(Group::Empty, None, json!({})));
        }
        let Some(least) = self
            .sampler
            .block(first.config, &first.path, schema)
            .await?
        else {
            return Ok(None);
        };
        // An empty block is an odd value. One that is added and removed should say something.
        let mut telling = config::with(first.config, [(&first.path, &least)]);
        for attribute in schema
            .attributes
            .iter()
            .filter(|it| it.optional && least == json!({}))
            .take(MOST_FILLED)
        {
            telling = self
                .sampler
                .fill(&telling, &first.path, schema, &attribute.name)
                .await?
                .unwrap_or(telling);
        }
        let block = config::at(&telling, &first.path);
        if *block != json!({}) {
            self.mutations
                .push(first.mutation(Group::Set, None, block.clone()));
            self.mutations
                .push(first.mutation(Group::Remove, Some(block), Value::Null));
        }
        Ok(Some(Some(block.clone())))
    }

    async fn attribute(&mut self, site: &Site<'_>, attribute: &Attribute) -> Result<()> {
        let Some(shape) = Shape::of(attribute) else {
            return Ok(());
        };
        let current = config::at(site.config, &site.path);
        let is_reference = items(current)
            .iter()
            .any(|it| it.as_str().is_some_and(|text| self.handles.contains(&text)));
        let others = if is_reference {
            Vec::new()
        } else {
            self.sampler.items(site.config, &site.path, shape).await?
        };
        let others = others.iter().collect_vec();
        let made = Some(shape.holding(&others)).filter(|_| current.is_null() && !others.is_empty());
        // An argument that the provider also computes may keep its value when it is taken away.
        let can_go = attribute.optional && !attribute.computed;
        let mut add =
            |group, before, after| self.mutations.push(site.mutation(group, before, after));
        match &made {
            Some(made) => {
                add(Group::Set, None, made.clone());
                can_go.then(|| add(Group::Remove, Some(made), Value::Null));
                others
                    .get(1)
                    .inspect(|second| add(Group::Alter, Some(made), shape.holding(&[second])));
            }
            None if current.is_null() => {}
            None => {
                let group = if site.context.is_empty() {
                    Group::Set
                } else {
                    Group::Alter
                };
                others
                    .first()
                    .inspect(|other| add(group, None, with_item(current, other)));
                can_go.then(|| add(Group::Remove, None, Value::Null));
                without_item(current)
                    .into_iter()
                    .for_each(|fewer| add(Group::Remove, None, fewer));
            }
        }
        let usual = made.as_ref().unwrap_or(current);
        odd_values(shape, attribute, current, usual)
            .into_iter()
            .for_each(|(group, value)| add(group, None, value));

        let keyed = |key: &String, mutation| Mutation {
            key: Some(key.clone()),
            ..mutation
        };
        for (fewer, key) in documents::without_keys(current) {
            self.mutations
                .push(keyed(&key, site.mutation(Group::Remove, None, fewer)));
        }
        if let Some((more, key)) = documents::with_key(current) {
            self.mutations.push(keyed(
                &key,
                site.mutation(Group::Remove, Some(&more), current.clone()),
            ));
            self.mutations
                .push(keyed(&key, site.mutation(Group::Alter, None, more)));
        }
        Ok(())
    }
}

/// `usual` is the value that the program has, or else one that it could have.
fn odd_values(
    shape: Shape,
    attribute: &Attribute,
    current: &Value,
    usual: &Value,
) -> Vec<(Group, Value)> {
    let empty = match (shape.holder, shape.scalar) {
        (Holder::One, Scalar::Text) => json!(""),
        (Holder::One, Scalar::Number) => json!(0),
        (Holder::One, Scalar::Flag) => json!(false),
        _ => shape.holding(&[]),
    };
    let mut all =
        Vec::from_iter((attribute.optional && *current != empty).then_some((Group::Empty, empty)));
    if shape.holder != Holder::One {
        // The odd element stands beside an ordinary one, as it does where one variable of several is not set.
        let around = items(usual).into_iter().take(1).collect_vec();
        let with = |odd: Value| shape.holding(&[&around[..], &[&odd]].concat());
        all.push((Group::NullElement, with(Value::Null)));
        all.extend((shape.scalar == Scalar::Text).then(|| (Group::EmptyElement, with("".into()))));
        all.extend((!items(usual).is_empty()).then(|| (Group::UnknownElement, usual.clone())));
    }
    let is_worth_it = !current.is_null() || shape.holder != Holder::One && !usual.is_null();
    all.extend(is_worth_it.then(|| (Group::Unknown, usual.clone())));
    all
}

/// A list gains the item. A map gains it too, and has it in the place of its first value.
fn with_item(current: &Value, item: &Value) -> Value {
    let mut changed = current.clone();
    match &mut changed {
        Value::Array(items) => items.push(item.clone()),
        Value::Object(members) => {
            members
                .values_mut()
                .take(1)
                .for_each(|first| *first = item.clone());
            members.insert("added".into(), item.clone());
        }
        one => *one = item.clone(),
    }
    changed
}

/// A list or a map without its first item, if it has others.
fn without_item(current: &Value) -> Option<Value> {
    match current {
        Value::Array(items) if items.len() > 1 => Some(items[1..].into()),
        Value::Object(members) if members.len() > 1 => Some(
            members
                .iter()
                .skip(1)
                .map(|(key, it)| (key, it.clone()))
                .collect(),
        ),
        _ => None,
    }
}
