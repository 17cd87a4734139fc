//! Skosh and a real Salt, measured in one run. `cargo xtask bench` runs it.
//!
//! It asserts no speed: the figures belong to the machine, and only the ratios travel.

mod cfengine;
mod chart;
mod crowd;
mod delay;
mod fleet;
mod growth;
mod highstate;
mod measure;
mod meter;
mod metered;
mod pair;
mod record;
mod restart;
mod soak;
mod speed;
mod streams;
mod usage;

fn main() {
    let words: Vec<_> = std::env::args().skip(1).collect();
    match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [fleet::ECHO, port, count] => fleet::echo(port.parse().unwrap(), count.parse().unwrap()),
        [metered::INSIDE] => metered::measure_inside(),
        ["speed"] => speed::measure(),
        ["cfengine", root] => cfengine::measure(root.as_ref()),
        ["metered"] => metered::measure(),
        ["delay"] => delay::measure(),
        ["streams"] => streams::measure(),
        ["restart"] => restart::measure(),
        ["fleet"] => fleet::measure(),
        ["highstate"] => highstate::measure(),
        ["growth"] => growth::measure(),
        ["record"] => record::measure(),
        ["soak"] => soak::run(),
        ["chart", page, picture] => chart::draw(page.as_ref(), picture.as_ref()),
        _ => panic!("run this through `cargo xtask bench`"),
    }
}
