//! The parts of a value that differ between clean runs, such as times and random ids.

use std::collections::BTreeMap;

use serde_json::Value;

#[derive(Default)]
pub(super) enum Noise {
    #[default]
    None,
    /// In some fields or elements, by their name or index.
    Inside(BTreeMap<String, Noise>),
    /// In the order of a list, as of a `HashSet`.
    Order,
    /// In all but how many entries a map has, as when its keys are random.
    Contents,
    All,
}

fn sorted(list: &[Value]) -> Vec<Value> {
    let mut list = list.to_vec();
    list.sort_by_cached_key(Value::to_string);
    list
}

impl Noise {
    /// Takes in whatever differs between the values of two clean runs.
    pub(super) fn learn(&mut self, a: &Value, b: &Value) {
        let parts: Vec<(String, _, _)> = match (a, b, &*self) {
            _ if a == b => return,
            (_, _, Self::All) => return,
            (Value::Array(a), Value::Array(b), _) if sorted(a) == sorted(b) => {
                return *self = if matches!(self, Self::Inside(_)) {
                    Self::All
                } else {
                    Self::Order
                };
            }
            (Value::Array(a), Value::Array(b), Self::None | Self::Inside(_))
                if a.len() == b.len() =>
            {
                let pairs = a.iter().zip(b).enumerate();
                pairs
                    .map(|(index, (a, b))| (index.to_string(), a, b))
                    .collect()
            }
            (Value::Object(a), Value::Object(b), _) if a.len() == b.len() => {
                if matches!(self, Self::Contents) || !a.keys().all(|name| b.contains_key(name)) {
                    return *self = Self::Contents;
                }
                a.iter()
                    .map(|(name, a)| (name.clone(), a, &b[name]))
                    .collect()
            }
            _ => return *self = Self::All,
        };
        let mut inside = match std::mem::take(self) {
            Self::Inside(inside) => inside,
            _ => BTreeMap::new(),
        };
        for (name, a, b) in parts.into_iter().filter(|(_, a, b)| a != b) {
            inside.entry(name).or_default().learn(a, b);
        }
        *self = Self::Inside(inside);
    }

    /// Takes the noise out of `value`, so that values which differ only in that become equal.
    pub(super) fn remove_from(&self, value: &mut Value) {
        match (self, &mut *value) {
            (Self::Inside(inside), _) => {
                for (name, noise) in inside {
                    let part = match value {
                        Value::Array(list) => name
                            .parse()
                            .ok()
                            .and_then(|index: usize| list.get_mut(index)),
                        _ => value.get_mut(name),
                    };
                    part.into_iter().for_each(|part| noise.remove_from(part));
                }
            }
            (Self::Order, Value::Array(list)) => *list = sorted(list),
            (Self::Contents, Value::Object(map)) => {
                *value = format!("{} entries", map.len()).into()
            }
            (Self::All, _) => *value = Value::Null,
            _ => {}
        }
    }
}
