"""What the owner of one resource asks of it, and takes back."""

from itertools import count
from random import Random

from periodicjob.api import names
from periodicjob.api.times import DAY, SECOND, format_time
from simulation.loop import BEGINNING
from simulation.losses import SOMEBODY
from simulation.requests import PLURAL, is_final
from simulation.server import name_of, uid_of

_KINDS = ("single", "burst", "backfill", "quick_triggers", "cancel", "delete", "mistake")


class Asking:
    def __init__(self, sim, name, only):
        self._sim, self._server, self._name = sim, sim.server, name
        self._random = random = Random(f"{sim.seed}/{name}/asking")
        self._serial = count(1)
        kinds = [kind for kind in _KINDS if (kind in only if only else random.random() < 0.6)]
        self._withdrawals = [getattr(self, kind) for kind in ("cancel", "delete") if kind in kinds]
        self.deeds = [getattr(self, kind) for kind in kinds]

    def _unique_time(self):
        """Return a scheduled time that tells its run from all others."""
        return BEGINNING - DAY + next(self._serial) * SECOND

    def _create(self, spec, **metadata):
        random, target = self._random, self._server.find("periodicjobs", self._name)
        spec = {"periodicJob": self._name} | spec
        if target and random.random() < 0.5:
            spec["periodicJobUID"] = uid_of(target)
        if random.random() < 0.15:
            spec["ttlSecondsAfterFinished"] = random.choice([0, 5])
        metadata.setdefault("name", f"{self._name}-r{next(self._serial)}")
        if target and "parameters" in target["spec"] and random.random() < 0.7:
            spec.setdefault("parameters", {"MODE": f"$(TEXT) {metadata['name']}"})
        body = self._server.create(PLURAL, {"metadata": metadata, "spec": spec})
        self._sim.note(f"ASK {name_of(body)} {spec}")
        if self._withdrawals and random.random() < 0.4:
            seconds = random.choice([0.1, 3, 2 * self._sim.gap]) * random.random()
            self._later(seconds, random.choice(self._withdrawals), body)

    def _later(self, seconds, deed, *arguments):
        def act():
            if not self._sim.faults.healed_at:
                deed(*arguments)

        self._sim.loop.later(seconds, self._server.when_up, act)

    def single(self):
        self._create(self._random.choice([{}, {"for": format_time(self._unique_time())}]))

    def burst(self):
        for _ in range(3):
            self._later(self._random.choice([0, 0.05, 4]) * self._random.random(), self.single)

    def _range(self):
        random, gap = self._random, self._sim.gap * SECOND
        last = self._sim.loop.now() // gap * gap - random.choice([0, gap // 2, 7 * gap])
        first = last - random.randint(1, 5) * gap
        return {"from": format_time(first), "to": format_time(last)}

    def backfill(self):
        target = self._server.find("periodicjobs", self._name)
        allows = target and target["spec"].get("concurrencyPolicy") == "Allow"
        several = self._random.random() < (0.7 if allows else 0.05)
        self._create(
            self._range() | ({"maxActive": self._random.choice([2, 3])} if several else {})
        )

    def mistake(self):
        """Ask for something that must start nothing."""
        times = self._range()
        mistakes = [
            {"parameters": {"UNDECLARED": "1"}},
            {"from": times["to"], "to": times["from"]},
            times | {"to": format_time(BEGINNING + DAY)},
        ]
        if self._random.random() < 0.7:
            self._create(self._random.choice(mistakes))
        else:
            self._create({}, annotations={names.REQUESTED_BY: self._name})

    def quick_triggers(self):
        for _ in range(self._random.randint(2, 5)):
            seconds = self._random.choice([0, 0.02, 0.3]) * self._random.random()
            self._later(seconds, self._sim.owners[self._name].trigger, self._unique_time())

    def _victim(self, body):
        """Return that request if it still exists, or without one, any that has not ended."""
        if body:
            return self._server.current(PLURAL, body)
        mine = [it for it in self._server.all(PLURAL) if it["spec"]["periodicJob"] == self._name]
        return self._random.choice([each for each in mine if not is_final(each)] or [None])

    def cancel(self, body=None):
        if body := self._victim(body):
            self._sim.note(f"CANCEL {name_of(body)}")
            self._server.patch(PLURAL, name_of(body), {"spec": {"cancel": True}})

    def delete(self, body=None):
        """Delete a request, and sometimes make another of the same name."""
        if not (body := self._victim(body)):
            return
        self._sim.actor = SOMEBODY
        self._server.delete(PLURAL, name_of(body))
        self._sim.actor = None
        if "annotations" not in body["metadata"] and self._random.random() < 0.4:
            self._create({"for": format_time(self._unique_time())}, name=name_of(body))
