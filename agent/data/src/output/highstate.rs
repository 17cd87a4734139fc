//! The report of a state run. `None` means data of another shape, which Salt prints as `nested`.

use super::{
    Colour, Painter, StateView, is_truthy, nested, paragraph, pretty, python_str, spaces,
    state_view::Detail,
};
use crate::{
    python,
    text::printable,
    value::{Map, Value},
};

/// The column at which a state's details begin.
const MARGIN: usize = 14;

const UNORDERED: &str = "The State execution failed to record the order in which all states were \
    executed. The state return missing data is:";

pub(super) fn render(value: &Value, painter: Painter, view: &StateView) -> Option<String> {
    // A runner wraps the minions' results in a `return` key.
    let value = value.get("return").unwrap_or(value);
    let hosts = match value.get("data").unwrap_or(value) {
        Value::Map(hosts) => hosts,
        Value::Str(text) => return Some(paragraph(text)),
        Value::Nil => return Some("None".into()),
        _ => return None,
    };
    let mut reports = Vec::new();
    for (host, result) in hosts.iter() {
        reports.push(Report::of(host.as_str()?, result, painter, view)?);
    }
    Some(reports.join("\n"))
}

#[derive(Default)]
struct Tally {
    succeeded: usize,
    not_run: usize,
    failed: usize,
    changed: usize,
    warned: usize,
    millis: f64,
    /// Of the states that ran in parallel, only the longest counts towards the total time.
    parallel_millis: f64,
}

struct Report<'a> {
    painter: Painter,
    view: &'a StateView,
    lines: Vec<String>,
    host_colour: Colour,
    tally: Tally,
}

impl<'a> Report<'a> {
    fn of(host: &str, result: &Value, painter: Painter, view: &'a StateView) -> Option<String> {
        let host = printable(host);
        let mut report = Self {
            painter,
            view,
            lines: Vec::new(),
            host_colour: Colour::Green,
            tally: Tally::default(),
        };
        match result {
            Value::Bool(_) | Value::Int(_) | Value::Str(_) => {
                report.host_colour = Colour::Cyan;
                for line in python::lines(&python_str(result)) {
                    report.line(0, Colour::Green, &format!("    {}", paragraph(line)));
                }
            }
            Value::List(errors) => {
                report.host_colour = Colour::LightRed;
                report.line(4, Colour::LightRed, "Data failed to compile:");
                for error in errors {
                    let error = paragraph(&python_str(error).replace('\x1b', "?"));
                    report.line(0, Colour::LightRed, &format!("----------\n    {error}"));
                }
            }
            Value::Map(states) => {
                report.states(states)?;
                report.summary(&host);
            }
            _ => {}
        }
        report.lines.insert(0, painter.paint(report.host_colour, &format!("{host}:")));
        Some(report.lines.join("\n"))
    }

    fn states(&mut self, states: &Map) -> Option<()> {
        for (key, state) in states.iter().rev() {
            let is_state = state.as_map().is_some_and(|map| !map.is_empty());
            if is_state && key.as_str() != Some("changes") && state.get("__run_num__").is_none() {
                self.lines.extend([UNORDERED.into(), pretty::format(state)]);
            }
        }
        let turn = |state: &Value| state.get("__run_num__").and_then(python::number).unwrap_or(0.0);
        let judged = states.iter().filter(|(_, state)| state.get("result").is_some()).collect();
        python::sorted_by(judged, &|a, b| turn(&a.1).total_cmp(&turn(&b.1)))
            .into_iter()
            .try_for_each(|(key, state)| self.state(key.as_str()?, state))
    }

    fn state(&mut self, key: &str, state: &Value) -> Option<()> {
        let parts: Vec<_> = key.split("_|-").map(paragraph).collect();
        let [module, id, name, .., function] = &parts[..] else { return None };
        let (result, changed) = (state.get("result")?, is_truthy(state.get("changes")?));
        let (outcome, colour) = self.count(result, changed)?;
        self.count_time(state);
        let name = if self.view.names_by_id { id } else { name };
        match self.view.detail(outcome, &python_str(result)) {
            Detail::Hidden => Some(()),
            Detail::Terse => self.terse([module, name, function, outcome], state, colour),
            Detail::Full => self.full([module, id, name, function], state, colour),
        }
    }

    fn terse(&mut self, words: [&str; 4], state: &Value, colour: Colour) -> Option<()> {
        let [module, name, function, outcome] = words;
        let detail = |key| paragraph(&state.get(key).map(python_str).unwrap_or_default());
        let (start, duration) = (detail("start_time"), detail("duration"));
        let is_timed = !self.view.hides_times && state.get("start_time").is_some();
        let mut line = String::new();
        if let Some(warnings) = state.get("warnings") {
            line =
                self.painter.paint(Colour::LightRed, &format!("Warnings:\n{}", joined(warnings)?));
            line.extend(self.view.is_tabular.then_some('\n'));
        }
        let text = if self.view.is_tabular {
            let times =
                if is_timed { format!("{start} [{duration:>7} ms] ") } else { String::new() };
            format!("{times}{module:>10}.{function:<10} {outcome:7}   Name: {name}")
        } else {
            line.push(' ');
            let times = format!(" - Started: {start} - Duration: {duration} ms");
            let times = if is_timed { &times[..] } else { "" };
            format!(" Name: {name} - Function: {module}.{function} - Result: {outcome}{times}")
        };
        self.lines.push(line + &self.painter.paint(colour, &text));
        Some(())
    }

    fn full(&mut self, words: [&str; 4], state: &Value, colour: Colour) -> Option<()> {
        let [module, id, name, function] = words;
        let (result, changes) = (state.get("result")?, state.get("changes")?);
        let detail = |key| paragraph(&state.get(key).map(python_str).unwrap_or_default());
        self.line(0, colour, "----------");
        self.line(4, colour, &format!("      ID: {id}"));
        self.line(4, colour, &format!("Function: {module}.{function}"));
        if name != id {
            self.line(4, colour, &format!("    Name: {name}"));
        }
        self.line(4, colour, &format!("  Result: {}", python_str(result)));
        self.line(4, colour, &format!(" Comment: {}", comment(state)?));
        if !self.view.hides_times && state.get("start_time").is_some() {
            let duration = detail("duration");
            let unit = if duration.is_empty() { "" } else { " ms" };
            self.line(4, colour, &format!(" Started: {}", detail("start_time")));
            self.line(4, colour, &format!("Duration: {duration}{unit}"));
        }
        let changes = match changes {
            _ if !is_truthy(changes) => String::new(),
            Value::Map(_) => {
                format!("\n{}", nested::render(changes, MARGIN, self.painter, false).trim_end())
            }
            _ => format!("Invalid Changes data: {}", paragraph(&python_str(changes))),
        };
        self.line(0, colour, &format!("     Changes:   {changes}"));
        if let Some(warnings) = state.get("warnings") {
            self.tally.warned += 1;
            let text = pretty::fill(&joined(warnings)?, MARGIN);
            self.line(3, Colour::LightRed, &format!(" Warnings: {text}"));
        }
        Some(())
    }

    /// Adds a state to the tally, and gives Salt's word and colour for it.
    fn count(&mut self, result: &Value, changed: bool) -> Option<(&'static str, Colour)> {
        let (count, outcome, colour) = match result {
            Value::Bool(true) if changed => (&mut self.tally.succeeded, "Changed", Colour::Cyan),
            Value::Bool(true) => (&mut self.tally.succeeded, "Clean", Colour::Green),
            Value::Bool(false) => (&mut self.tally.failed, "Failed", Colour::Red),
            Value::Nil => (&mut self.tally.not_run, "Differs", Colour::LightYellow),
            _ => return None,
        };
        *count += 1;
        self.tally.changed += usize::from(changed);
        if *result != Value::Bool(true) {
            self.host_colour = colour;
        }
        Some((outcome, colour))
    }

    fn count_time(&mut self, state: &Value) {
        let duration = state.get("duration").map(python_str).unwrap_or_default();
        let millis: f64 = duration.trim_end_matches(" ms").parse().unwrap_or(0.0);
        if state.get("__parallel__").is_some() {
            self.tally.parallel_millis = self.tally.parallel_millis.max(millis);
        } else {
            self.tally.millis += millis;
        }
    }

    fn summary(&mut self, host: &str) {
        let Tally { succeeded, not_run, failed, changed, warned, millis, parallel_millis } =
            self.tally;
        let largest = succeeded.max(not_run).max(failed).max(warned);
        let width =
            "Succeeded: ".len() + largest.checked_ilog10().map_or(0, |log| log as usize + 1);
        let rule = "-".repeat(width);
        let row =
            |label: &str, count: usize| format!("{label}: {count:>0$}", width - label.len() - 2);
        self.line(0, Colour::Cyan, &format!("\nSummary for {host}\n{rule}"));

        let mut remarks = Vec::new();
        if not_run > 0 {
            remarks.push(self.painter.paint(Colour::LightYellow, &format!("unchanged={not_run}")));
        }
        if changed > 0 {
            remarks.push(self.painter.paint(Colour::Green, &format!("changed={changed}")));
        }
        let mut line = self.painter.paint(Colour::Green, &row("Succeeded", succeeded + not_run));
        if !remarks.is_empty() {
            line.extend([" (", &remarks.join(", "), ")"]);
        }
        self.lines.push(line);
        let failure_colour = if failed > 0 { Colour::Red } else { Colour::Cyan };
        self.line(0, failure_colour, &row("Failed", failed));
        let total = succeeded + not_run + failed;
        if self.view.shows_shares && total > 0 {
            for (label, count, colour) in [
                ("Success %", total - failed, Colour::Green),
                ("Failure %", failed, failure_colour),
            ] {
                let share = format!("{:.2}", count as f64 / total as f64 * 100.0);
                let share = share.strip_suffix('0').unwrap_or(&share);
                self.line(0, colour, &format!("{label}: {share:>0$}", width - label.len() - 2));
            }
        }
        if warned > 0 {
            self.line(0, Colour::LightRed, &row("Warnings", warned));
        }

        self.line(0, Colour::Cyan, &format!("{rule}\nTotal states run: {total:>0$}", width - 7));
        if self.view.hides_times {
            return;
        }
        let millis = millis + parallel_millis;
        let (time, unit) = if millis > 999.0 { (millis / 1000.0, "s") } else { (millis, "ms") };
        self.line(0, Colour::Cyan, &format!("Total run time: {time:>0$.3} {unit}", width - 5));
    }

    fn line(&mut self, indent: usize, colour: Colour, text: &str) {
        self.lines.push(spaces(indent) + &self.painter.paint(colour, text));
    }
}

fn joined(warnings: &Value) -> Option<String> {
    let warnings: Vec<_> = warnings.as_list()?.iter().map(python_str).collect();
    Some(paragraph(&warnings.join("\n")))
}

fn comment(state: &Value) -> Option<String> {
    let margin = format!("\n{}", spaces(MARGIN));
    let mut text = python_str(state.get("comment")?).trim().replace('\n', &margin);
    match state.get("data") {
        Some(Value::List(items)) => items.iter().for_each(|v| text.extend([" ", &python_str(v)])),
        Some(Value::Map(map)) => map.iter().for_each(|(key, value)| {
            text.extend(["\n\t\t", &python_str(key), ": ", &python_str(value)]);
        }),
        Some(other) => text.extend([" ", &python_str(other)]),
        None => {}
    }
    Some(paragraph(&text))
}
