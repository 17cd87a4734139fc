"""The functions of user, group and shadow."""

from random import Random

from oracle.differential import FOLDER, Case
from oracle.differential.calls import returned
from oracle.differential.cases.user import GROUPS, HASH

COUNT = 6
CALLS = [
    "user.add('bob', 4300, groups=['tills', 'stock'], fullname='Bob', other='a,b')",
    "user.add('cat', system=True, createhome=False, shell='/bin/false', gid='office')",
    "user.add('ann')",
    "user.add('stock', groups=['stock'])",
    "user.chuid('ann', 4500)",
    "user.chgid('ann', 4002)",
    "user.chshell('ann', '/bin/bash')",
    f"user.chhome('ann', '{FOLDER}/moved', persist=True)",
    "user.chfullname('ann', 'Ann Lee')",
    "user.chroomnumber('ann', 12)",
    "user.chworkphone('ann', '')",
    "user.chhomephone('ann', '555')",
    "user.chother('ann', 'x,y')",
    "user.chgroups('ann', 'office,stock')",
    "user.chgroups('ann', ['stock'], True)",
    "user.chgroups('ann', ['none'])",
    "user.delete('old', remove=True)",
    "user.delete('none')",
    # Salt returns False even for a rename that works.
    "user.rename('twin', 'sister') is defined",
    "user.list_groups('none')",
    "user.primary_group('ann')",
    "group.add('new', 4010)",
    "group.add('daemons', system=True)",
    "group.add('tills')",
    "group.add('second', 4001)",
    "group.adduser('office', 'bin')",
    "group.adduser('office', 'none')",
    "group.deluser('tills', 'ann')",
    "group.deluser('tills', 'bin')",
    "group.members('stock', 'sys,bin')",
    "group.members('tills', '')",
    "group.chgid('ann', 4600)",
    "group.delete('spare')",
    "group.delete('ann')",
    "group.info('none')",
    f"shadow.set_password('ann', '{HASH}')",
    "shadow.set_password('none', 'a')",
    "shadow.del_password('ann')",
    "shadow.lock_password('ann')",
    "shadow.unlock_password('ann')",
    "shadow.set_date('ann', 100)",
    "shadow.set_expire('ann', '2030-01-31')",
    "shadow.set_mindays('ann', 2)",
    "shadow.set_maxdays('ann', -1)",
    "shadow.set_warndays('ann', 9)",
    "shadow.set_inactdays('ann', 3)",
    "shadow.gen_password('sécret', 'I_am_salt_and_too_long')",
    "shadow.gen_password('a' * 70, 'b', 'sha256')",
    "shadow.info('none')",
    "shadow.default_hash()",
]
LOOKS = [
    "user.info('ann')",
    "user.info('ann', root='/')",
    "user.list_groups('ann')",
    "user.list_users()",
    "user.getent(refresh=True)[-4:]",
    "group.info('tills')",
    "group.getent(refresh=True)[-8:]",
    "shadow.info('ann')",
    "shadow.list_users()",
]
BEFORE = f"""{GROUPS}; groupadd spare
for it in old twin ann; do useradd -m -G tills -p other $it; done"""


def case(random: Random) -> Case:
    return Case(returned(*random.sample(CALLS, 14), *LOOKS), BEFORE, runs=("first",))
