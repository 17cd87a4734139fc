//! Printing and counting the answers to one command.

use std::{
    collections::{BTreeMap, BTreeSet},
    process::ExitCode,
};

use skosh_core::job::Status;
use skosh_data::{
    map,
    output::{is_truthy, paragraph, python_str},
    text::printable,
    value::{Map, Value},
};

use super::Flags;
use crate::{
    cli::{Printer, output::Outputter, print, progress::Progress, remark},
    control::{Answer, Publication},
};

pub(super) struct Report<'f> {
    flags: &'f Flags,
    settings: &'f Map,
    printer: Printer,
    functions: Vec<String>,
    pub targeted: usize,
    /// Whether `--follow` has already printed all that the next answer returns.
    pub is_next_shown: bool,
    succeeded: usize,
    failed: BTreeSet<String>,
    silent: BTreeSet<String>,
    /// For a compound command, what each minion has returned so far, and whether any of it failed.
    partial: BTreeMap<String, (Map, bool)>,
    /// What is to be printed at the end: each minion's return, or with `--doc` each function's help.
    held: BTreeMap<String, Value>,
    progress: Progress,
}

impl<'f> Report<'f> {
    pub(super) fn new(
        flags: &'f Flags,
        settings: &'f Map,
        printer: Printer,
        steps: &[Publication],
    ) -> Self {
        let functions = steps.iter().map(|step| step.function.clone()).collect();
        let (targeted, succeeded, failed, silent, partial, held) = Default::default();
        let progress = Progress::new();
        Self {
            flags,
            settings,
            printer,
            functions,
            targeted,
            is_next_shown: false,
            succeeded,
            failed,
            silent,
            partial,
            held,
            progress,
        }
    }

    fn setting(&self, name: &str) -> Option<bool> {
        self.settings.get(name).map(is_truthy)
    }

    /// The function whose outputter suits the returns. A compound command has none.
    fn function(&self) -> &str {
        if let [only] = &self.functions[..] { only } else { "" }
    }

    /// A table of comma-separated values has one header, so it needs every row first.
    fn is_static(&self) -> bool {
        self.flags.statically || self.printer.outputter == Some(Outputter::Csv)
    }

    fn answered(&self) -> usize {
        self.succeeded + self.failed.len() + self.silent.len()
    }

    pub(super) fn failures(&self) -> usize {
        self.answered() - self.succeeded
    }

    pub(super) fn announce(&mut self, jid: &str) {
        if self.flags.verbose {
            let heading = format!("Executing job with jid {jid}");
            self.narrate(&format!("{heading}\n{}\n", "-".repeat(heading.len())));
        } else if self.setting("show_jid") == Some(true) {
            self.narrate(&format!("jid: {jid}"));
        }
    }

    /// Prints text that Salt has among the results. It stays out of output meant for a program.
    pub(super) fn narrate(&mut self, text: &str) {
        self.progress.wipe();
        if self.printer.is_structured() { remark(text) } else { print(&format!("{text}\n")) }
    }

    /// Prints lines of a running job. Where its result will be printed too, they stay apart from that.
    pub(super) fn show_live(&mut self, lines: &str) {
        self.progress.wipe();
        if self.omits_shown() { print(&format!("{lines}\n")) } else { remark(lines) }
    }

    fn omits_shown(&self) -> bool {
        !self.is_static() && self.printer.is_for_reading()
    }

    pub(super) fn show_progress(&mut self, awaited: &mut dyn Iterator<Item = &String>) {
        self.progress.show(self.answered(), self.targeted, awaited);
    }

    /// Takes a minion's answer to the function with the index `step`. Returns whether that is its
    /// last: the rest of a compound command is not run after a job whose end is not known.
    pub(super) fn take(&mut self, minion: &str, step: usize, answer: &Answer) -> bool {
        let (is_silent, has_failed) = (answer.is_silent(), answer.retcode() != 0);
        let is_shown = std::mem::take(&mut self.is_next_shown) && self.functions.len() == 1;
        if is_shown && self.omits_shown() {
            self.count(minion, has_failed, false);
            if has_failed {
                self.narrate(&format!("{minion}: [return code {}]", answer.retcode()));
            }
            return true;
        } else if self.functions.len() == 1 || (is_silent && !self.partial.contains_key(minion)) {
            self.settle(minion, answer.value(), has_failed, is_silent);
            return true;
        }
        let (mut returns, had_failed) = self.partial.remove(minion).unwrap_or_default();
        returns.insert(&self.functions[step][..], answer.value());
        let later = &self.functions[step + 1..];
        let has_returned = matches!(
            answer,
            Answer::Ended { status: Status::RETURNED | Status::CUT | Status::TOO_LARGE, .. }
        );
        if has_returned && !later.is_empty() {
            self.partial.insert(minion.into(), (returns, had_failed || has_failed));
            return false;
        }
        for function in later.iter().filter(|&it| !self.functions[..=step].contains(it)) {
            returns.insert(
                &function[..],
                "It was not run, since the function before it did not return.",
            );
        }
        self.settle(minion, returns.into(), had_failed || has_failed, false);
        true
    }

    fn count(&mut self, minion: &str, has_failed: bool, is_silent: bool) {
        match (is_silent, has_failed) {
            (true, _) => drop(self.silent.insert(minion.into())),
            (_, true) => drop(self.failed.insert(minion.into())),
            _ => self.succeeded += 1,
        }
    }

    fn settle(&mut self, minion: &str, value: Value, has_failed: bool, is_silent: bool) {
        self.count(minion, has_failed, is_silent);
        let hides_silent = self.flags.hide_timeout
            || (!self.flags.show_timeout && self.setting("show_timeout") == Some(false));
        match value {
            _ if self.flags.progress => self.progress.report(self.answered(), self.targeted),
            _ if is_silent && hides_silent => {}
            Value::Map(docs) if self.flags.doc => {
                self.held.extend(docs.0.into_iter().map(|(name, help)| (python_str(&name), help)));
            }
            other if self.flags.doc => {
                remark(&format!("{minion}: {}", paragraph(&python_str(&other))))
            }
            _ if self.is_static() => drop(self.held.insert(minion.into(), value)),
            _ => {
                self.progress.wipe();
                let function = if is_silent { "" } else { self.function() };
                self.printer.print_return(function, &map! { minion => value }, has_failed);
            }
        }
    }

    pub(super) fn print_held(&mut self) {
        self.progress.wipe();
        let held = std::mem::take(&mut self.held).into_iter();
        if self.flags.doc && self.printer.outputter.is_none() {
            for (name, help) in held {
                self.printer.write(&format!(
                    "{}:\n{}\n\n",
                    printable(&name),
                    paragraph(&python_str(&help))
                ));
            }
        } else if self.flags.doc || (self.is_static() && !self.flags.progress) {
            let all = Map(held.map(|(id, value)| (id.into(), value)).collect());
            self.printer.print_return(self.function(), &all.into(), false);
        }
    }

    pub(super) fn conclude(&mut self) -> ExitCode {
        if self.flags.summary || self.flags.progress || self.setting("cli_summary") == Some(true) {
            self.narrate(&self.summary());
        }
        if self.succeeded == self.targeted {
            return ExitCode::SUCCESS;
        }
        remark("ERROR: Minions returned with non-zero exit code");
        ExitCode::FAILURE
    }

    fn summary(&self) -> String {
        let rule = "-".repeat(43);
        let mut text = format!(
            "\n\n{rule}\nSummary\n{rule}\n# of minions targeted: {}\n# of minions returned: {}\n\
             # of minions that did not return: {}\n# of minions with errors: {}\n",
            self.targeted,
            self.succeeded + self.failed.len(),
            self.silent.len(),
            self.failed.len(),
        );
        for (title, ids) in [
            ("Minions which did not return", &self.silent),
            ("Minions with failures", &self.failed),
        ] {
            if self.flags.verbose && !ids.is_empty() {
                text += &format!(
                    "{title}: {}\n",
                    ids.iter().map(String::as_str).collect::<Vec<_>>().join(" ")
                );
            }
        }
        text + &rule
    }
}
