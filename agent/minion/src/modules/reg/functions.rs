//! The functions of `reg`.

use std::io::{self, ErrorKind};

use skosh_data::value::{Map, Value};
use skosh_os::registry::{Data, KeyPath};

use crate::{
    job::{Failure, FunctionResult, Invocation, Pending, arguments, workers::Workers},
    modules::registry::{FunctionBodies, FunctionBody::Later},
};

pub(super) const BODIES: FunctionBodies = &[
    ("reg.delete_value", Later(delete_value)),
    ("reg.read_value", Later(read_value)),
    ("reg.set_value", Later(set_value)),
];

/// The bound is twice the highest `process_count_max`. That leaves room for read-only jobs, which
/// do not wait for a turn.
static CALLERS: Workers = Workers::new("calls to the registry", 128);

type Operation = Box<dyn FnOnce(&KeyPath, &str) -> io::Result<Value> + Send>;

fn read_value<'a>(invocation: &'a Invocation<'a>) -> Pending<'a> {
    Box::pin(perform(invocation, Box::new(read)))
}

fn set_value<'a>(invocation: &'a Invocation<'a>) -> Pending<'a> {
    Box::pin(async {
        let given = &invocation.arguments;
        let kind = given.text("vtype").unwrap_or_else(|| "REG_SZ".into());
        let data = Data::new(&kind, given.get("vdata"), arguments::text)
            .map_err(|problem| Failure::invocation(format!("The vtype '{kind}' {problem}")))?;
        let volatile = given.flag("volatile")?;
        let set = move |place: &KeyPath, name: &str| {
            place.create(volatile)?.set(name, &data).map(|()| true.into())
        };
        perform(invocation, Box::new(set)).await
    })
}

fn delete_value<'a>(invocation: &'a Invocation<'a>) -> Pending<'a> {
    let delete = |place: &KeyPath, name: &str| match place.change().and_then(|key| key.delete(name))
    {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Value::Nil),
        result => result.map(|()| true.into()),
    };
    Box::pin(perform(invocation, Box::new(delete)))
}

async fn perform(invocation: &Invocation<'_>, operation: Operation) -> FunctionResult {
    let given = &invocation.arguments;
    let [hive, path, name] =
        ["hive", "key", "vname"].map(|name| given.text(name).unwrap_or_default());
    let whole_path = format!(r"{hive}\{path}");
    let place = KeyPath { hive, path, view_32bit: given.flag("use_32bit_registry")? };
    match CALLERS.run(Box::new(move || operation(&place, &name))).await.flatten() {
        Ok(value) => Ok(value.into()),
        Err(error) => Err(Failure::from(format!("{error} ({whole_path})"))),
    }
}

fn read(place: &KeyPath, name: &str) -> io::Result<Value> {
    let path = format!(r"{}\{}", place.hive, place.path);
    let found = match place.read().map(|key| key.get(name)) {
        Ok(Ok(data)) => Ok((data.type_name(), data.into_value())),
        Ok(Err(error)) if error.kind() != ErrorKind::NotFound => return Err(error),
        Ok(Err(_)) if name.is_empty() => Ok((Some("REG_SZ"), "(value not set)".into())),
        Ok(Err(_)) => Err(format!("Cannot find {name} in {path}")),
        Err(error) => Err(match error.kind() {
            ErrorKind::NotFound => format!("Cannot find key: {path}"),
            ErrorKind::PermissionDenied => format!("Access is denied: {path}"),
            _ => return Err(error),
        }),
    };
    let mut result = Map::new();
    result.insert("hive", place.hive.as_str());
    result.insert("key", place.path.as_str());
    result.insert("vname", if name.is_empty() { "(Default)" } else { name });
    let (kind, data) = found.clone().unwrap_or_default();
    result.insert("vdata", data);
    result.insert("vtype", kind);
    result.insert("success", found.is_ok());
    if let Err(comment) = found {
        result.insert("comment", comment);
    }
    Ok(result.into())
}

#[cfg(test)]
mod tests {
    use skosh_data::map;

    use super::*;
    use crate::modules::tests::{Minion, list};

    const KEY: &str = r"Software\Skosh tests";

    /// The key is volatile, so it is gone after the next boot.
    fn set(minion: &Minion, hive: &str, more: &[&str]) -> crate::job::Return {
        minion.call(&[&["reg.set_value", hive, KEY], more, &["volatile=True"]].concat())
    }

    #[test]
    fn each_type_of_value_is_set_read_and_deleted() {
        let minion = Minion::new("");
        let cases = [
            ("REG_SZ", "Größe €", "Größe €".into()),
            ("REG_SZ", "7", "7".into()),
            ("REG_EXPAND_SZ", r"%WINDIR%\a", r"%WINDIR%\a".into()),
            ("REG_MULTI_SZ", "[a, b c]", list(&["a", "b c"])),
            ("REG_MULTI_SZ", "[]", list(&[])),
            ("REG_DWORD", "4294967295", u32::MAX.into()),
            ("REG_QWORD", "5000000000", 5_000_000_000_i64.into()),
            ("REG_BINARY", "abc", Value::Bytes(b"abc".into())),
        ];
        for (kind, given, read) in cases {
            assert_eq!(set(&minion, "HKCU", &["each", given, kind]).value, true.into());
            let expected = map! {
                "hive" => "HKCU", "key" => KEY, "vname" => "each", "vdata" => read, "vtype" => kind,
                "success" => true,
            };
            assert_eq!(minion.ok(&["reg.read_value", "HKCU", KEY, "each"]), expected);
        }
        let delete = ["reg.delete_value", "HKEY_CURRENT_USER", KEY, "each"];
        assert_eq!([minion.ok(&delete), minion.ok(&delete)], [true.into(), Value::Nil]);
        let missing = minion.call(&["reg.read_value", "HKCU", KEY, "each"]);
        let comment = format!(r"Cannot find each in HKCU\{KEY}");
        assert_eq!((missing.value.get("comment"), missing.retcode), (Some(&comment.into()), 1));
    }

    #[test]
    fn mistakes_are_named() {
        let minion = Minion::new("");
        let error = |hive, more: &[&str]| arguments::text(&set(&minion, hive, more).value);
        assert!(error("HKXX", &["a", "b"]).starts_with("ERROR: Invalid Hive: HKXX"));
        assert!(error("HKCU", &["a", "b", "REG_X"]).ends_with("'REG_X' is not a registry type"));
        assert!(error("HKCU", &["a", "4294967296", "REG_DWORD"]).ends_with("fits in 32 bits"));
        assert!(error("HKCU", &["a", "b", "REG_MULTI_SZ"]).ends_with("needs a list"));
        let missing = minion.call(&["reg.read_value", "HKCU", "no such", "a"]).value;
        assert_eq!(missing.get("comment"), Some(&r"Cannot find key: HKCU\no such".into()));
    }

    #[test]
    fn a_value_past_the_limit_is_not_read() {
        let minion = Minion::new("");
        for (size, retcode) in [(1 << 20, 0), ((1 << 20) + 1, 1)] {
            set(&minion, "HKCU", &["large", &"x".repeat(size), "REG_BINARY"]);
            assert_eq!(minion.call(&["reg.read_value", "HKCU", KEY, "large"]).retcode, retcode);
        }
        minion.ok(&["reg.delete_value", "HKCU", KEY, "large"]);
    }

    #[test]
    fn the_view_is_the_machines_own_unless_the_other_is_asked_for() {
        let minion = Minion::new("");
        let other_view = "use_32bit_registry=True";
        assert_eq!(set(&minion, "HKLM", &["view", "a", other_view]).value, true.into());
        let is_in = |key| minion.call(&["reg.read_value", "HKLM", key, "view"]).retcode == 0;
        let has_two_views = std::env::var_os("ProgramW6432").is_some();
        assert_eq!(is_in(KEY), !has_two_views);
        assert_eq!(is_in(r"Software\Wow6432Node\Skosh tests"), has_two_views);
        assert_eq!(minion.ok(&["reg.delete_value", "HKLM", KEY, "view", other_view]), true.into());
    }
}
