//! The functions of `mount`.

use skosh_data::{
    map,
    value::{Map, Value},
};

use super::{
    active,
    fstab::{Entry, Fstab, Outcome, escaped},
    tools::{Tools, swap_on},
};
use crate::{
    job::{FunctionResult, JobContext, ok, plain_word},
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
    system::Result,
};

pub(super) const BODIES: FunctionBodies = &[
    ("mount.active", Blocking(list_active)),
    ("mount.fstab", Blocking(list_fstab)),
    ("mount.get_device_from_path", Blocking(|job| ok(holding(job)?.map(|it| it.device)))),
    ("mount.get_mount_from_path", Blocking(|job| ok(holding(job)?.map(|it| it.point)))),
    ("mount.is_mounted", Blocking(|job| ok(active::at(&text(job, "name"))?.is_some()))),
    ("mount.mount", Blocking(|job| mount(job, false))),
    ("mount.remount", Blocking(|job| mount(job, active::at(&text(job, "name"))?.is_some()))),
    ("mount.rm_fstab", Blocking(rm_fstab)),
    ("mount.set_fstab", Blocking(set_fstab)),
    ("mount.swapoff", Blocking(swapoff)),
    ("mount.swapon", Blocking(swapon)),
    ("mount.swaps", Blocking(|_| ok(active::swaps()?))),
    ("mount.umount", Blocking(umount)),
];

fn text(job: &JobContext, argument: &str) -> String {
    job.arguments.text(argument).unwrap_or_default()
}

fn holding(job: &JobContext) -> Result<Option<Entry>> {
    active::holding(&text(job, "path"))
}

fn fstab(job: &JobContext) -> Result<Fstab> {
    Fstab::read(job.arguments.text("config").as_deref())
}

fn entry(job: &JobContext) -> Entry {
    let device = if job.arguments.get("device").as_bool().is_some() {
        String::new()
    } else {
        text(job, "device")
    };
    let options = job.arguments.list("opts").join(",");
    let [point, kind, dump, pass] = ["name", "fstype", "dump", "pass_num"].map(|it| text(job, it));
    Entry::new(&[&device, &point, &kind, &options, &dump, &pass])
}

fn options(list: &str) -> Value {
    list.split(',').collect()
}

fn list_active(job: &JobContext) -> FunctionResult {
    let mut all = Map::new();
    if !job.arguments.flag("extended")? {
        for Entry { device, point, kind, options: list, .. } in active::all()? {
            let about = map! { "device" => escaped(&device), "alt_device" => device, "fstype" => kind, "opts" => options(&list) };
            all.insert(escaped(&point), about);
        }
        return ok(all);
    }
    for line in active::kernel_list("self/mountinfo")?.lines() {
        let [id, parent, numbers, root, point, own, .., kind, device, shared] =
            Vec::from_iter(line.split(' '))[..]
        else {
            continue;
        };
        let (major, minor) = numbers.split_once(':').unwrap_or_default();
        all.insert(point, map! {
            "mountid" => id, "parentid" => parent, "major" => major, "minor" => minor, "root" => root,
            "opts" => options(own), "fstype" => kind, "device" => device, "alt_device" => device,
            "superopts" => options(shared),
            "device_uuid" => active::tag(job, device, "UUID").map(|uuid| uuid.to_lowercase()),
            "device_label" => active::tag(job, device, "LABEL"),
        });
    }
    ok(all)
}

fn list_fstab(job: &JobContext) -> FunctionResult {
    let mut all = Map::new();
    for Entry { device, point, kind, options: list, dump, pass } in fstab(job)?.entries() {
        // Several entries may have one place, as those for swap do.
        let mut key = escaped(&point);
        while all.get(&key).is_some() {
            key.push('_');
        }
        all.insert(key, map! {
            "device" => escaped(&device), "fstype" => kind, "opts" => options(&list), "dump" => dump, "pass" => pass,
        });
    }
    ok(all)
}

fn set_fstab(job: &JobContext) -> FunctionResult {
    let mut file = fstab(job)?;
    let outcome =
        file.set(&entry(job), &job.arguments.list("match_on"), job.arguments.flag("not_change")?)?;
    if outcome != Outcome::Present && !job.arguments.flag("test")? {
        file.save()?;
    }
    ok(["present", "new", "change"][outcome as usize])
}

fn rm_fstab(job: &JobContext) -> FunctionResult {
    let mut file = fstab(job)?;
    if file.remove(&text(job, "name"), job.arguments.text("device").as_deref()) {
        file.save()?;
    }
    ok(true)
}

fn tools(job: &JobContext) -> Tools<'_> {
    Tools { job, user: job.arguments.text("user") }
}

fn mount(job: &JobContext, is_again: bool) -> FunctionResult {
    let (tools, entry) = (tools(job), entry(job));
    if job.arguments.flag("mkmnt")? {
        tools.make_point(&entry.point)?;
    }
    if is_again { tools.remount(&entry) } else { tools.mount(&entry) }?;
    ok(true)
}

fn umount(job: &JobContext) -> FunctionResult {
    let name = text(job, "name");
    if active::at(&name)?.is_none() {
        return ok(format!("{name} does not have anything mounted"));
    }
    tools(job)
        .unmount(&job.arguments.text("device").unwrap_or(name), job.arguments.flag("lazy")?)?;
    ok(true)
}

fn swapon(job: &JobContext) -> FunctionResult {
    let device = active::real(&text(job, "name"));
    let is_new = active::swaps()?.get(&device).is_none();
    if is_new {
        swap_on(job, &device, job.arguments.text("priority").as_deref())?;
    }
    ok(map! { "stats" => active::swaps()?.remove(&device), "new" => is_new })
}

fn swapoff(job: &JobContext) -> FunctionResult {
    let device = active::real(&text(job, "name"));
    if active::swaps()?.get(&device).is_none() {
        return ok(Value::Nil);
    }
    job.tool(&["swapoff", plain_word("device", &device)?])?;
    ok(true)
}
