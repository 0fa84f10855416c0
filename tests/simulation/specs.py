"""What the resource's owner writes, at first and in each edit."""

from random import Random

from periodicjob.api.errors import SpecError
from periodicjob.api.parse import parse_spec
from periodicjob.api.times import MINUTE, SECOND, format_time
from periodicjob.manifests.plan import make_plan
from simulation.loop import BEGINNING
from simulation.programs import GRACE_SECONDS
from simulation.workloads import MISSING_IMAGE


def template(image="work", **job):
    container = {"name": "work", "image": image, "command": ["work"]}
    pod = {"restartPolicy": "Never", "terminationGracePeriodSeconds": GRACE_SECONDS}
    job = {"backoffLimit": 0, "template": {"spec": pod | {"containers": [container]}}} | job
    return {"spec": job}


def _windows(gap):
    def time(gaps):
        return format_time(BEGINNING + int(gaps * gap * SECOND))

    return [
        {"exclude": [{"from": time(2), "to": time(3.5)}]},
        {"exclude": [{"hours": "09:01-09:02"}]},
        {"only": [{"hours": "09:01-10:00"}]},
        {"only": [{"hours": "09:00-09:03"}]},
        {"startAt": time(2.5)},
        {"endAt": time(3)},
    ]


class Specs:
    def __init__(self, seed, gap, only):
        self._random = random = Random(f"{seed}/specs")
        self.identity = None
        self._gap, native = gap, gap * SECOND == MINUTE
        self.hurry = False
        self._long_runs = random.choice([0, 0.15, 0.4])
        engines = ["Operator", "InPod", *["CronJob"] * 3 * native]
        engines = random.choice([engines, engines, ["CronJob" if native else "Operator"]])
        if native and random.random() < 0.65:
            engines = [engine for engine in engines if engine != "InPod"]
        engines = [word for word in only if word in ("Operator", "InPod", "CronJob")] or engines
        scopes = [{}, {}, {"replicas": 1}, {"leaseDuration": "6s"}]
        scopes += [{"scope": "EveryReplica"}] * (random.random() < 0.2) * 3
        if only:
            scopes = [{"scope": "EveryReplica"} if "EveryReplica" in only else {}]
        rates = [{"every": f"{gap * factor:g}s"} for factor in (1, 1, 1, 1, 2, 1.5)]
        rates += [{"afterFinish": f"{gap // 2}s"}] * (random.random() < 0.15) * 3
        rates += [{"after": f"{3 * gap}s"}] * (random.random() < 0.1) * 3
        jitters = [{"jitter": f"{gap}s"}, {"jitter": f"{2 * gap}s"}]
        jitters.append({"jitter": f"{gap}s", "jitterPolicy": "PerRun"})
        templates = [
            template(),
            template("other"),
            template(MISSING_IMAGE),
            template(ttlSecondsAfterFinished=0),
            template(ttlSecondsAfterFinished=0),
            template(backoffLimit=1),
            template(activeDeadlineSeconds=gap),
        ]
        policies = ["Forbid", "Forbid", "Skip", "Queue", "Replace", "Allow"]
        self._choices = {
            "when": rates,
            "engine": [
                {"engine": engine} | ({"inPod": scope} if engine == "InPod" else {})
                for engine in engines
                for scope in scopes
            ],
            "policy": [{"concurrencyPolicy": policy} for policy in policies]
            + [{"concurrencyPolicy": "Allow", "maxActive": 2}],
            "window": [{}, *(_windows(gap) if not only and random.random() < 0.2 else ())],
            "jitter": [{}, {}, {}, *jitters],
            "deadline": [{}, {}, {}, {"startingDeadlineSeconds": gap // 2}],
            "prewarm": [{}, {"prewarm": f"{gap // 2}s"}],
            "template": [{"jobTemplate": each} for each in templates],
            "history": [{}, {"successfulJobsHistoryLimit": 0, "failedJobsHistoryLimit": 0}],
        }
        self._plain = {topic: choices[0] for topic, choices in self._choices.items()}
        for topic, choices in self._choices.items():
            named = [each for each in choices if any(word in repr(each) for word in only)]
            self._choices[topic] = named or choices
        self._fixed = {"pendingTimeout": f"{gap}s", "runOnStart": random.random() < 0.15}
        self._parts = {}
        self.suspended = False
        self._recovers, self._success_rate = False, 0.8

    def add_recovery(self, names, own_name, only):
        """Add choices for the fields that deal with failures and requests, among these names."""
        random, gap = self._random, self._gap
        self._recovers, self._success_rate = True, random.choice([0.8, 0.5, 0.25])
        others = [name for name in names if name != own_name]
        targets = [others[:1], others, others, [*others[-1:], own_name], [*others[:1], "nobody"]]
        retries = [
            {"limit": 1, "delay": "1s"},
            {"limit": 3, "delay": "2s", "maxDelay": "5s"},
            {"limit": 2, "delay": f"{gap * 0.7:g}s"},
        ]
        retries += [each | {"includeLost": True} for each in retries]
        more = {
            "retry": (0.65, retries),
            "pauseAfterFailures": (0.25, [1, 2, 3]),
            "expectSuccessWithin": (0.25, [f"{gap * factor:g}s" for factor in (1.5, 3)]),
            "onSuccess": (0.7 if others else 0.1, targets),
            "onFailure": (0.7 if others else 0.1, targets),
            "parameters": (0.5, [{"MODE": mode, "TEXT": "$$ $(MODE)"} for mode in ("a", "")]),
            "scheduledTimeEnv": (0.2, ["SLOT"]),
            "previousTimeEnv": (0.25, ["PREVIOUS"]),
            "lastSuccessEnv": (0.3, ["LAST_SUCCESS"]),
            "historyLimit": (0.3, [1, 3, 20]),
        }
        for field, (share, values) in more.items():
            if field in only if only else random.random() < share:
                choices = [{field: value} for value in values]
                self._choices[field] = choices if only else [*choices * 2, {}]
                self._plain[field] = {}
        if not only and random.random() < 0.2:
            self._choices["when"] = [*self._choices["when"], *[{"schedule": "@manual"}] * 6]

    def _plan(self, spec):
        return make_plan(parse_spec(spec), self.identity, self.identity.created)

    def current(self):
        spec = self._fixed | ({"suspend": True} if self.suspended else {})
        for part in self._parts.values():
            spec |= part
        return spec

    def first(self):
        return self._change({}, list(self._choices))

    def edit(self):
        topics = [*self._choices, "engine", "engine", "engine", "when"]
        return self._change(self._parts, self._random.sample(topics, self._random.randint(1, 2)))

    def _change(self, before, topics):
        """Choose anew in those topics, and then give up whatever the engine can't honour."""
        random = self._random
        self._parts = before | {topic: random.choice(self._choices[topic]) for topic in topics}
        while True:
            try:
                self._plan(self.current())
                return self.current()
            except SpecError as error:
                topics = [topic for topic in self._choices if topic != "engine"]
                # Giving up topics blindly would seldom leave any of so many.
                blamed = [it for it in topics if it in str(error) and self._parts[it]]
                topic = random.choice((self._recovers and blamed) or topics)
                self._parts[topic] = self._plain[topic]

    def invalid(self):
        mistakes = [{"timeZone": "Nowhere"}, {"jobTemplate": template(misspelt=1)}]
        return self.current() | self._random.choice(mistakes)

    def mended(self):
        for field in ("pauseAfterFailures", "expectSuccessWithin"):
            self._parts.pop(field, None)
        if self._parts["when"].keys() & {"after", "schedule"}:
            self._parts["when"] = self._plain["when"]
            self._parts["jitter"] = {}
        if any(word in repr(self._parts["window"]) for word in ("endAt", "09:03")):
            self._parts["window"] = {}
        if MISSING_IMAGE in repr(self._parts["template"]):
            self._parts["template"] = self._plain["template"]
        return self.current()

    def work(self, random):
        """How many seconds a run takes, and whether it succeeds."""
        long = random.random() < self._long_runs and not self.hurry
        seconds = random.uniform(0.8, 2.5) * self._gap if long else random.uniform(0.05, 2)
        return seconds, random.random() < (0.8 if self.hurry else self._success_rate)
