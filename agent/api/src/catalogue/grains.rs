//! Which of Salt's own grains an agent lacks. A tree that reads one would take another branch here,
//! so `state.check` reports it.

use super::Systems;

/// The Salt whose behaviour Skosh follows, as the grain `saltversioninfo` gives it.
pub const SALT_VERSION: [u32; 2] = [3008, 6];

/// Each group of grains, with the systems on which Salt has them and Skosh does not.
const LACKED: [(Systems, &str); 3] = [
    (
        Systems::All,
        "ca_truststore cwd fibre_channel_host fqdns gpus num_gpus package pid \
         pythonexecutable pythonpath pythonversion saltpath zmqversion",
    ),
    (
        Systems::Unix,
        "lvm mdadm virtual_hv_features virtual_hv_features_list virtual_hv_version \
         virtual_hv_version_info zfs_feature_flags zfs_support zpool",
    ),
    (Systems::Windows, "biosstring efi efi-secure-boot transactional virtual_subtype"),
];

/// The systems on which Salt has this grain and Skosh does not, if there are any.
pub fn lacking_grain(name: &str) -> Option<Systems> {
    let group = LACKED.iter().find(|(_, names)| names.split(' ').any(|it| it == name));
    group.map(|(systems, _)| *systems)
}

/// Whether a function may set a grain. The name may have a suffix, as in `module.run`.
pub fn sets_grains(function: &str) -> bool {
    let verbs = ["append", "del", "remove", "set"];
    function.strip_prefix("grains.").is_some_and(|name| verbs.iter().any(|it| name.starts_with(it)))
}
