"""
Hands ids from Salt's minion to Skosh, and back. docs/migrating.md is the runbook.

A machine that fails a step is left as it is, and the others go on.
"""

import contextlib
import io
import itertools
import json
import time

import salt.client
import salt.key
from salt.exceptions import SaltInvocationError

ACCEPTED, PENDING, DENIED = "minions", "minions_pre", "minions_denied"


def swap(ids, wait=180):
    """
    Gives each id to the Skosh that answers as skosh-ID, and then stops Salt's minion.

        salt-run skosh.swap till-1,till-2 [wait=SECONDS]
    """
    batch = _Batch(ids, wait)
    batch.find_skosh()
    _take_ids(batch, batch.on_trial)
    batch.on_trial.clear()

    for function in ("service.disable", "service.stop"):
        batch.order(batch.ids, function, "service")
    batch.order(batch.ids, "file.remove", "trial_file", is_done=lambda it: it in (True, False))
    batch.order(batch.ids, "agent.restart")
    # Salt's minion may have asked again meanwhile.
    batch.delete_keys(DENIED, batch.ids)
    batch.delete_keys(ACCEPTED, map(_trial, batch.ids))
    return batch.report("Skosh has the id, and Salt's minion is stopped.")


def _take_ids(batch, ids):
    # This loads `rejected_retry`, and shows that the way back works while nothing depends on it.
    batch.order(ids, "service.restart", "service")
    batch.until(ids, "Salt's minion did not answer after a restart", batch.salt_answers)

    batch.delete_keys(DENIED, ids)
    batch.rename(ids, lambda id_: id_)
    batch.until(ids, "Skosh's key did not reach Salt", lambda left, _: batch.keys(DENIED, left))
    # One step puts the denied key in the accepted one's place, so nobody can race for the id.
    batch.accept_keys(DENIED, ids)
    batch.until(ids, "Skosh did not answer under the id", batch.skosh_answers)


def back(ids, wait=180):
    """
    Gives each id back to Salt's minion, from any point of a swap. Skosh stays, as skosh-ID.

        salt-run skosh.back till-1,till-2 [wait=SECONDS]
    """
    batch = _Batch(ids, wait)
    batch.find_skosh()
    moving = batch.subset(batch.ids - batch.on_trial)
    batch.delete_keys(PENDING, map(_trial, moving))
    batch.rename(moving, _trial)

    def answers_on_trial(left, patience):
        batch.accept_keys(PENDING, map(_trial, left))
        answered = batch.skosh_answers(map(_trial, left), patience)
        return [id_ for id_ in left if _trial(id_) in answered]

    batch.until(moving, "Skosh did not answer under its trial id", answers_on_trial)
    batch.on_trial.update(moving)
    batch.order(batch.ids, "file.write", "trial_file", "trial", is_done=_begins("Wrote"))
    batch.order(batch.ids, "agent.restart")

    keys = batch.order(batch.ids, "file.read", "key_file", is_done=_begins("-----BEGIN"))
    batch.delete_keys(DENIED, batch.ids)
    for function in ("service.enable", "service.restart"):
        batch.order(batch.ids, function, "service")

    def answers_with_its_own_key(left, patience):
        denied = batch.keys(DENIED, left)
        own = [id_ for id_, key in denied.items() if str(key).split() == keys[id_].split()]
        batch.accept_keys(DENIED, own)
        return batch.salt_answers(left, patience)

    batch.until(batch.ids, "Salt's minion did not answer", answers_with_its_own_key)
    return batch.report("Salt's minion has the id, and Skosh answers under its trial id.")


def _trial(id_):
    return "skosh-" + id_


def _begins(start):
    return lambda answer: str(answer).startswith(start)


def _succeeded(answer):
    return answer is True or isinstance(answer, dict) and answer.get("result") is True


class _Batch:
    """The machines that have passed every step so far, each known by its real id."""

    def __init__(self, ids, wait):
        ids = ids if isinstance(ids, list) else str(ids).split(",")
        self.ids = {str(id_) for id_ in ids}
        # Those whose Skosh has its trial id.
        self.on_trial = set()
        self.subsets = [self.ids, self.on_trial]
        self.facts, self.failures, self.wait = {}, {}, int(wait)
        self.client = salt.client.get_local_client(mopts=__opts__)
        self.store = salt.key.get_key(__opts__)
        unknown = self.ids - set(self.store.list_keys()[ACCEPTED])
        if unknown:
            names = ", ".join(sorted(unknown))
            raise SaltInvocationError(f"Nothing was changed: no key is accepted for {names}")

    def subset(self, ids):
        """A set that machines leave when they fail."""
        self.subsets.append(ids)
        return ids

    def fail(self, id_, why):
        self.failures[id_] = f"FAILED: {why}."
        for ids in self.subsets:
            ids.discard(id_)

    def report(self, success):
        # salt-run exits with the value under that name.
        failed = {**self.failures, "retcode": 1} if self.failures else {}
        return {**dict.fromkeys(self.ids, success), **failed}

    def keys(self, status, ids):
        ids = set(ids) & set(self.store.list_keys()[status])
        return self.store.key_str(",".join(ids)).get(status, {}) if ids else {}

    def accept_keys(self, status, ids):
        self.store.accept(match_dict={status: list(self.keys(status, ids))}, include_denied=True)

    def delete_keys(self, status, ids):
        present = list(self.keys(status, ids))
        # Even with none, it would have every minion sign in again.
        if present:
            self.store.delete_key(match_dict={status: present})

    def ask(self, ids, of_skosh, function, arguments, patience):
        """The answers that came. Both minions may hear a job for one id, so a grain picks one."""
        ids = ",".join(ids)
        if not ids:
            return {}
        target = f"L@{ids} and G@skoshversion:*" if of_skosh else f"L@{ids}"
        options = {"timeout": patience, "gather_job_timeout": patience, "full_return": True}
        # It prints a complaint when nothing matches.
        with contextlib.redirect_stdout(io.StringIO()):
            answers = self.client.cmd(target, function, arguments, tgt_type="compound", **options)
        # Salt makes up an answer for a minion that is silent.
        real = {id_: it for id_, it in answers.items() if it and it.get("out") != "no_return"}
        return {id_: answer["ret"] for id_, answer in real.items()}

    def skosh_answers(self, ids, patience):
        return self.ask(ids, True, "test.ping", [], patience)

    def salt_answers(self, ids, patience):
        answers = self.ask(ids, False, "config.get", ["rejected_retry"], patience)
        return [id_ for id_, answer in answers.items() if answer is True]

    def until(self, ids, why, check):
        """Asks `check` which have passed, with growing patience, and fails those that never do."""
        left, deadline = set(ids), time.monotonic() + self.wait
        for patience in itertools.count(1):
            left.difference_update(check(left, min(patience, 30)) if left else ())
            if not left or time.monotonic() > deadline:
                break
            time.sleep(1)
        for id_ in left:
            self.fail(id_, f"{why} within {self.wait} s")

    def find_skosh(self):
        def answers(left, patience):
            names = [*left, *self.keys(ACCEPTED, map(_trial, left))]
            found = self.ask(names, True, "grains.get", ["skosh_migration"], patience)
            for id_ in left:
                self.facts[id_] = found.get(id_) or found.get(_trial(id_))
                if _trial(id_) in found:
                    self.on_trial.add(id_)
            return [id_ for id_ in left if self.facts[id_]]

        self.until(self.ids, "no Skosh that skosh.install set up answered", answers)

    def run(self, ids, function, arguments_of, is_done):
        """Has each Skosh run a function. Those with the same arguments share one job."""
        jobs, answers = {}, {}
        names = {id_: _trial(id_) if id_ in self.on_trial else id_ for id_ in ids}
        for id_, name in names.items():
            jobs.setdefault(tuple(arguments_of(id_)), []).append(name)
        for arguments, group in jobs.items():
            answers.update(self.ask(group, True, function, list(arguments), self.wait))
        answers = {id_: answers.get(name, "no answer") for id_, name in names.items()}
        for id_, answer in answers.items():
            if not is_done(answer):
                self.fail(id_, f"{function}: {answer}")
        return answers

    def order(self, ids, function, *facts, is_done=_succeeded):
        """The arguments are what skosh.install has noted under those names."""
        return self.run(ids, function, lambda id_: map(self.facts[id_].get, facts), is_done)

    def rename(self, ids, name_of):
        # As JSON, so that an id such as 0777 stays text.
        change = lambda id_: [f"id={json.dumps(name_of(id_))}", f"trial_timeout={2 * self.wait}"]
        self.run(ids, "agent.configure", change, _succeeded)
