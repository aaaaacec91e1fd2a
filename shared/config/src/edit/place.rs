//! Finds what a dotted key names in the tree.

use serde_json::Value;

use crate::{
    Problem,
    errors::{hint, join, shown},
    schema::Shape,
    yaml::{Kind, Node},
};

/// Where a key is, or would be.
pub(crate) struct Place<'a> {
    /// The deepest node on the way that the text has, and the one that holds it.
    pub(crate) node: &'a Node,
    pub(crate) parent: Option<&'a Node>,
    /// The way to `node`, as the text spells it.
    pub(crate) written: Vec<String>,
    pub(crate) node_shape: Shape,
    /// The steps beyond `node`, each with whether it is a list's index.
    pub(crate) rest: Vec<(String, bool)>,
    /// In its main spelling, with list items by index.
    pub(crate) key: String,
    pub(crate) shape: Shape,
}

/// `a.b[0].c` and `a["b.c"]` are also understood.
pub(crate) fn steps(key: &str) -> Vec<String> {
    let split = |(index, part): (usize, &str)| -> Vec<String> {
        if index % 2 == 1 {
            vec![part.into()]
        } else {
            part.split(['.', '[', ']']).map(|step| step.trim().into()).collect()
        }
    };
    key.split('"').enumerate().flat_map(split).filter(|step| !step.is_empty()).collect()
}

pub(crate) fn find<'a>(root: &'a Node, key: &str) -> Result<Place<'a>, Problem> {
    let shape = Shape::root();
    let mut place =
        Place { node: root, parent: None, written: vec![], node_shape: shape, rest: vec![], key: String::new(), shape };
    let steps = steps(key);
    let mut ahead = &steps[..];
    while let Some(step) = ahead.first() {
        let wrong = |message: String| Problem { key: join(&place.key, shown(step)), line: None, message };
        // A name may itself hold dots, as in `gpt-4.1`.
        let spelt =
            (1..=ahead.len().min(6)).find_map(|taken| Some((taken, place.existing(&ahead[..taken].join("."))?)));
        let (taken, written) = spelt.map_or((1, None), |(taken, written)| (taken, Some(written)));
        let Some((name, shape)) = place.shape.child(written.as_ref().unwrap_or(step)) else {
            return Err(wrong(format!("unknown key; {}", hint(step, place.shape.fields().map(|(name, _)| name)))));
        };
        let in_list = place.shape.kind() == "array"
            || place.shape.kind().is_empty() && place.rest.is_empty() && matches!(place.node.kind, Kind::List(_));
        match written.and_then(|written| Some((place.node.child(&written)?, written))) {
            Some((child, written)) => {
                (place.parent, place.node, place.node_shape) = (Some(place.node), child, shape);
                place.written.push(written);
            }
            None if in_list && !step.parse().is_ok_and(|index: usize| index <= place.items()) => {
                let next = place.items();
                return Err(wrong(format!("the list has no such item; name one by id or index, or {next} to add one")));
            }
            None => place.rest.push((name.clone(), in_list)),
        }
        (place.key, place.shape, ahead) = (join(&place.key, name), shape, &ahead[taken..]);
    }
    Ok(place)
}

impl Place<'_> {
    /// How the text spells the child that `step` names.
    fn existing(&self, step: &str) -> Option<String> {
        let main = |spelling: &str| self.shape.child(spelling).map_or(spelling.into(), |(name, _)| name);
        let has_id =
            |item: &Node| item.child("id").unwrap_or(item).text().is_some_and(|id| id.eq_ignore_ascii_case(step));
        match &self.node.kind {
            _ if !self.rest.is_empty() => None,
            Kind::Map(entries) => entries.keys().find(|written| main(written) == main(step)).cloned(),
            Kind::List(items) => {
                let index = step.parse().ok().filter(|index| *index < items.len());
                index.or_else(|| items.iter().position(has_id)).map(|index| index.to_string())
            }
            _ => None,
        }
    }

    /// The length of the list that has been reached, where one value stands for a list of one.
    pub(crate) fn items(&self) -> usize {
        match self.within(self.node.to_json()) {
            Some(Value::Array(items)) => items.len(),
            other => other.map_or(0, |_| 1),
        }
    }

    /// The key's value, given that of `node`.
    pub(crate) fn within(&self, mut value: Value) -> Option<Value> {
        let mut shape = self.node_shape;
        for (step, _) in &self.rest {
            value = match long_form(value, shape) {
                Value::Array(items) => items.into_iter().nth(step.parse().ok()?)?,
                other => other.get(step)?.clone(),
            };
            shape = shape.child(step)?.1;
        }
        Some(value).filter(|value| !value.is_null())
    }

    /// What `node` becomes when the key is set to `new`.
    pub(crate) fn with(&self, new: &Value) -> Value {
        graft(self.node.to_json(), self.node_shape, &self.rest, new)
    }
}

fn graft(old: Value, shape: Shape, rest: &[(String, bool)], new: &Value) -> Value {
    let Some(((step, in_list), further)) = rest.split_first() else { return new.clone() };
    let inner = shape.child(step).map_or(shape, |(_, inner)| inner);
    let old = long_form(old, shape);
    if *in_list {
        let mut items = old.as_array().cloned().unwrap_or_default();
        match step.parse().ok().and_then(|index: usize| items.get_mut(index)) {
            Some(item) => *item = graft(item.take(), inner, further, new),
            None => items.push(graft(Value::Null, inner, further, new)),
        }
        return items.into();
    }
    let mut map = old.as_object().cloned().unwrap_or_default();
    map.insert(step.clone(), graft(old[step].clone(), inner, further, new));
    map.into()
}

/// Spells out a shorthand: one value for a list, or for a section's main key.
fn long_form(value: Value, shape: Shape) -> Value {
    match (shape.kind(), shape.text("x-short"), value) {
        (_, _, Value::Null) => Value::Null,
        ("array", _, one) if !one.is_array() => vec![one].into(),
        ("object", Some(main), short) if !short.is_object() => serde_json::json!({main: short}),
        (_, _, long) => long,
    }
}
