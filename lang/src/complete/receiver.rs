//! Finds what the expression before the cursor stands for, without running any code.

use ruff_python_ast::{Expr, Number, Stmt, UnaryOp};

use super::is_in_name;
use crate::eval::{Interpreter, Scope};
use crate::syntax::{self, Source};
use crate::value::Value;

/// What is taken for the result of a call, and for any other value that cannot be known.
const LIKELIEST: Value = Value::Class("torch.Tensor");

/// The names, dots and closed brackets at the end of `text`.
fn trailing_expression(text: &str) -> &str {
    let mut depth = 0;
    let is_outside = |&(_, character): &(usize, char)| {
        let is_within = depth > 0 || is_in_name(character) || ".)]".contains(character);
        depth += i32::from(")]".contains(character)) - i32::from("([".contains(character));
        !is_within
    };
    let outside = text.char_indices().rev().find(is_outside);
    &text[outside.map_or(0, |(at, character)| at + character.len_utf8())..]
}

impl Interpreter {
    pub(super) fn receiver(&mut self, scope: &Scope, text: &str) -> Option<Value> {
        match syntax::parse(&Source::input("", trailing_expression(text))).ok().as_deref() {
            Some([Stmt::Expr(only)]) => self.foresee(scope, &only.value),
            _ => text.ends_with([')', ']']).then_some(LIKELIEST),
        }
    }

    fn foresee(&mut self, scope: &Scope, expr: &Expr) -> Option<Value> {
        match expr {
            Expr::Name(name) => self.lookup(scope, &name.id).ok(),
            Expr::Attribute(access) => {
                let owner = self.foresee(scope, &access.value)?;
                self.find_attribute(&owner, &access.attr)
            }
            Expr::Subscript(access) => {
                let owner = self.foresee(scope, &access.value);
                let key = self.foresee(scope, &access.slice);
                Some(
                    owner.zip(key).and_then(|(owner, key)| item(&owner, &key)).unwrap_or(LIKELIEST),
                )
            }
            Expr::StringLiteral(text) => Some(text.value.to_str().into()),
            Expr::NumberLiteral(number) => match &number.value {
                Number::Int(int) => int.as_usize().map(Value::from),
                _ => None,
            },
            Expr::UnaryOp(operation) if operation.op == UnaryOp::USub => {
                let operand = self.foresee(scope, &operation.operand)?;
                Some(operand.as_int().and_then(i128::checked_neg).map_or(operand, Value::Int))
            }
            _ => Some(LIKELIEST),
        }
    }
}

/// The entries of a dict, or the members of a container of layers or parameters.
pub(super) fn entries(owner: &Value) -> Vec<(Value, Value)> {
    let of_dict = |value: &Value| match value {
        Value::Dict(dict) => dict.borrow().entries().cloned().collect(),
        _ => Vec::new(),
    };
    let registries = ["_modules", "_parameters"].into_iter();
    let registries = registries.filter_map(|name| owner.attributes()?.borrow().named(name));
    registries.chain([owner.clone()]).flat_map(|registry| of_dict(&registry)).collect()
}

fn item(owner: &Value, key: &Value) -> Option<Value> {
    let Some(index) = key.as_int().filter(|_| !matches!(owner, Value::Dict(_))) else {
        return entries(owner).into_iter().find(|(own, _)| own.is(key)).map(|(_, value)| value);
    };
    let members = || entries(owner).into_iter().map(|(_, member)| member).collect();
    let items = owner.items().unwrap_or_else(members);
    let nth = if index < 0 { index + items.len() as i128 } else { index };
    items.into_iter().nth(nth.try_into().ok()?)
}
