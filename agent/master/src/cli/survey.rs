//! The report that `survey.diff` prints before its value.

use skosh_data::{
    diff,
    output::{paragraph, python_str},
    text::split_lines,
    value::Value,
};

/// Shows the first pool's result, and how each other differs from it.
pub(super) fn report(pools: &[Value]) -> String {
    let Some(first) = pools.first() else { return String::new() };
    let mut out = String::new();
    for pool in pools {
        let ids = pool.get("pool").cloned().unwrap_or_default();
        let count = ids.as_list().map_or(0, <[_]>::len);
        out += &format!(
            "minion pool :\n------------\n{}\npool size :\n----------\n    {count}\n",
            python_str(&ids)
        );
        if std::ptr::eq(pool, first) {
            out += &format!("pool result :\n------------\n    {}\n\n", result(first));
            continue;
        }
        let heading = format!("differences from \"{}\" results :", leader(first));
        let [old, new] = [first, pool]
            .map(|it| split_lines(result(it)).map(|line| format!("{line}\n")).collect::<Vec<_>>());
        let [old, new] =
            [&old, &new].map(|lines| lines.iter().map(String::as_str).collect::<Vec<_>>());
        let names = format!("--- {}\n+++ {}\n", leader(first), leader(pool));
        let changes = diff::with_context(&old, &new, "", 0).replacen("--- \n+++ \n", &names, 1);
        out += &format!("{heading}\n{}\n{changes}\n\n", "-".repeat(heading.chars().count() - 1));
    }
    paragraph(&out)
}

fn result(pool: &Value) -> &str {
    pool.get("result").and_then(Value::as_str).unwrap_or_default()
}

fn leader(pool: &Value) -> String {
    pool.get("pool")
        .and_then(Value::as_list)
        .and_then(<[_]>::first)
        .map(python_str)
        .unwrap_or_default()
}
