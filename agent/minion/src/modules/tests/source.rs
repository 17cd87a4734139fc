//! Just enough of a reader of Rust to find the names that a body and its helpers read.
//!
//! A file is cut into items: functions, methods and constants. From a body's row in `BODIES` every
//! item that is mentioned is followed, in turn. The text literals in those items are the names that
//! may be read, except where a literal is plainly output or a comparison.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

/// A word, a piece of punctuation, or a text literal with its opening quote.
type Token = String;

struct Item {
    name: String,
    /// The type of the `impl` block that it is in.
    owner: Option<String>,
    file: usize,
    tokens: Vec<Token>,
}

struct File {
    /// The parts of its path below `agent`, without the ending.
    path: Vec<String>,
    /// The words of its `use` lines.
    imports: Vec<Token>,
}

#[derive(Default)]
pub(super) struct Source {
    files: Vec<File>,
    items: Vec<Item>,
    /// The positions in `items` of those that have each name.
    named: BTreeMap<String, Vec<usize>>,
}

/// What some code reaches.
#[derive(Default)]
pub(super) struct Reach {
    /// The literals that may be the name of an argument or of a function.
    pub names: BTreeSet<String>,
    /// The fields and methods, which are the words after a dot.
    pub members: BTreeSet<String>,
}

fn tokens(mut text: &str) -> Vec<Token> {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start();
        let Some(first) = text.chars().next() else { return tokens };
        let length = match text.as_bytes() {
            [b'/', b'/', ..] => text.find('\n').unwrap_or(text.len()),
            [b'r', b'#', b'"', ..] => text.find("\"#").unwrap() + 2,
            [b'r', b'"', ..] => text[2..].find('"').unwrap() + 3,
            [b'"', rest @ ..] => {
                let mut end = 0;
                while rest[end] != b'"' {
                    end += if rest[end] == b'\\' { 2 } else { 1 };
                }
                end + 2
            }
            [b'\'', b'\\', ..] => text[3..].find('\'').unwrap() + 4,
            [b'\'', _, b'\'', ..] => 3,
            [b':', b':', ..] | [b'=', b'>' | b'=', ..] | [b'!', b'=', ..] | [b'.', b'.', ..] => 2,
            _ if is_word(first) => text.find(|letter| !is_word(letter)).unwrap_or(text.len()),
            _ => first.len_utf8(),
        };
        let token;
        (token, text) = text.split_at(length);
        if !token.starts_with("//") {
            tokens.push(token.strip_suffix('"').unwrap_or(token).to_owned());
        }
    }
}

/// The length of the tokens up to and including the first of `ends` that is outside all brackets.
fn extent(tokens: &[Token], ends: &[&str]) -> usize {
    let mut depth = 0;
    for (index, token) in tokens.iter().enumerate() {
        match token.as_str() {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth -= 1,
            _ => {}
        }
        if depth == 0 && ends.contains(&token.as_str()) {
            return index + 1;
        }
    }
    tokens.len()
}

impl Source {
    /// Reads files and folders below `agent`, without their tests.
    pub(super) fn read(paths: &[&str]) -> Self {
        let mut source = Self::default();
        paths.iter().for_each(|path| source.add(Path::new(path)));
        source
    }

    fn add(&mut self, path: &Path) {
        let whole = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path);
        if path.to_string_lossy().contains("tests") {
            return;
        } else if let Ok(entries) = fs::read_dir(&whole) {
            return entries.for_each(|entry| self.add(&path.join(entry.unwrap().file_name())));
        }
        let text = fs::read_to_string(&whole).unwrap_or_else(|error| panic!("{path:?}: {error}"));
        let path = path.with_extension("").iter().map(|it| it.to_string_lossy().into()).collect();
        self.files.push(File { path, imports: Vec::new() });
        self.add_items(&tokens(text.split("\nmod tests {").next().unwrap()), None);
    }

    fn add_items(&mut self, mut rest: &[Token], owner: Option<&String>) {
        let file = self.files.len() - 1;
        while let [keyword, name, ..] = rest {
            let length = match keyword.as_str() {
                "const" if name == "fn" => 1,
                "fn" | "impl" => extent(rest, &["}", ";"]),
                "const" | "static" | "use" => extent(rest, &[";"]),
                _ => extent(rest, &[keyword, ")", "]", "}"]),
            };
            let tokens;
            (tokens, rest) = rest.split_at(length);
            match keyword.as_str() {
                "fn" | "const" | "static" if length > 1 => {
                    let (name, owner, tokens) =
                        (name.clone(), owner.cloned(), tokens[2..].to_vec());
                    self.named.entry(name.clone()).or_default().push(self.items.len());
                    self.items.push(Item { name, owner, file, tokens });
                }
                "use" => self.files[file].imports.extend_from_slice(tokens),
                "impl" => {
                    let (head, body) =
                        tokens.split_at(tokens.iter().position(|it| it == "{").unwrap());
                    self.add_items(
                        &body[1..],
                        head.iter().rfind(|it| it.starts_with(char::is_uppercase)),
                    );
                }
                _ => {}
            }
        }
    }

    /// Follows the row that registers `name` in the `BODIES` of a module's "functions" or "states".
    pub(super) fn follow_body(&self, kind: &str, name: &str, reach: &mut Reach) -> bool {
        let tables = self.named["BODIES"].iter().map(|&number| &self.items[number]);
        for table in tables.filter(|table| self.is_in(table, kind)) {
            if let Some(at) = table.tokens.iter().position(|it| it.strip_prefix('"') == Some(name))
            {
                let row = &table.tokens[at - 1..];
                self.follow(table.file, &row[2..extent(row, &[")"])], reach);
                return true;
            }
        }
        false
    }

    /// Follows every item that is in a folder or a file of this name.
    pub(super) fn follow_all(&self, part_name: &str) -> Reach {
        let mut reach = Reach::default();
        for item in self.items.iter().filter(|item| self.is_in(item, part_name)) {
            self.follow(item.file, &item.tokens, &mut reach);
        }
        reach
    }

    fn is_in(&self, item: &Item, part_name: &str) -> bool {
        self.files[item.file].path.iter().any(|part| part == part_name)
    }

    fn follow(&self, file: usize, tokens: &[Token], reach: &mut Reach) {
        let (mut pending, mut seen) = (vec![(file, tokens)], BTreeSet::new());
        while let Some((file, tokens)) = pending.pop() {
            for (index, token) in tokens.iter().enumerate() {
                let near = |offset| {
                    let token = index.checked_add_signed(offset).and_then(|at| tokens.get(at));
                    token.map_or("", String::as_str)
                };
                let around = [near(-2), near(-1), near(1), near(2)];
                match (token.strip_prefix('"'), around) {
                    (
                        Some(_),
                        ["insert" | "change" | "invalid" | "push", "(", ..]
                        | [_, "==" | "!=", ..]
                        | [_, _, "=>", _]
                        | [_, _, ".", "into"],
                    ) => {}
                    (Some(literal), _) => drop(reach.names.insert(literal.into())),
                    (None, _) => {
                        if around[1] == "." {
                            reach.members.insert(token.clone());
                        }
                        for &number in self.named.get(token).into_iter().flatten() {
                            let item = &self.items[number];
                            if self.is_meant(item, file, around) && seen.insert(number) {
                                pending.push((item.file, &item.tokens));
                            }
                        }
                    }
                }
            }
        }
    }

    /// Whether the item's name, written in `file` between these tokens, refers to the item.
    fn is_meant(&self, item: &Item, file: usize, around: [&str; 4]) -> bool {
        let (here, there) = (&self.files[file], &self.files[item.file]);
        match around {
            // Types are not known, so a method of another file needs a receiver named for its type.
            [receiver, ".", next, _] => {
                let fits =
                    |owner: &String| item.file == file || owner.eq_ignore_ascii_case(receiver);
                next == "(" && item.owner.as_ref().is_some_and(fits)
            }
            ["Self", "::", ..] => item.file == file,
            ["super", "::", ..] => here.path.starts_with(&there.path[..there.path.len() - 1]),
            [path, "::", ..] => match &item.owner {
                Some(owner) => owner == path,
                None => self.is_in(item, path),
            },
            [_, _, "::", _] => false,
            _ if item.owner.is_some() => false,
            _ if item.file == file => true,
            _ => {
                let module = there.path.iter().rfind(|part| *part != "mod").unwrap();
                // The top of `modules` is left out, since its table leads to every body.
                let is_parent = there.path.ends_with(&["mod".into()])
                    && module != "modules"
                    && here.path.starts_with(&there.path[..there.path.len() - 1])
                    && here.path.len() == there.path.len();
                here.imports.contains(&item.name) && (is_parent || here.imports.contains(module))
            }
        }
    }
}
