//! Walks a resource's schema, and makes the mutations of each argument and block, whether or not the program has it.
//!
//! A *site* is an argument or a block that may be changed. A *mutation* is one change at a site, from a value `before`
//! to a value `after`. A `before` of `None` is the value that the site already has, and null means not set. A
//! mutation's *group* is the kind of change, such as `Remove`. A site's *context* is the made-up blocks that must be
//! added to the program around it. A *sample* is a value that the provider's validation accepts. An argument's *shape*
//! is its scalar type and its *holder*, which says whether it has one value, a list or a map.

use std::collections::VecDeque;

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};

use super::config::{self, DEEPEST, Group, Mutation, Path};
use super::samples::{Sampler, Shape, items, required_names};
use super::{documents, odd_values, repeats};
use crate::plugin::tfplugin::{Attribute, Block, NestedBlock};

/// The most arguments and blocks of one resource that are mutated. Some schemas have thousands.
pub(super) const MOST_SITES: usize = 80;

/// A made-up block that needs no argument is still given up to this many optional ones.
const MOST_FILLED: usize = 2;
/// The arguments and blocks that the plugin libraries and the provider add to every type. They are not mutated.
const NOT_ITS_OWN: [&str; 4] = ["id", "region", "tags_all", "timeouts"];

pub(super) struct Walk<'a> {
    pub sampler: Sampler<'a>,
    /// The ids and ARNs of other resources. An argument that holds one is a reference, and gets no other value.
    pub handles: Vec<&'a str>,
    pub mutations: Vec<Mutation>,
}

/// A block whose arguments and nested blocks are yet to be visited.
struct Queued<'s> {
    schema: &'s Block,
    path: Path,
    /// The blocks that must be added to the program for this block to be there.
    context: Vec<(Path, Value)>,
}

/// Whether a program has a nested block, or can be given one.
enum Presence {
    Present,
    /// The program lacks the block, and the provider accepts this one.
    MadeUp(Value),
    Impossible,
}

/// An argument or a block to mutate.
struct Site<'s> {
    path: Path,
    /// The blocks on the way to `path` that the program lacks.
    context: &'s [(Path, Value)],
    /// All of the resource's arguments, once the blocks of `context` have been added.
    config: &'s Value,
}

impl Site<'_> {
    fn current(&self) -> &Value {
        config::at(self.config, &self.path)
    }

    fn mutation(&self, group: Group, before: Option<&Value>, after: Value) -> Mutation {
        Mutation {
            group,
            path: self.path.clone(),
            key: None,
            context: self.context.to_vec(),
            before: before.cloned(),
            after,
        }
    }
}

impl<'s> Queued<'s> {
    /// Whether an argument or a block is the type's own, and not one that every type has.
    fn is_own(&self, name: &str) -> bool {
        !self.path.is_empty() || !NOT_ITS_OWN.contains(&name)
    }

    /// The block's arguments to mutate: those that can be set, and are not common to every type. The
    /// ones that are set in `config` come first.
    fn attributes(&self, config: &Value) -> Vec<&Attribute> {
        let mut attributes = Vec::new();
        for attribute in &self.schema.attributes {
            let can_be_set = attribute.required || attribute.optional;
            if can_be_set && self.is_own(&attribute.name) {
                attributes.push(attribute);
            }
        }
        let values = config::at(config, &self.path);
        attributes.sort_by_key(|attribute| values[&attribute.name].is_null());
        attributes
    }

    /// The nested blocks to mutate, each with its schema. The ones that are set in `config` come first. Maps of blocks,
    /// blocks that every type has, and blocks that lie too deep are left out.
    fn blocks(&self, config: &Value) -> Vec<(&'s NestedBlock, &'s Block)> {
        let mut blocks = Vec::new();
        // A nested block's argument has three more parts in its path: the block's name, its index and its own name.
        if self.path.len() + 3 > DEEPEST {
            return blocks;
        }
        for nested in &self.schema.blocks {
            if nested.nesting != NestedBlock::MAP
                && self.is_own(&nested.name)
                && let Some(schema) = &nested.block
            {
                blocks.push((nested, schema));
            }
        }
        let values = config::at(config, &self.path);
        blocks.sort_by_key(|(nested, _)| values[&nested.name].is_null());
        blocks
    }
}

impl Walk<'_> {
    /// Adds to `self.mutations` the mutations of each argument and block in the schema. `base` has the arguments as the
    /// program gives them. Returns false if the walk stopped at `MOST_SITES`, before the end of the schema.
    pub async fn run(&mut self, base: &Value) -> Result<bool> {
        let root = self.sampler.validator.schema.clone();
        let mut queue = VecDeque::from([Queued {
            schema: &root,
            path: Path::new(),
            context: Vec::new(),
        }]);
        let mut visited = 0;
        while let Some(outer) = queue.pop_front() {
            let mut config = base.clone();
            for (path, block) in &outer.context {
                config::put(&mut config, path, block.clone());
            }
            let site_at = |path| Site {
                path,
                context: &outer.context,
                config: &config,
            };
            for attribute in outer.attributes(&config) {
                if visited == MOST_SITES {
                    return Ok(false);
                }
                visited += 1;
                let site = site_at(config::child(&outer.path, &attribute.name));
                self.mutate_attribute(&site, attribute).await?;
            }
            for (nested, schema) in outer.blocks(&config) {
                if visited == MOST_SITES {
                    return Ok(false);
                }
                visited += 1;
                // Of several blocks with one name, only the first is entered.
                let first = site_at(config::child(&config::child(&outer.path, &nested.name), 0));
                let mut inner = Queued {
                    schema,
                    path: first.path.clone(),
                    context: outer.context.clone(),
                };
                match self.mutate_block(&first, nested, schema).await? {
                    // What the program has matters more than what is made up.
                    Presence::Present if outer.context.is_empty() => queue.push_front(inner),
                    Presence::Present => queue.push_back(inner),
                    Presence::MadeUp(block) => {
                        inner.context.push((first.path, block));
                        queue.push_back(inner);
                    }
                    Presence::Impossible => {}
                }
            }
        }
        Ok(true)
    }

    fn add(&mut self, site: &Site<'_>, group: Group, before: Option<&Value>, after: Value) {
        self.mutations.push(site.mutation(group, before, after));
    }

    /// Makes the mutations that add or remove a whole block. `first` is the site of the first block of that name.
    /// Returns whether the program has such a block, or else the block that was made up, if the provider accepts one.
    async fn mutate_block(
        &mut self,
        first: &Site<'_>,
        nested: &NestedBlock,
        schema: &Block,
    ) -> Result<Presence> {
        let list_path = &first.path[..first.path.len() - 1];
        let count = items(config::at(first.config, list_path)).len();
        if count > 0 {
            self.repeat_block(first, nested, schema, None).await?;
            // The last block is removed, if the schema allows one fewer.
            if count as u64 > nested.min_items {
                self.mutations.push(Mutation {
                    path: config::child(list_path, count - 1),
                    ..first.mutation(Group::Remove, None, Value::Null)
                });
            }
            return Ok(Presence::Present);
        }
        if required_names(schema).is_empty() {
            self.add(first, Group::Empty, None, json!({}));
        }
        let Some(block) = self.made_up_block(first, schema).await? else {
            return Ok(Presence::Impossible);
        };
        if block != json!({}) {
            self.add(first, Group::Set, None, block.clone());
            self.add(first, Group::Remove, Some(&block), Value::Null);
            self.repeat_block(first, nested, schema, Some(&block))
                .await?;
        }
        Ok(Presence::MadeUp(block))
    }

    /// Makes the mutations that add a second block to a list of blocks, remove the first of several, and reverse them.
    /// `made_up` is the first block if the program has none. A list within a made-up block is left alone.
    async fn repeat_block(
        &mut self,
        first: &Site<'_>,
        nested: &NestedBlock,
        schema: &Block,
        made_up: Option<&Value>,
    ) -> Result<()> {
        if !matches!(nested.nesting, NestedBlock::LIST | NestedBlock::SET)
            || nested.max_items == 1
            || !first.context.is_empty()
        {
            return Ok(());
        }
        let list = Site {
            path: first.path[..first.path.len() - 1].to_vec(),
            ..*first
        };
        let made_up = made_up.map(|block| json!([block]));
        let fewer = made_up.as_ref().unwrap_or(list.current());
        let config = config::with(list.config, &list.path, fewer.clone());
        let Some(more) = repeats::with_another_block(
            &mut self.sampler,
            &self.handles,
            &config,
            &list.path,
            schema,
        )
        .await?
        else {
            return Ok(());
        };
        let both = Value::from(more.clone());
        self.add(&list, Group::AddSecond, made_up.as_ref(), both.clone());
        self.add(&list, Group::RemoveFirst, Some(&both), more[1..].into());
        if nested.nesting == NestedBlock::LIST {
            self.add(
                &list,
                Group::Reorder,
                Some(&both),
                more.into_iter().rev().collect(),
            );
        }
        Ok(())
    }

    /// Makes up a block that the provider accepts. A block that needs no argument gets a few optional ones, because an
    /// empty block is an odd value, and adding or removing it would test little. Returns `None` if the provider accepts
    /// no made-up block.
    async fn made_up_block(&mut self, site: &Site<'_>, schema: &Block) -> Result<Option<Value>> {
        let sampler = &mut self.sampler;
        if let Some(borrowed) = sampler.borrowed_block(site.config, &site.path).await? {
            return Ok(Some(borrowed));
        }
        let Some(smallest) = sampler.block(site.config, &site.path, schema).await? else {
            return Ok(None);
        };
        if smallest != json!({}) {
            return Ok(Some(smallest));
        }
        let mut config = config::with(site.config, &site.path, smallest);
        let mut optional = schema.attributes.iter().collect_vec();
        optional.retain(|attribute| attribute.optional);
        for Attribute { name, .. } in optional.into_iter().take(MOST_FILLED) {
            if let Some(filled) = sampler.fill(&config, &site.path, schema, name).await? {
                config = filled;
            }
        }
        Ok(Some(config::at(&config, &site.path).clone()))
    }

    /// Makes all the mutations of one argument: those that set, change or remove it, those that give it an empty, null
    /// or unknown value, and those that change the keys of a JSON text. A secret is only made unknown, and an argument
    /// that holds objects or nested collections gets no mutation.
    async fn mutate_attribute(&mut self, site: &Site<'_>, attribute: &Attribute) -> Result<()> {
        let current = site.current();
        let Some(shape) = Shape::of(attribute) else {
            return Ok(());
        };
        if attribute.is_secret() {
            self.make_unknown(site, current);
            return Ok(());
        }
        let samples = if self.is_reference(current) {
            Vec::new()
        } else {
            self.sampler.items(site.config, &site.path, shape).await?
        };
        // An argument that the provider also computes may keep its value when it is taken away.
        let is_removable = attribute.optional && !attribute.computed;
        let mut usual = current.clone();
        if !current.is_null() {
            self.mutate_present_value(site, samples.first(), is_removable);
        } else if !samples.is_empty() {
            usual = shape.holding(&samples.iter().collect_vec());
            self.add(site, Group::Set, None, usual.clone());
            if is_removable {
                self.add(site, Group::Remove, Some(&usual), Value::Null);
            }
            if let Some(second) = samples.get(1) {
                self.add(site, Group::Alter, Some(&usual), shape.holding(&[second]));
            }
        }
        for (group, value) in odd_values::empty_and_null(shape, attribute, current, &usual) {
            self.add(site, group, None, value);
        }
        self.make_unknown(site, &usual);
        self.mutate_document_keys(site);
        Ok(())
    }

    /// Makes the mutations that keep an argument's `usual` value unknown until apply. A reference is so already.
    fn make_unknown(&mut self, site: &Site<'_>, usual: &Value) {
        if self.is_reference(usual) {
            return;
        }
        let is_set = !site.current().is_null();
        for group in odd_values::unknown_groups(usual, is_set && site.context.is_empty()) {
            self.add(site, group, (!is_set).then_some(usual), usual.clone());
        }
    }

    /// Whether a value holds the id or the ARN of another resource.
    fn is_reference(&self, value: &Value) -> bool {
        let mut texts = items(value).into_iter().filter_map(Value::as_str);
        texts.any(|text| self.handles.contains(&text))
    }

    /// Makes the mutations that change, remove or shorten an argument that is already set. `sample` is the new value or
    /// element, if the provider accepts any.
    fn mutate_present_value(
        &mut self,
        site: &Site<'_>,
        sample: Option<&Value>,
        is_removable: bool,
    ) {
        if let Some(sample) = sample {
            let group = if site.context.is_empty() {
                Group::Set
            } else {
                Group::Alter
            };
            self.add(site, group, None, with_item(site.current(), sample));
        }
        if is_removable {
            self.add(site, Group::Remove, None, Value::Null);
        }
        if let Some(shorter) = without_item(site.current()) {
            self.add(site, Group::Remove, None, shorter);
        }
    }

    /// Makes the mutations that remove, change or add one key, if the argument is a JSON text.
    fn mutate_document_keys(&mut self, site: &Site<'_>) {
        let current = site.current();
        for (smaller, key) in documents::without_keys(current) {
            self.mutations.push(Mutation {
                key: Some(key),
                ..site.mutation(Group::Remove, None, smaller)
            });
        }
        for (changed, key) in documents::with_changed_values(current) {
            self.mutations.push(Mutation {
                key: Some(key),
                ..site.mutation(Group::Alter, None, changed)
            });
        }
        // The added key is tried both ways: one update takes it away, and another adds it.
        if let Some((larger, key)) = documents::with_key(current) {
            self.mutations.push(Mutation {
                key: Some(key.clone()),
                ..site.mutation(Group::Remove, Some(&larger), current.clone())
            });
            self.mutations.push(Mutation {
                key: Some(key),
                ..site.mutation(Group::Alter, None, larger)
            });
        }
    }
}

/// Returns a copy of `current` that contains `item`. A list has the item appended. A map has it both under a new key
/// and in place of its first value. A single value is replaced.
fn with_item(current: &Value, item: &Value) -> Value {
    let mut changed = current.clone();
    match &mut changed {
        Value::Array(items) => items.push(item.clone()),
        Value::Object(members) => {
            if let Some(first) = members.values_mut().next() {
                *first = item.clone();
            }
            members.insert("added".into(), item.clone());
        }
        single => *single = item.clone(),
    }
    changed
}

/// Returns a list or a map without its first item, if it has others.
fn without_item(current: &Value) -> Option<Value> {
    match current {
        Value::Array(items) if items.len() > 1 => Some(items[1..].into()),
        Value::Object(members) if members.len() > 1 => {
            Some(members.clone().into_iter().skip(1).collect())
        }
        _ => None,
    }
}
