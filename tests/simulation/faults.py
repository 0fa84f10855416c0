"""What goes wrong. Each seed has a few kinds, since all at once would hide each other."""

from random import Random

from periodicjob.api.times import SECOND
from periodicjob.kube.cache import WATCH_SECONDS
from simulation.disturbances import RECONNECT, RELIST, RETRY, TAKE_OVER
from simulation.losses import SOMEBODY
from simulation.programs import Container, Operator
from simulation.server import name_of, owner_of, route

_OF_REQUESTS = (
    "lost",
    "unanswered",
    "reset",
    "slow",
    "late",
    "throttled",
    "conflict",
    "error",
    "refused",
    "not_sent",
)
_EVENTS = (
    "crash",
    "crash_at_write",
    "freeze",
    "freeze_at_write",
    "partition",
    "outage",
    "stale_watch",
    "silent_watch",
    "step_clock",
    "delete_job",
    "lose_node",
    "stall_cron",
    "meddle",
    "refuse_connections",
    "restart_api",
    "restart_api_and_crash",
    "stall_cache",
    "dead_node",
    "hang",
)
_OF_RECOVERY = ("crash_often", "forbid_requests")
_CHILDREN = ("cronjobs", "cronjobs", "configmaps", "leases", "deployments")
_WATCHED = ("jobs", "jobs", "pods", "periodicjobs", "cronjobs", "leases", "configmaps")
_CRUCIAL = ("jobs", "pods", "cronjobs", "periodicjobruns")


def _is_crucial(request):
    return request.method != "GET" and route(request)[0] in _CRUCIAL


class Faults:
    def __init__(self, sim, kinds):
        self._sim, self._loop = sim, sim.loop
        self._random = random = Random(f"{sim.seed}/faults")
        self.kinds = set(kinds)
        if sim.seed % 4 and not kinds:
            self.kinds = {*random.sample(_OF_REQUESTS, random.choice([0, 1, 2, 3]))}
            self.kinds |= {*random.sample(_EVENTS, random.randint(1, 3))}
            self.kinds |= {kind for kind in ("skew", "expiry") if random.random() < 0.3}
            if sim.recovers:
                self.kinds |= {kind for kind in _OF_RECOVERY if random.random() < 0.15}
        self._fates = [kind for kind in _OF_REQUESTS if kind in self.kinds]
        self._events = [kind for kind in (*_EVENTS, *_OF_RECOVERY) if kind in self.kinds]
        self._rate = random.choice([0.01, 0.03, 0.1])
        self.healed_at = None
        self.last_arrival = 0.0
        """When the last request or watch event that is late arrives."""
        self.forbidden_times = []
        """From when to when the operator has no right to PeriodicJobRuns, unless healed first."""

    def fate(self, random, request):
        if self.healed_at or not self._fates:
            return None
        if random.random() > (0.3 if _is_crucial(request) else self._rate):
            return None
        fate = random.choice(self._fates)
        method = {"conflict": "PATCH", "refused": "POST"}.get(fate, request.method)
        return fate if method == request.method else None

    def skew(self):
        return self._random.uniform(-2, 2) if "skew" in self.kinds else 0

    def downtime(self, program):
        """Return the seconds until a process that has ended is started again."""
        if self.healed_at or not self.kinds:
            return 1
        self._disturb((seconds := self._seconds()) + TAKE_OVER, program)
        return seconds

    def _disturb(self, seconds, program=None, name=None):
        self._sim.disturbances.add(seconds, program, name)

    def _seconds(self):
        return self._random.uniform(0.5, self._random.choice([3, 20, 20 + 2.5 * self._sim.gap]))

    def strike(self):
        alive = [each for each in self._sim.programs if not each.dead]
        leaders = [each for each in alive if each.leads()]
        if alive and self._events and not self.healed_at:
            victim = self._random.choice(leaders * 4 + alive)
            kind, seconds = self._random.choice(self._events), self._seconds()
            self._sim.note(f"FAULT {kind}: {victim.name}, {seconds:.1f} s")
            getattr(self, kind)(victim, seconds)
        if "expiry" in self.kinds:
            self._loop.later(self._seconds(), self._expire)

    def heal(self):
        self.healed_at, self._sim.cron.stalled_until = self._loop.now(), 0
        for program in self._sim.programs:
            program.thaw()
            program.link.cut_until, program.link.refused_until, program.link.trap = 0, 0, None
            program.link.lag.clear()
            if max(program.link.silent_until.values(), default=0) > self._loop.seconds - RECONNECT:
                # A watch that has gone silent stays so until its end is overdue.
                self.last_arrival = max(self.last_arrival, self._loop.seconds + WATCH_SECONDS + 3)
            program.link.silent_until.clear()

    def _expire(self):
        if not self.healed_at:
            self._sim.note("FAULT history expires")
            self._sim.server.compacted = self._sim.server.revision

    def crash(self, victim, _):
        victim.kill()

    def freeze(self, victim, seconds):
        victim.frozen = True
        self._disturb(seconds + RECONNECT, victim)
        self._loop.later(seconds, victim.thaw)

    def crash_at_write(self, victim, seconds):
        self._at_write(victim, self.crash, seconds)

    def freeze_at_write(self, victim, seconds):
        self._at_write(victim, self.freeze, seconds)

    def crash_often(self, *_):
        """Crash the operator within a few writes, and then its successors too."""
        if self.healed_at:
            return
        for program in self._sim.programs:
            if isinstance(program, Operator) and not (program.dead or program.link.trap):
                self._at_write(program, self.crash, 0, most=12)
        if self._random.random() < 0.9:
            self._loop.later(self._sim.gap / 2, self.crash_often)

    def forbid_requests(self, _, seconds):
        self.forbidden_times.append((self._loop.now(), self._loop.now() + seconds * SECOND))
        self._disturb(seconds + RELIST)

    def forbids(self, request):
        is_withheld = any(self._loop.now() < last for _, last in self.forbidden_times)
        return is_withheld and not self.healed_at and route(request)[0] == "periodicjobruns"

    def _at_write(self, victim, fault, seconds, most=6):
        left, any_write = self._random.randint(1, most), self._random.random() < 0.5

        def trap(request):
            nonlocal left
            left -= route(request)[1] != "operator"
            if not left if any_write or isinstance(victim, Container) else _is_crucial(request):
                victim.link.trap = None
                self._sim.note(f"FAULT {fault.__name__} now")
                fault(victim, seconds)

        victim.link.trap = trap

    def partition(self, victim, seconds):
        victim.link.cut_until = self._loop.seconds + seconds
        self._disturb(seconds + RECONNECT, victim)

    def refuse_connections(self, victim, seconds):
        victim.link.refused_until = self._loop.seconds + seconds
        victim.link.reset_watches()
        self._disturb(seconds + TAKE_OVER, victim)

    def restart_api(self, _, seconds):
        sim, more = self._sim, self._random.choice([0, 2, 15]) * self._random.random()
        sim.server.restart(seconds)
        sim.workloads.down_until = max(sim.workloads.down_until, sim.server.down_until + more)
        for program in sim.programs:
            program.link.reset_watches()
        self._disturb(seconds + more + TAKE_OVER)

    def restart_api_and_crash(self, victim, seconds):
        self.restart_api(victim, seconds)
        self.crash(victim, seconds)

    def outage(self, _, seconds):
        """Of the way to the API server, for all of ours."""
        for program in self._sim.programs:
            self.partition(program, seconds)

    def stale_watch(self, victim, seconds):
        for plural in self._some_watches():
            victim.link.lag[plural] = min(seconds, 15)
            self._loop.later(10 * seconds, victim.link.lag.pop, plural, None)
        self._disturb(10 * seconds + 15 + RETRY, victim)

    def stall_cache(self, _, seconds):
        for plural in self._some_watches():
            self._sim.server.stall_cache(plural, seconds)
        self._disturb(seconds + TAKE_OVER)

    def silent_watch(self, victim, seconds):
        for plural in self._some_watches():
            victim.link.silent_until[plural] = self._loop.seconds + seconds
        self._disturb(seconds + RECONNECT, victim)

    def _some_watches(self):
        watched = (*_WATCHED, *["periodicjobruns"] * 3 * self._sim.recovers)
        plurals = self._random.sample(watched, self._random.randint(1, 4))
        self._sim.note(f"  of {', '.join(plurals)}")
        return plurals

    def step_clock(self, victim, seconds):
        step = self._random.choice([-1, 1]) * min(seconds, max(20, 0.75 * self._sim.gap))
        self._sim.note(f"  by {step:.1f} s")
        victim.step_clock(step)
        self._loop.later(duration := self._seconds(), victim.step_clock, -step)
        self._disturb(duration + abs(step) + 1, victim)

    def _by_hand(self, action, *arguments):
        self._sim.actor = SOMEBODY
        action(*arguments)
        self._sim.actor = None

    def delete_job(self, *_):
        server = self._sim.server
        if (jobs := server.all("jobs")) and not server.is_down():
            job = self._random.choice([*jobs, jobs[-1], jobs[-1]])
            self._by_hand(server.delete, "jobs", name_of(job))

    def meddle(self, *_):
        """Somebody deletes a child, or suspends a CronJob."""
        server = self._sim.server
        found = [(plural, body) for plural in _CHILDREN for body in server.all(plural)]
        if (children := [child for child in found if owner_of(child[1])]) and not server.is_down():
            plural, body = self._random.choice(children)
            self._disturb(TAKE_OVER, name=self._sim.resource_of(body).name)
            if plural == "cronjobs" and self._random.random() < 0.5:
                self._by_hand(server.patch, plural, name_of(body), {"spec": {"suspend": True}})
            else:
                self._by_hand(server.delete, plural, name_of(body))

    def stall_cron(self, _, seconds):
        self._sim.cron.stalled_until = self._loop.seconds + seconds
        self._disturb(seconds + 2)

    def hang(self, *_):
        self._random.choice(list(self._sim.owners.values())).hangs_next = True

    def dead_node(self, victim, seconds):
        """Strike a pod that is running, or else the next one."""
        if pods := self._sim.workloads.running_pods():
            pod = self._random.choice(pods)
            self._sim.note(f"FAULT the node of {name_of(pod)} dies")
            self._sim.workloads.lose_node_of(pod, seconds)
        elif not self.healed_at:
            self._loop.later(1, self.dead_node, victim, seconds)

    def lose_node(self, victim, _):
        if isinstance(victim, Container):
            victim.pod.vanish()
        else:
            for program in self._sim.programs:
                if isinstance(program, Operator):
                    program.kill()
