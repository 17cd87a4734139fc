//! Reaching into nested data by a path such as `ip_interfaces:eth0:0`.

use crate::{args, value::Value};

/// The value at `path`, as `grains.get` finds it. In a list, a step is a key of the first map that
/// has it, or an index, which counts from the end if negative.
pub fn get<'a>(value: &'a Value, path: &str, delimiter: &str) -> Option<&'a Value> {
    if delimiter.is_empty() {
        return step(value, path);
    }
    path.split(delimiter).try_fold(value, step)
}

fn step<'a>(value: &'a Value, name: &str) -> Option<&'a Value> {
    match value {
        // `ports:80` finds the number 80 too.
        Value::Map(map) => map.get(name).or_else(|| entry(value, &args::typed(name))),
        Value::List(items) => {
            let Ok(index) = name.trim().parse::<i64>() else {
                return items.iter().find_map(|item| item.get(name));
            };
            items.iter().find_map(|item| entry(item, &Value::Int(index))).or_else(|| {
                let from_start = if index < 0 { index + items.len() as i64 } else { index };
                items.get(usize::try_from(from_start).ok()?)
            })
        }
        _ => None,
    }
}

fn entry<'a>(value: &'a Value, key: &Value) -> Option<&'a Value> {
    value.as_map()?.iter().find(|(name, _)| name == key).map(|(_, value)| value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml;

    #[test]
    fn paths_lead_through_maps_and_lists() {
        let data =
            yaml::load("{a: {b: [x, {c: 1}, z], 80: web, 'p:q': 2}, n: [{0: key}]}").unwrap();
        let cases = [
            ("a:b:0", Some("x".into())),
            ("a:b:-1", Some("z".into())),
            ("a:b:c", Some(1.into())),
            ("a:80", Some("web".into())),
            ("n:0", Some("key".into())),
            ("a:b:3", None),
            ("a:b:-4", None),
            ("a:b:0:0", None),
            ("a:p:q", None),
            ("", None),
        ];
        for (path, found) in cases {
            assert_eq!(get(&data, path, ":"), found.as_ref(), "{path}");
        }
        assert_eq!(get(&data, "a|p:q", "|"), Some(&2.into()));
    }
}
