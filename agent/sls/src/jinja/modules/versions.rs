//! The functions that compare versions of packages.

use std::cmp::Ordering;

use skosh_data::version::{Order, compare_on_windows, without_epoch};

use super::{Context, Function};
use crate::jinja::{
    error::{Result, fail},
    python::{Argument, Arguments, Value, print},
};

pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        "pkg.version_cmp" => version_cmp,
        "pkg.compare_versions" => |_, arguments| {
            let [left, sign, right] = arguments.bind(["ver1", "oper", "ver2"])?;
            let [left, right] = both([left, right], false)?;
            if left.is_empty() || right.is_empty() {
                return fail!("a version is blank");
            }
            holds(sign.text_or("==")?, compare_on_windows(&left, &right))
        },
        "pkg_resource.version_compare" => |_, arguments| {
            let [left, sign, right, ignores_epoch] =
                arguments.bind(["ver1", "oper", "ver2", "ignore_epoch"])?;
            let [left, right] = both([left, right], ignores_epoch.flag(false)?)?;
            holds(sign.text()?, Order::Loose.compare(&left, &right))
        },
        _ => return None,
    })
}

/// Salt's module for apt and that for rpm give the two versions different names.
fn version_cmp(context: &Context, mut arguments: Arguments) -> Result<Value> {
    for (name, _) in &mut arguments.named {
        *name = name.replace("ver1", "pkg1").replace("ver2", "pkg2").into();
    }
    let [left, right, ignores_epoch] = arguments.bind(["pkg1", "pkg2", "ignore_epoch"])?;
    let [left, right] = both([left, right], ignores_epoch.flag(false)?)?;
    let family = context.globals.site.minion.grains.get("os_family").and_then(|it| it.as_str());
    Ok(Value::Int(
        (Order::of_family(family.unwrap_or_default()).compare(&left, &right) as i8).into(),
    ))
}

fn both([left, right]: [Argument; 2], ignores_epoch: bool) -> Result<[String; 2]> {
    let versions = [print::str(left.value()?)?, print::str(right.value()?)?];
    Ok(versions.map(|it| if ignores_epoch { without_epoch(&it).into() } else { it.to_string() }))
}

fn holds(sign: &str, order: Ordering) -> Result<Value> {
    Ok(Value::from(match sign {
        "<" => order.is_lt(),
        "<=" => order.is_le(),
        "==" => order.is_eq(),
        "!=" => order.is_ne(),
        ">=" => order.is_ge(),
        ">" => order.is_gt(),
        _ => return fail!("'{sign}' is not one of <, <=, ==, !=, >= and >"),
    }))
}
