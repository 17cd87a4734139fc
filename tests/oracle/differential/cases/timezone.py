"""The states and functions of timezone and locale, on a machine without systemd."""

from random import Random

from oracle.differential import Case, state
from oracle.differential.calls import returned
from oracle.differential.choices import some

COUNT = 14
ZONES = ["Europe/Berlin", "Etc/UTC", "America/Argentina/Salta"]
# Real locales take seconds to compile. These two note which are wanted, and list those.
# The first also drops the blank line that Salt leaves after its own.
LOCALE_TOOLS = r"""cd /usr/local/bin; touch /case/made
echo "#!/bin/sh
sed -i '/^$/d' /etc/locale.gen; grep -v '^#' /etc/locale.gen > /case/made" > locale-gen
echo "#!/bin/sh
echo C.utf8; sed 's/ .*//; s/UTF-8/utf8/' /case/made" > locale
chmod 755 locale locale-gen
printf '%s\n' '# en_GB.UTF-8 UTF-8' '# en_GB ISO-8859-1' '#de_DE@euro ISO-8859-15' > /etc/locale.gen
"""
LOCALES = ["en_GB.UTF-8", "en_GB ISO-8859-1", "de_DE@euro ISO-8859-15", "fr_FR.UTF-8", "C.UTF-8"]
CALLS = [
    "timezone.get_zone()",
    "timezone.set_zone('Asia/Kolkata')",
    "timezone.zone_compare('Asia/Kolkata')",
    "timezone.zone_compare('Etc/UTC')",
    "timezone.get_offset()",
    "timezone.get_zonecode()",
    "timezone.get_hwclock()",
    "locale.get_locale()",
    "locale.set_locale('C.UTF-8')",
    "locale.get_locale()",
    "locale.gen_locale('fr_FR.UTF-8')",
    "locale.avail('fr_FR.utf-8')",
    "locale.list_avail()",
]


def case(random: Random) -> Case:
    zone = random.choice(ZONES)
    before = f"""rm -f /usr/bin/timedatectl; printf '0.0 0 0.0\\n0\\nUTC\\n' > /etc/adjtime
    ln -sf /usr/share/zoneinfo/{zone} /etc/localtime; echo {zone} > /etc/timezone\n{LOCALE_TOOLS}"""
    settings = ["# A note\n", "LANG=C.UTF-8\n", 'LANG="en_GB.UTF-8"\nLC_TIME=C\n']
    before += f"printf %s '{random.choice(settings)}' > /etc/default/locale"
    kind = random.choice(["zone", "zone", "present", "present", "system", "system", "calls"])
    if kind == "calls":
        return Case(returned(*CALLS), before, runs=("first",))
    if kind == "zone":
        return Case(
            state("timezone.system", random.choice(ZONES), **some(random, 0.3, utc=[False])), before
        )
    if kind == "system":
        return Case(state("locale.system", random.choice(["C.UTF-8", "en_GB.UTF-8"])), before)
    return Case(state("locale.present", random.choice([*LOCALES, "xx_XX.UTF-8"])), before)
