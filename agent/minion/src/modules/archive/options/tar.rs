//! What `options` mean to GNU tar.

use lexopt::{Arg, Parser, ValueExt};

use super::{
    Modes, OldFiles, Options, Owners, Times,
    filter::{Filter, Pattern, Rules},
    transform::Transform,
};
use crate::{
    modules::archive::{
        error::{Error, Result},
        name,
        read::compression::Compression,
    },
    system::files,
};

/// Each letter, and the long name of its option.
const LETTERS: [(char, &str); 21] = [
    ('a', "auto-compress"),
    ('B', "read-full-records"),
    ('b', "blocking-factor"),
    ('h', "dereference"),
    ('I', "use-compress-program"),
    ('i', "ignore-zeros"),
    ('J', "xz"),
    ('j', "bzip2"),
    ('k', "keep-old-files"),
    ('m', "touch"),
    ('n', "seek"),
    ('o', "no-same-owner"),
    ('p', "same-permissions"),
    ('S', "sparse"),
    ('T', "files-from"),
    ('U', "unlink-first"),
    ('v', "verbose"),
    ('X', "exclude-from"),
    ('x', "extract"),
    ('Z', "compress"),
    ('z', "gzip"),
];
/// The letters that take a value.
const LETTERS_WITH_VALUES: [char; 4] = ['b', 'I', 'T', 'X'];

/// These change nothing that an extraction leaves on the disk, or ask for what is done anyway.
const IDLE: &str = "auto-compress checkpoint delay-directory-restore exclude-caches extract \
    force-local get hard-dereference ignore-failed-read no-auto-compress \
    no-delay-directory-restore no-seek one-file-system overwrite-dir posix read-full-records seek \
    show-stored-names show-transformed-names sparse totals utc verbose";
const IDLE_WITH_VALUES: &str =
    "blocking-factor format group mode mtime owner quoting-style record-size sort warning";

/// What `--exclude-vcs` and `--exclude-backups` stand for.
const VERSION_CONTROL: &str = "CVS .cvsignore RCS SCCS .svn .git .gitignore .gitattributes \
    .gitmodules .arch-ids {arch} =RELEASE-ID =meta-update =update .bzr .bzrignore .bzrtags .hg \
    .hgignore .hgtags _darcs";
const BACKUPS: &str = ".#* *~ #*#";

/// The options so far. Those about patterns apply to the patterns after them.
struct Reading<'a> {
    options: Options,
    file_name: &'a str,
    member_rules: Rules,
    exclusion_rules: Rules,
}

pub(super) fn parse(words: Vec<String>, file_name: &str, defaults: Options) -> Result<Options> {
    let mut reading = Reading {
        options: defaults,
        file_name,
        member_rules: Rules { has_wildcards: false, recurses: true, ..Rules::WHOLE },
        exclusion_rules: Rules { is_anchored: false, recurses: true, ..Rules::WHOLE },
    };
    let mut parser = Parser::from_args(with_dashes(words));
    while let Some(argument) = parser.next()? {
        let (given, long) = match argument {
            Arg::Value(member) => {
                reading.add_member(&member.string()?)?;
                continue;
            }
            Arg::Long(long) => (format!("--{long}"), unabbreviated(long).to_owned()),
            Arg::Short(letter) => {
                let known = LETTERS.iter().find(|(known, _)| *known == letter);
                (format!("-{letter}"), known.map_or("", |(_, long)| long).to_owned())
            }
        };
        let is_known = reading.read_flag(&long)
            || reading.read_rule(&long)
            || reading.read_option_with_value(&long, &mut parser)?;
        if !is_known {
            return Err(Error::Unsupported(format!("The tar option '{given}'")));
        } else if ["checkpoint", "totals"].contains(&long.as_str()) {
            parser.optional_value();
        }
    }
    let mut options = reading.options;
    // Unless some are asked for, tar restores only the attributes that any user may set.
    if let Some(labels) = options.labels.as_mut().filter(|labels| labels.members.is_empty()) {
        labels.members.push(Pattern::new("user.*", Rules::WHOLE)?);
    }
    Ok(options)
}

/// The first word may be letters with no dash, whose values follow in their order. Salt drops its
/// `f`, and every `v` that stands alone.
fn with_dashes(words: Vec<String>) -> Vec<String> {
    let mut words = words.into_iter().filter(|word| word != "v").peekable();
    let letters = words.next_if(|first| !first.starts_with('-')).unwrap_or_default();
    let mut dashed = Vec::new();
    for letter in letters.chars().filter(|letter| *letter != 'f') {
        dashed.push(format!("-{letter}"));
        dashed.extend(words.next_if(|_| LETTERS_WITH_VALUES.contains(&letter)));
    }
    dashed.extend(words);
    dashed
}

/// Tar takes any start of a name that fits only one option. These are the ones that people shorten,
/// each with the length of its shortest form.
fn unabbreviated(given: &str) -> &str {
    const SHORTENED: [(&str, usize); 8] = [
        ("keep-newer-files", 6),
        ("keep-old-files", 6),
        ("no-same-permissions", 9),
        ("numeric-owner", 3),
        ("preserve-permissions", 10),
        ("skip-old-files", 2),
        ("strip-components", 3),
        ("use-compress-program", 2),
    ];
    let fits =
        |(long, shortest): &&(&str, usize)| long.starts_with(given) && given.len() >= *shortest;
    SHORTENED.iter().find(fits).map_or(given, |(long, _)| long)
}

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

impl Reading<'_> {
    /// This and the next two return false for an option that is not one of theirs.
    fn read_flag(&mut self, long: &str) -> bool {
        let options = &mut self.options;
        match long {
            "gzip" | "gunzip" | "ungzip" | "compress" | "uncompress" => {
                options.compression = Some(Compression::Gzip);
            }
            "bzip2" => options.compression = Some(Compression::Bzip2),
            "xz" | "lzma" => options.compression = Some(Compression::Xz),
            "zstd" => options.compression = Some(Compression::Program("zstd")),
            "lzip" => options.compression = Some(Compression::Program("lzip")),
            "lzop" => options.compression = Some(Compression::Program("lzop")),
            "ignore-zeros" => options.ignores_zeros = true,

            "overwrite" => self.treat_old(OldFiles::Replace, false),
            "no-overwrite-dir" | "unlink-first" => self.treat_old(OldFiles::Replace, true),
            "keep-newer-files" => self.treat_old(OldFiles::ReplaceIfOlder, true),
            "skip-old-files" => self.treat_old(OldFiles::Keep, true),
            "keep-old-files" => self.treat_old(OldFiles::KeepAndFail, true),
            "keep-directory-symlink" | "dereference" => options.keeps_links_to_folders = true,

            "no-same-owner" => options.owners = Owners::Ignored,
            "same-owner" if options.owners == Owners::Ignored => options.owners = Owners::ByName,
            "numeric-owner" if options.owners == Owners::ByName => {
                options.owners = Owners::ByNumber
            }
            "same-owner" | "numeric-owner" => {}
            "same-permissions" | "preserve-permissions" => options.modes = Modes::Exact,
            "no-same-permissions" => options.modes = Modes::Masked,
            "touch" => options.times = Times::None,
            "xattrs" => _ = options.labels.get_or_insert_default(),
            "no-xattrs" => options.labels = None,
            "acls" | "no-acls" => options.wants_access_lists = long == "acls",
            "selinux" | "no-selinux" => options.wants_security_contexts = long == "selinux",
            _ => return is_among(IDLE, long),
        }
        true
    }

    fn read_rule(&mut self, long: &str) -> bool {
        let (rule, is_on) = long.strip_prefix("no-").map_or((long, true), |rule| (rule, false));
        for rules in [&mut self.member_rules, &mut self.exclusion_rules] {
            *match rule {
                "wildcards" => &mut rules.has_wildcards,
                "wildcards-match-slash" => &mut rules.wildcards_match_slash,
                "anchored" => &mut rules.is_anchored,
                "recursion" => &mut rules.recurses,
                "ignore-case" => &mut rules.ignores_case,
                _ => return false,
            } = is_on;
        }
        true
    }

    /// This also reads the options that stand for a value.
    fn read_option_with_value(&mut self, long: &str, parser: &mut Parser) -> Result<bool> {
        let mut value = || parser.value()?.string();
        match long {
            "strip-components" => self.options.strip_components = parser.value()?.parse()?,
            "transform" | "xform" => self.options.transforms.extend(Transform::parse(&value()?)?),
            "one-top-level" => {
                let folder = parser.optional_value().map(ValueExt::string).transpose()?;
                let folder = folder.as_deref().unwrap_or_else(|| stem(self.file_name));
                self.options.top_level = Some(name::relative(folder.as_bytes())?);
            }
            "use-compress-program" => self.options.decoder = Some(value()?),
            "files-from" => lines(&value()?)?.iter().try_for_each(|it| self.add_member(it))?,
            "exclude" => self.exclude(&value()?)?,
            "exclude-from" => lines(&value()?)?.iter().try_for_each(|it| self.exclude(it))?,
            "exclude-vcs" => VERSION_CONTROL.split(' ').try_for_each(|it| self.exclude(it))?,
            "exclude-backups" => BACKUPS.split(' ').try_for_each(|it| self.exclude(it))?,
            "xattrs-include" => self.labels().members.push(Pattern::new(&value()?, Rules::WHOLE)?),
            "xattrs-exclude" => {
                self.labels().exclusions.push(Pattern::new(&value()?, Rules::WHOLE)?);
            }
            _ if is_among(IDLE_WITH_VALUES, long) => drop(value()?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn treat_old(&mut self, files: OldFiles, keeps_folders: bool) {
        (self.options.old_files, self.options.keeps_old_folders) = (files, keeps_folders);
    }

    fn labels(&mut self) -> &mut Filter {
        self.options.labels.get_or_insert_default()
    }

    fn add_member(&mut self, name: &str) -> Result<()> {
        let pattern = Pattern::new(name.trim_end_matches('/'), self.member_rules)?;
        self.options.filter.members.push(pattern);
        Ok(())
    }

    fn exclude(&mut self, pattern: &str) -> Result<()> {
        self.options.filter.exclusions.push(Pattern::new(pattern, self.exclusion_rules)?);
        Ok(())
    }
}

/// The lines of a file of names or patterns.
fn lines(path: &str) -> Result<Vec<String>> {
    let text = name::shown(&files::read(&files::absolute(path)?)?);
    Ok(text.lines().filter(|line| !line.is_empty()).map(Into::into).collect())
}

/// An archive's name without its endings, as `app-1.0` is that of `app-1.0.tar.gz`.
fn stem(file_name: &str) -> &str {
    let stem = file_name.rsplit_once('.').map_or(file_name, |(stem, _)| stem);
    stem.strip_suffix(".tar").unwrap_or(stem)
}
