//! Makes the values that depend on a type: composite literals, zero values and conversions.

use std::rc::Rc;

use super::machine::{Halt, Machine, Scope};
use super::syntax::{Declaration, Element, Expression, ExpressionKind, Name, Parameter, Type};
use super::value::{Fields, Origin, Struct, Value};
use super::{builtins, operators};

/// A type, with the scope in which its names are to be looked up.
type TypeIn<'a> = (&'a Type, &'a Scope);

impl Machine<'_> {
    /// Evaluates a composite literal. `scope` is that of its elements.
    pub(super) fn literal(
        &self,
        (kind, types): TypeIn<'_>,
        elements: &[Element],
        scope: &Scope,
        origin: &Origin,
    ) -> Result<Value, Halt> {
        self.spend(1, || origin.clone())?;
        if let Some(declared) = self.find_type(kind, types)
            && let Declaration::Type(underlying) = &declared.declaration
        {
            let types = Scope::of_file(&declared.home);
            let inner = self.deeper(|| self.literal((underlying, &types), elements, scope, origin));
            return Ok(Value::Typed(declared, inner?.into()));
        }
        match kind {
            Type::Pointer(inner) => Ok(self
                .literal((inner, types), elements, scope, origin)?
                .pointer()),
            Type::List(_) if elements.iter().any(|element| element.key.is_some()) => {
                Ok(origin.unknown("a list with numbered elements"))
            }
            Type::List(item) => {
                let mut items = Vec::new();
                for element in elements {
                    items.push(self.element((item, types), &element.value, scope)?);
                }
                Ok(Value::list(items))
            }
            Type::Map(item) => self.map_literal((item, types), elements, scope, origin),
            Type::Struct(fields) => self.struct_literal((fields, types), elements, scope, origin),
            Type::Named {
                package: Some(package),
                name,
            } if let Some(path) = types.home.imported(package) => {
                self.foreign_literal((path, name), elements, scope, origin)
            }
            _ => Ok(origin.unknown("a literal of this type")),
        }
    }

    /// Evaluates an element of a literal, which may leave out its type.
    fn element(&self, kind: TypeIn<'_>, value: &Expression, scope: &Scope) -> Result<Value, Halt> {
        match &value.kind {
            ExpressionKind::Literal(None, elements) => {
                self.deeper(|| self.literal(kind, elements, scope, &scope.at(value.line)))
            }
            _ => self.evaluate(value, scope),
        }
    }

    fn map_literal(
        &self,
        item: TypeIn<'_>,
        elements: &[Element],
        scope: &Scope,
        origin: &Origin,
    ) -> Result<Value, Halt> {
        let mut map = Value::map(self.zero(item.0, item.1, origin.line));
        for Element { key, value } in elements {
            let Some(key) = key else {
                return Ok(origin.unknown("a map's element with no key"));
            };
            let key = self.evaluate(key, scope)?;
            map = operators::with_member(&map, &key, self.element(item, value, scope)?, origin);
        }
        Ok(map)
    }

    fn struct_literal(
        &self,
        (declared, types): (&[Parameter], &Scope),
        elements: &[Element],
        scope: &Scope,
        origin: &Origin,
    ) -> Result<Value, Halt> {
        let mut fields = self.zero_fields(declared, types, origin.line);
        for (element, in_order) in elements.iter().zip(declared) {
            let name = field_name(element).unwrap_or(&in_order.name);
            fields.insert(name.clone(), self.evaluate(&element.value, scope)?);
        }
        Ok(struct_of(fields, origin))
    }

    /// Evaluates a literal of another module's type. It is a struct if its keys are names, a map if they are other
    /// expressions, and a list if it has none.
    fn foreign_literal(
        &self,
        (package, name): (&Name, &Name),
        elements: &[Element],
        scope: &Scope,
        origin: &Origin,
    ) -> Result<Value, Halt> {
        if elements.is_empty()
            && let Some(zero) = self.library.zero(package, name, origin)
        {
            return Ok(zero);
        }
        if elements.iter().any(|element| element.key.is_none()) {
            let list = Type::List(Type::Other.into());
            return self.literal((&list, scope), elements, scope, origin);
        }
        let mut fields = Fields::new();
        for element in elements {
            // A field of another package's struct is exported, so its name starts with a capital.
            let Some(field) =
                field_name(element).filter(|name| name.starts_with(char::is_uppercase))
            else {
                return self.map_literal((&Type::Other, scope), elements, scope, origin);
            };
            if self.library.needs_field(package, field) {
                fields.insert(field.clone(), self.evaluate(&element.value, scope)?);
            }
        }
        Ok(struct_of(fields, origin))
    }

    /// The value that a variable of this type starts with. `line` is a line of the scope's file.
    pub(super) fn zero(&self, kind: &Type, scope: &Scope, line: u32) -> Value {
        let origin = scope.at(line);
        if self.spend(1, || origin.clone()).is_err() {
            return origin.unknown("a type that contains itself");
        }
        if let Some(declared) = self.find_type(kind, scope)
            && let Declaration::Type(underlying) = &declared.declaration
        {
            let inner = self.deeper(|| self.zero(underlying, &Scope::of_file(&declared.home), 1));
            return Value::Typed(declared, inner.into());
        }
        match kind {
            Type::Named {
                package: None,
                name,
            } => builtins::zero(name),
            Type::Named {
                package: Some(package),
                name,
            } => {
                let path = scope.home.imported(package);
                let zero = path.and_then(|path| self.library.zero(path, name, &origin));
                zero.unwrap_or_else(|| origin.unknown(format!("a `{package}.{name}`")))
            }
            Type::Struct(fields) => struct_of(self.zero_fields(fields, scope, line), &origin),
            Type::Pointer(_) | Type::List(_) | Type::Map(_) | Type::Other => Value::Nil,
        }
    }

    fn zero_fields(&self, declared: &[Parameter], scope: &Scope, line: u32) -> Fields {
        let zero = |field: &Parameter| (field.name.clone(), self.zero(&field.kind, scope, line));
        declared.iter().map(zero).collect()
    }

    /// Converts a value to a type. Only a change between kinds of number alters the value itself.
    pub(super) fn convert(
        &self,
        kind: &Type,
        value: &Value,
        scope: &Scope,
        origin: &Origin,
    ) -> Value {
        if let Some(declared) = self.find_type(kind, scope) {
            // A value that is stored as an interface keeps its own type.
            if matches!(&declared.declaration, Declaration::Type(inner) if matches!(**inner, Type::Other))
            {
                return value.clone();
            }
            return Value::Typed(declared, value.plain().clone().into());
        }
        match kind {
            Type::Named {
                package: None,
                name,
            } => builtins::converted(name, value, origin),
            _ => value.clone(),
        }
    }
}

fn field_name(element: &Element) -> Option<&Name> {
    match &element.key.as_ref()?.kind {
        ExpressionKind::Name(name) => Some(name),
        _ => None,
    }
}

fn struct_of(fields: Fields, origin: &Origin) -> Value {
    Value::Struct(Rc::new(Struct {
        fields,
        origin: origin.clone(),
    }))
}
