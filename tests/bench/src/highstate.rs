//! What it costs the master when 1,000 whole minions run a highstate of 100 templated states at once.

use std::fs;

use skosh_tests::{
    fleet::{Master, Minion},
    process::wait_for,
};

use crate::{
    measure::{allow_many_files, milliseconds, succeeds},
    pair::{FILES, Operator},
    usage::Usage,
};

const MINIONS: usize = 1000;

/// Each state renders a template of its own, with a grain and a value from pillar.
const STATES: &str = "\
{% for number in range(pillar.files) %}
{{ grains.folder }}/{{ number }}:
  file.managed:
    - source: salt://till/{{ number }}.jinja
    - template: jinja
    - context: {number: {{ number }}}
{% endfor %}
";
const TEMPLATE: &str = "id = {{ grains.id }}\nshop = {{ pillar.shop }}\nnumber = {{ number }}\n";

pub fn measure() {
    allow_many_files();
    let mut master = Master::started("auto_accept: true");
    master.write("srv/pillar/top.sls", "base: {'*': [till]}");
    master.write("srv/pillar/till.sls", &format!("files: {FILES}\nshop: of {{{{ grains.id }}}}"));
    master.write("srv/salt/top.sls", "base: {'*': [till]}");
    master.write("srv/salt/till/init.sls", STATES);
    (0..FILES).for_each(|number| master.write(&format!("srv/salt/till/{number}.jinja"), TEMPLATE));
    let minions: Vec<_> = (0..MINIONS).map(|index| minion(&master, index)).collect();
    wait_for("all the minions", || {
        let up = master.ask(&["manage.up", "folder:*", "tgt_type=grain"]);
        up.as_array().is_some_and(|up| up.len() == MINIONS)
    });

    println!(
        "\n| Highstate | Master's CPU for each minion | Its peak memory | All have answered |"
    );
    println!("|---|---|---|---|");
    for name in ["The first, in which each plan is sent", "The next, in which none is"] {
        let (mut command, mut waited) = (master.order("*", &["state.apply"]), 0.0);
        let Usage { cpu_ms, peak_mib } = Usage::of(&[master.running().id()], || {
            waited = milliseconds(|| assert!(succeeds(&mut command), "{command:?}"));
        });
        let (each, seconds) = (cpu_ms / MINIONS as f64, waited / 1000.0);
        println!("| {name} | {each:.1} ms | {peak_mib:.0} MiB | {seconds:.1} s |");
    }

    // No run changed anything, so this shows that the states are real.
    let last = minions[0].path(&format!("files/{}", FILES - 1));
    let right = fs::read(&last).unwrap();
    fs::remove_file(&last).unwrap();
    assert!(succeeds(&mut master.order("till-0000", &["state.apply"])));
    assert_eq!(fs::read(&last).unwrap(), right);
}

/// A minion whose files are as they should be. To write and sync them all would take minutes.
fn minion(master: &Master, index: usize) -> Minion {
    let id = format!("till-{index:04}");
    let mut minion = Minion::new(&id, &master.address(), "");
    minion.configure(&format!("grains: {{folder: {}}}", minion.path("files").display()));
    for number in 0..FILES {
        let text = format!("id = {id}\nshop = of {id}\nnumber = {number}\n");
        minion.write(&format!("files/{number}"), &text);
    }
    minion.start();
    minion
}
