use skosh_data::value::Value;

use super::{Arguments::*, *};

fn has_no_repeats(mut names: Vec<&str>) -> bool {
    names.sort_unstable();
    names.is_sorted_by(|a, b| a < b) && !names.contains(&"")
}

#[test]
fn entries_are_in_order_and_can_be_found_by_name() {
    assert!(CATALOGUE.functions().is_sorted_by(|a, b| a.name < b.name));
    assert!(CATALOGUE.states().is_sorted_by(|a, b| a.name < b.name));
    for Function { name, summary, .. } in CATALOGUE.functions() {
        assert!(CATALOGUE.function(name).is_some() && summary.ends_with('.'), "{name}");
    }
    for State { name, summary, .. } in CATALOGUE.states() {
        assert!(CATALOGUE.state(name).is_some() && summary.ends_with('.'), "{name}");
    }
    assert!(CATALOGUE.state("cmd.shell").is_none() && CATALOGUE.function("cmd.wait").is_none());
}

#[test]
fn no_entry_names_an_argument_twice() {
    for function in CATALOGUE.functions() {
        let names = function.parameters().map(|parameter| parameter.name);
        assert!(has_no_repeats(names.collect()), "{}", function.name);
    }
    for state in CATALOGUE.states() {
        let names = state.arguments.iter().flat_map(Arguments::names);
        assert!(has_no_repeats(names.copied().collect()), "{}", state.name);
    }
}

#[test]
fn a_states_arguments_are_honoured_refused_or_unknown() {
    let run = State { arguments: &[Honoured(&["runas"]), Refused(&["bg"])], ..State::DEFAULT };
    let is_refused = |state: &State, name| state.argument(name).map(|group| group.is_refused());
    let verdicts = ["runas", "onlyif", "bg", "provider", "cw"].map(|name| is_refused(&run, name));
    assert_eq!(verdicts, [Some(false), Some(false), Some(true), Some(true), None]);
    let any = State { arguments: &[AnyOther], ..State::DEFAULT };
    assert_eq!(["cw", "runas"].map(|name| is_refused(&any, name)), [Some(false), Some(true)]);
}

#[test]
fn a_refused_argument_passes_when_it_asks_for_nothing() {
    let managed = CATALOGUE.state("file.managed").unwrap();
    let refuses = |name| {
        let values = [Value::Nil, false.into(), true.into()];
        values.map(|value| managed.argument(name).unwrap().refuses(name, &value))
    };
    assert_eq!(refuses("selinux"), [false, false, true]);
    let normalize = CATALOGUE.state("pkg.installed").unwrap().argument("normalize").unwrap();
    let refusals =
        [Value::Nil, false.into(), true.into()].map(|it| normalize.refuses("normalize", &it));
    assert_eq!(refusals, [false, true, false]);
    let of_link = CATALOGUE.state("file.symlink").unwrap().argument("win_owner").unwrap();
    assert_eq!(of_link.refuses("win_owner", &true.into()), cfg!(windows));
    assert_eq!(refuses("makedirs"), [false; 3]);
}

#[test]
fn only_what_finds_out_why_a_minion_is_stuck_or_frees_it_is_urgent() {
    let named = |holds: fn(&Catalogue, &str) -> bool| -> Vec<_> {
        CATALOGUE.functions().map(|it| it.name).filter(|name| holds(&CATALOGUE, name)).collect()
    };
    let short = |names: Vec<&str>| names.join(" ").replace("saltutil.", "");
    assert_eq!(
        short(named(Catalogue::is_urgent)),
        "agent.restart grains.get grains.item grains.items grains.ls log.tail ps.psaux ps.top \
         remote.forward remote.shell find_job is_running kill_all_jobs kill_job running \
         signal_job term_all_jobs term_job state.running status.loadavg status.meminfo \
         status.uptime test.ping test.version"
    );
    assert_eq!(short(named(Catalogue::takes_jid)), "find_job kill_job signal_job term_job");
}

#[test]
fn the_results_of_state_runs_are_printed_as_states() {
    for name in ["apply", "highstate", "single", "sls", "sls_id", "test"] {
        assert_eq!(CATALOGUE.outputter(&format!("state.{name}")), Format::Highstate);
    }
    for name in ["state.show_sls", "test.ping", "no such"] {
        assert_eq!(CATALOGUE.outputter(name), Format::Nested);
    }
}

#[test]
fn a_packed_function_is_the_one_that_was_written() {
    let whole = |it: Function| {
        let rest = Function { parameters: &[], packed_parameters: "", ..it };
        let without_reason = |it: crate::bind::Parameter| match it.support {
            crate::bind::Support::NoEffect(_) => it.no_effect(""),
            _ => it,
        };
        format!("{rest:?} {:?}", Vec::from_iter(it.parameters().map(without_reason)))
    };
    let written = MODULES.iter().flat_map(|module| module.functions);
    assert_eq!(written.clone().count(), CATALOGUE.functions().count());
    for function in written {
        assert_eq!(CATALOGUE.function(function.name).map(whole), Some(whole(*function)));
    }
}
