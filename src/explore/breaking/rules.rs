//! Compares two schemas of one type, and lists the differences that break a program.
//!
//! A program can *write* an argument, and *read* an argument or an attribute in an expression. Every member can be read,
//! but a member can be written only if it and all the members around it are settable.

use crate::history::{BreakingChange, SchemaRule};
use crate::plugin::{Member, Members, Shape, Syntax};

/// The older plugin SDK gives every type an `id` that looks settable, and then refuses a program that sets it.
const IMPLICIT_ID: &str = "id";

/// The breaking changes of one type. `new` is `None` if the type is gone.
pub(super) fn compare(subject: &str, old: &Members, new: Option<&Members>) -> Vec<BreakingChange> {
    let mut comparison = Comparison {
        subject,
        changes: Vec::new(),
    };
    match new {
        Some(new) => comparison.members("", old, new, true),
        None => comparison.add("", SchemaRule::TypeRemoved, "has been removed".into()),
    }
    comparison.changes
}

struct Comparison<'a> {
    subject: &'a str,
    changes: Vec<BreakingChange>,
}

impl Comparison<'_> {
    fn add(&mut self, path: &str, rule: SchemaRule, change: String) {
        self.changes.push(BreakingChange {
            subject: self.subject.into(),
            path: (!path.is_empty()).then(|| path.to_owned()),
            rule,
            change,
            site: None,
        });
    }

    /// Compares the members of the object at `parent`. `is_written` says whether programs write that object.
    fn members(&mut self, parent: &str, old: &Members, new: &Members, is_written: bool) {
        for (name, old_member) in old {
            let path = joined(parent, name);
            match new.get(name) {
                Some(new_member) => self.member(&path, old_member, new_member, is_written),
                None => self.add(&path, SchemaRule::Removed, "has been removed".into()),
            }
        }
        for (name, new_member) in new {
            let was_required = old.get(name).is_some_and(|member| member.is_required);
            if is_written && new_member.is_required && !was_required {
                let change = if old.contains_key(name) {
                    "is now required"
                } else {
                    "is new, and is required"
                };
                self.add(&joined(parent, name), SchemaRule::Required, change.into());
            }
        }
    }

    fn member(&mut self, path: &str, old: &Member, new: &Member, is_parent_written: bool) {
        let was_written = is_parent_written && old.is_settable;
        if was_written && !new.is_settable && path != IMPLICIT_ID {
            self.add(path, SchemaRule::ReadOnly, "can no longer be set".into());
        }
        let is_written = was_written && new.is_settable;
        if is_written {
            self.syntax(path, old, new);
            self.limits(path, old, new);
        }
        if !self.shapes_fit(path, &old.shape, &new.shape, is_written) {
            let change = format!(
                "was {}, and is now {}",
                written(&old.shape),
                written(&new.shape)
            );
            self.add(path, SchemaRule::Retyped, change);
        }
    }

    fn syntax(&mut self, path: &str, old: &Member, new: &Member) {
        let change = match (old.syntax, new.syntax) {
            (Syntax::Block | Syntax::Either, Syntax::Attribute) => {
                "can no longer be written as a block"
            }
            (Syntax::Attribute | Syntax::Either, Syntax::Block) => "must now be written as a block",
            _ => return,
        };
        self.add(path, SchemaRule::OtherSyntax, change.into());
    }

    fn limits(&mut self, path: &str, old: &Member, new: &Member) {
        // A block that was optional and now has a minimum is reported as required.
        if old.is_required && new.min_items > old.min_items.max(1) {
            let change = format!("now needs at least {} blocks", new.min_items);
            self.add(path, SchemaRule::MoreItems, change);
        }
        let held_many = !matches!(old.shape, Shape::Object(_));
        if let Some(most) = new.max_items
            && held_many
            && old.max_items.is_none_or(|old_most| most < old_most)
        {
            let change = format!("is now limited to {most}");
            self.add(path, SchemaRule::FewerItems, change);
        }
    }

    /// Whether the engine converts between the two shapes wherever a program needs it. The members of objects within the
    /// shapes are compared too, and their changes are added under their own paths.
    fn shapes_fit(&mut self, path: &str, old: &Shape, new: &Shape, is_written: bool) -> bool {
        match (old, new) {
            (Shape::Dynamic, Shape::Dynamic) => true,
            (Shape::Dynamic, _) => !is_written,
            (_, Shape::Dynamic) => true,
            // Every primitive converts to a string, and a string that is read converts back.
            (Shape::Primitive(old), Shape::Primitive(new)) => {
                old == new || new == "string" || (old == "string" && !is_written)
            }
            // A set of strings may be read by `for_each`, which refuses a list.
            (Shape::Set(old), Shape::List(new)) => {
                let holds_strings = matches!(&**old, Shape::Primitive(name) if name == "string");
                self.shapes_fit(path, old, new, is_written) && !holds_strings
            }
            // A list may be read by its index, which a set does not have.
            (Shape::List(old), Shape::Set(new)) => {
                self.shapes_fit(path, old, new, is_written);
                false
            }
            (Shape::List(old), Shape::List(new))
            | (Shape::Set(old), Shape::Set(new))
            | (Shape::Map(old), Shape::Map(new)) => self.shapes_fit(path, old, new, is_written),
            (Shape::Object(old), Shape::Object(new)) => {
                self.members(path, old, new, is_written);
                true
            }
            _ => false,
        }
    }
}

fn joined(parent: &str, name: &str) -> String {
    if parent.is_empty() {
        name.into()
    } else {
        format!("{parent}.{name}")
    }
}

/// A shape as a program would write its type, without the fields of its objects.
fn written(shape: &Shape) -> String {
    match shape {
        Shape::Primitive(name) => name.clone(),
        Shape::Dynamic => "any".into(),
        Shape::List(item) => format!("list({})", written(item)),
        Shape::Set(item) => format!("set({})", written(item)),
        Shape::Map(item) => format!("map({})", written(item)),
        Shape::Object(_) => "object".into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn optional(kind: Value) -> Member {
        Member::of_type(&kind)
    }

    fn text() -> Member {
        optional(json!("string"))
    }

    fn required(member: Member) -> Member {
        Member {
            is_required: true,
            ..member
        }
    }

    fn computed(member: Member) -> Member {
        Member {
            is_settable: false,
            ..member
        }
    }

    fn members<const N: usize>(named: [(&str, Member); N]) -> Members {
        named.map(|(name, member)| (name.to_owned(), member)).into()
    }

    fn block(inner: Members, min_items: u64, max_items: Option<u64>) -> Member {
        Member {
            syntax: Syntax::Block,
            is_settable: true,
            is_required: min_items > 0,
            min_items,
            max_items,
            shape: Shape::List(Shape::Object(inner).into()),
        }
    }

    fn changes(old: Members, new: Members) -> Vec<String> {
        let found = compare("a_b", &old, Some(&new)).into_iter();
        found
            .map(|change| format!("{} {}", change.rule, change.path.unwrap()))
            .collect()
    }

    /// The changes from one form of the member `x` to another.
    fn changes_of(old: Member, new: Member) -> Vec<String> {
        changes(members([("x", old)]), members([("x", new)]))
    }

    #[test]
    fn a_removed_type_is_one_change() {
        let found = compare("a_b", &members([("x", text())]), None);
        let rules: Vec<_> = found.iter().map(|change| change.rule).collect();
        assert_eq!(rules, [SchemaRule::TypeRemoved]);
    }

    #[test]
    fn a_removed_member_breaks_at_any_depth_even_if_it_is_only_read() {
        let with_field = computed(optional(json!(["list", ["object", {"y": "string"}]])));
        let without = computed(optional(json!(["list", ["object", {"z": "string"}]])));
        assert_eq!(changes_of(with_field, without), ["removed x.y"]);
        let whole = members([("x", block(members([("y", text())]), 0, None))]);
        assert_eq!(changes(whole, members([])), ["removed x"]);
    }

    #[test]
    fn a_required_argument_breaks_unless_its_block_is_new_or_was_only_read() {
        assert_eq!(changes_of(text(), required(text())), ["required x"]);
        assert!(changes_of(required(text()), text()).is_empty());
        let demanding = || block(members([("y", required(text()))]), 0, None);
        assert_eq!(
            changes_of(block(members([]), 0, None), demanding()),
            ["required x.y"]
        );
        assert!(changes(members([]), members([("x", demanding())])).is_empty());
        let only_read = computed(optional(json!(["list", ["object", {"y": "string"}]])));
        assert!(changes_of(only_read, demanding()).is_empty());
    }

    #[test]
    fn an_argument_that_becomes_an_attribute_breaks_but_for_the_implicit_id() {
        assert_eq!(changes_of(text(), computed(text())), ["read-only x"]);
        assert!(changes_of(computed(text()), text()).is_empty());
        let with_id = |member| members([("id", member)]);
        assert!(changes(with_id(text()), with_id(computed(text()))).is_empty());
    }

    #[test]
    fn only_tighter_limits_on_blocks_break() {
        let limited = |least, most| block(members([]), least, most);
        assert_eq!(
            changes_of(limited(0, None), limited(2, None)),
            ["required x"]
        );
        assert_eq!(
            changes_of(limited(1, None), limited(2, None)),
            ["more-items x"]
        );
        assert_eq!(
            changes_of(limited(0, None), limited(0, Some(1))),
            ["fewer-items x"]
        );
        assert!(changes_of(limited(2, Some(3)), limited(1, Some(4))).is_empty());
        assert!(changes_of(limited(1, Some(1)), limited(0, None)).is_empty());
    }

    #[test]
    fn a_new_type_breaks_only_where_the_engine_does_not_convert() {
        let breaks = |old, new| !changes_of(optional(old), optional(new)).is_empty();
        assert!(breaks(json!("string"), json!("bool")));
        assert!(breaks(json!("string"), json!(["list", "string"])));
        assert!(breaks(json!(["list", "string"]), json!(["set", "string"])));
        assert!(breaks(json!(["set", "string"]), json!(["list", "string"])));
        assert!(breaks(json!(["map", "string"]), json!(["map", "number"])));
        assert!(!breaks(json!("number"), json!("string")));
        assert!(!breaks(json!(["set", "number"]), json!(["list", "number"])));
        assert!(!breaks(json!("string"), json!("dynamic")));
        assert!(changes_of(computed(text()), computed(optional(json!("number")))).is_empty());
    }

    #[test]
    fn a_block_may_become_an_attribute_only_if_that_still_takes_blocks() {
        let old = || block(members([("y", text())]), 0, None);
        let either = optional(json!(["list", ["object", {"y": "string"}]]));
        let nested = Member {
            syntax: Syntax::Attribute,
            ..either.clone()
        };
        assert!(changes_of(old(), either.clone()).is_empty());
        assert_eq!(changes_of(old(), nested), ["other-syntax x"]);
        assert_eq!(changes_of(either, old()), ["other-syntax x"]);
    }
}
