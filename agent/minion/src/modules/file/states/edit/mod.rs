//! `file.replace`, `file.append` and `file.prepend`. An edit follows links, and keeps the file's
//! encoding and line ends.

mod extend;
mod presence;
mod replace;

pub(super) use self::{
    extend::{append, prepend},
    replace::replace,
};

/// `body` with `lines` before it, or after it and on lines of their own.
fn add(body: &str, lines: &[&str], line_end: &str, in_front: bool) -> String {
    let added = lines.join(line_end) + line_end;
    match in_front {
        true => added + body,
        false if body.is_empty() || body.ends_with('\n') => [body, &added].concat(),
        false => [body, line_end, &added].concat(),
    }
}
