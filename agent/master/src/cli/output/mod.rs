//! How a command prints data: the flags for it, and the outputters that only a master has.

mod csv;
mod table;

use std::{fs::File, io::Write, path::PathBuf, str::FromStr};

use skosh_api::catalogue::CATALOGUE;
use skosh_data::{
    args, merge,
    output::{self, Format, StateView, Style, UnknownFormat},
    value::{Map, Value},
};

use self::csv::Sheet;
use super::{Error, print, remark, warn};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outputter {
    /// One that the minion has too.
    Common(Format),
    Table,
    Csv,
}

impl FromStr for Outputter {
    type Err = UnknownFormat;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "table" => Ok(Self::Table),
            "csv" => Ok(Self::Csv),
            _ => name.parse().map(Self::Common),
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub(super) struct OutputFlags {
    /// How to print: nested, json, yaml, txt, highstate, quiet, raw, pprint, table,
    /// newline_values_only or csv
    #[arg(long, alias = "output", value_name = "FORMAT")]
    out: Option<Outputter>,
    /// Spaces for each level; -1 prints JSON on one line
    #[arg(long, alias = "output-indent", value_name = "N", allow_negative_numbers = true)]
    out_indent: Option<i32>,
    /// Write the data to this file
    #[arg(long, alias = "output-file", value_name = "FILE")]
    out_file: Option<PathBuf>,
    /// Keep what that file holds already
    #[arg(long, alias = "output-file-append", requires = "out_file")]
    out_file_append: bool,
    /// How to print each state: full, terse, mixed, changes or filter; or one of them with _id
    #[arg(long, alias = "state_output", value_name = "MODE")]
    state_output: Option<String>,
    /// With False, leave out the states that succeeded and changed nothing
    #[arg(long, alias = "state_verbose", value_name = "BOOL")]
    state_verbose: Option<String>,
    /// The same as --state-verbose=False
    #[arg(long)]
    output_diff: bool,
    /// No colour, even on a terminal
    #[arg(long, alias = "no-colour")]
    no_color: bool,
    /// Colour, even in a pipe
    #[arg(long, alias = "force-colour", conflicts_with = "no_color")]
    force_color: bool,
}

impl OutputFlags {
    /// Call this before anything is changed, since a wrong flag or file fails here.
    pub(super) fn printer(&self, settings: &Map) -> Result<Printer, Error> {
        let mut style = skosh_host::terminal::style(Format::default());
        let is_declined = self.no_color || self.out_file.is_some();
        style.colour = self.force_color || (style.colour && !is_declined);
        style.indent = self.out_indent;
        let view = self.view(settings)?;
        let open = |path: &PathBuf| {
            let mut options = File::options();
            options.create(true).write(true);
            options.append(self.out_file_append).truncate(!self.out_file_append);
            options.open(path).map_err(|error| Error::Unwritable(path.clone(), error))
        };
        let file = self.out_file.as_ref().map(open).transpose()?;
        Ok(Printer { outputter: self.out, style, view, file })
    }

    /// A wrong setting only draws a warning, since it cannot change what a job does.
    fn view(&self, settings: &Map) -> Result<StateView, Error> {
        let mut flags = Map::new();
        self.state_output.iter().for_each(|mode| flags.insert("state_output", &mode[..]));
        self.state_verbose.iter().for_each(|word| flags.insert("state_verbose", args::typed(word)));
        if self.output_diff {
            flags.insert("state_output_diff", true);
        }
        let by_flags = StateView::read(&flags)?;
        let mut all = settings.clone();
        merge::maps(&mut all, flags);
        Ok(StateView::read(&all).inspect_err(|why| warn(&why.to_string())).unwrap_or(by_flags))
    }
}

pub(super) struct Printer {
    /// `None` leaves the choice to the function whose result is printed.
    pub outputter: Option<Outputter>,
    pub style: Style,
    view: StateView,
    file: Option<File>,
}

impl Printer {
    pub(super) fn print(&self, value: &Value) {
        self.print_return("", value, false);
    }

    /// Prints what minions returned for `function`.
    pub(super) fn print_return(&self, function: &str, value: &Value, failed: bool) {
        let common = |format| {
            output::render_return(value, &Style { format, ..self.style }, &self.view, failed)
        };
        self.write(&match self.outputter {
            None => common(CATALOGUE.outputter(function)),
            Some(Outputter::Common(format)) => common(format),
            Some(Outputter::Table) => {
                table::render(value).unwrap_or_else(|| common(Format::Nested))
            }
            Some(Outputter::Csv) => csv::render(value),
        });
    }

    pub(super) fn is_grid(&self) -> bool {
        matches!(self.outputter, Some(Outputter::Table | Outputter::Csv))
    }

    /// Prints a map that has one row, or a list of rows, under each id. As a table it is one grid.
    pub(super) fn print_rows(&self, value: Value) {
        match self.outputter {
            Some(Outputter::Table) => {
                self.write(&table::render_sheet(&Sheet::of(&with_ids(value))))
            }
            Some(Outputter::Csv) => self.write(&csv::render(&with_ids(value))),
            _ => self.print(&value),
        }
    }

    /// Prints data that is text already.
    pub(super) fn write(&self, text: &str) {
        let Some(mut file) = self.file.as_ref() else { return print(text) };
        if let Err(error) = file.write_all(text.as_bytes()) {
            remark(&format!("cannot write the output: {error}"));
            std::process::exit(1);
        }
    }

    /// Whether it prints to standard output, in the form that is the default.
    pub(super) fn is_for_reading(&self) -> bool {
        self.outputter.is_none() && self.file.is_none()
    }

    /// Whether standard output is for a program, and so must hold nothing but the data.
    pub(super) fn is_structured(&self) -> bool {
        use Format::{Json, NewlineValuesOnly, Pprint, Quiet, Raw, Yaml};
        matches!(
            self.outputter,
            Some(
                Outputter::Csv
                    | Outputter::Common(Json | Yaml | Raw | Pprint | Quiet | NewlineValuesOnly)
            )
        )
    }
}

/// Lists the rows, each with its id first. An id that has none gets a row to itself.
fn with_ids(value: Value) -> Value {
    let Value::Map(Map(by_id)) = value else { return value };
    let mut all = Vec::new();
    for (id, rows) in by_id {
        let rows = match rows {
            Value::List(rows) if !rows.is_empty() => rows,
            one => vec![one],
        };
        for row in rows {
            let mut cells = if let Value::Map(Map(cells)) = row { cells } else { Vec::new() };
            cells.retain(|(name, _)| name.as_str() != Some("id"));
            cells.insert(0, ("id".into(), id.clone()));
            all.push(Map(cells).into());
        }
    }
    if all.is_empty() { Map::new().into() } else { Value::List(all) }
}
