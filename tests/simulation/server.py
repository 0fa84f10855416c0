"""The API server, for one namespace. A stored object is never changed, only replaced."""

from collections import defaultdict

from pydantic_core import from_json

from periodicjob.api.times import SECOND, format_time
from periodicjob.kube.errors import ApiError

NAMESPACE = "default"
_WITH_GENERATION = ("periodicjobs", "periodicjobruns", "cronjobs", "deployments", "jobs")


def merged(old, patch):
    if not isinstance(patch, dict):
        return patch
    new = dict(old) if isinstance(old, dict) else {}
    for key, value in patch.items():
        if value is None:
            new.pop(key, None)
        else:
            new[key] = merged(new.get(key), value)
    return new


def name_of(body):
    return body["metadata"]["name"]


def uid_of(body):
    return body["metadata"]["uid"]


def owner_of(body):
    return next((each["uid"] for each in body["metadata"].get("ownerReferences", ())), None)


def route(request):
    """The plural, name and subresource."""
    parts = request.path.split("/")
    parts = parts[{"version": 1, "api": 3, "apis": 4}[parts[1]] :]
    return (*parts[2 if parts[0] == "namespaces" else 0 :], "", "")[:3]


def selects(params, body):
    labels = body["metadata"].get("labels", {})
    for term in filter(None, params.get("labelSelector", "").split(",")):
        key, _, value = term.partition("=")
        if key not in labels or (value and labels[key] != value):
            return False
    for term in filter(None, params.get("fieldSelector", "").split(",")):
        path, _, value = term.partition("=")
        found = body
        for key in path.rstrip("!").split("."):
            found = (found or {}).get(key)
        if (found == value) == path.endswith("!"):
            return False
    return True


class Server:
    def __init__(self, loop, old):
        self.loop = loop
        self.old = old
        """Whether it behaves as Kubernetes 1.29 does, and not as 1.31 and later."""
        self.objects = defaultdict(dict)
        self.history = defaultdict(list)
        """For each plural: (resourceVersion, time, event type, object)."""
        self.listeners = defaultdict(list)
        self.revision = 100
        self.compacted = 0
        """A watch can't begin before this."""
        self.restarts, self.down_until = 0, 0.0
        self._stalled_caches = {}

    def restart(self, seconds):
        """Drop every request and watch, refuse connections for so long, and forget history."""
        self.restarts, self.revision = self.restarts + 1, self.revision + 1
        self.down_until = max(self.down_until, self.loop.seconds + seconds)
        self.compacted = self.revision
        self._stalled_caches.clear()

    def is_down(self):
        return self.loop.seconds < self.down_until

    def when_up(self, action, *arguments):
        if self.is_down():
            self.loop.at(self.down_until, self.when_up, action, *arguments)
        else:
            action(*arguments)

    def stall_cache(self, plural, seconds):
        """Keep new changes from every watch of that plural for so long. Reads stay consistent."""
        self._stalled_caches[plural] = self.cache_version(plural), self.loop.seconds + seconds

    def cache_stalled_until(self, plural, version):
        """Return the time before which that change is not in the watch cache."""
        last_version, until = self._stalled_caches.get(plural, (0, 0))
        return until if version > last_version else 0

    def cache_version(self, plural):
        """Return what a bookmark would say. An old server's moves only with its own objects."""
        version, until = self._stalled_caches.get(plural, (0, 0))
        if self.loop.seconds < until:
            return version
        if not self.old:
            return self.revision
        return max([self.compacted, *(event[0] for event in self.history[plural][-1:])])

    def next_uid(self):
        return f"u{self.revision}"

    def timestamp(self, ahead=0):
        return format_time((self.loop.now() // SECOND + ahead) * SECOND)

    def all(self, plural):
        return list(self.objects[plural].values())

    def owned(self, plural, owner):
        return [body for body in self.all(plural) if owner_of(body) == uid_of(owner)]

    def find(self, plural, name):
        return self.objects[plural].get(name)

    def current(self, plural, body):
        """That very object as it is now, or None."""
        found = self.find(plural, name_of(body))
        return found if found and uid_of(found) == uid_of(body) else None

    def create(self, plural, body):
        if prefix := body["metadata"].get("generateName"):
            body = merged(body, {"metadata": {"name": f"{prefix}{self.revision}"}})
        if name_of(body) in self.objects[plural]:
            raise ApiError(409, f'{plural} "{name_of(body)}" already exists', "AlreadyExists")
        own = {"uid": self.next_uid(), "creationTimestamp": self.timestamp()}
        own |= {"namespace": NAMESPACE} | ({"generation": 1} if plural in _WITH_GENERATION else {})
        if plural == "periodicjobruns":  # Whatever status it came with gives way to the default.
            body = body | {"status": {"phase": "Pending"}}
        return self._store(plural, "ADDED", body | {"metadata": body["metadata"] | own})

    def patch(self, plural, name, patch):
        old = self._get(plural, name)
        return self.replace(plural, old, merged(old, patch))

    def delete(self, plural, name):
        return self._store(plural, "DELETED", self._get(plural, name))

    def _get(self, plural, name):
        if found := self.find(plural, name):
            return found
        raise ApiError(404, f'{plural} "{name}" not found', "NotFound")

    def replace(self, plural, old, new):
        if new["metadata"]["resourceVersion"] != old["metadata"]["resourceVersion"]:
            raise ApiError(409, "the object has been modified", "Conflict")
        if uid_of(new) != uid_of(old):
            raise ApiError(422, "metadata.uid: field is immutable", "Invalid")
        if new == old:
            return old
        if plural in _WITH_GENERATION and new["spec"] != old["spec"]:
            new = merged(new, {"metadata": {"generation": old["metadata"]["generation"] + 1}})
        return self._store(plural, "MODIFIED", new)

    def _store(self, plural, event, body):
        self.revision += 1
        body = body | {"metadata": body["metadata"] | {"resourceVersion": str(self.revision)}}
        if event == "DELETED":
            del self.objects[plural][name_of(body)]
        else:
            self.objects[plural][name_of(body)] = body
        self.history[plural].append((self.revision, self.loop.seconds, event, body))
        for listener in (*self.listeners[plural], *self.listeners[None]):
            listener(plural, event, body)
        return body

    def handle(self, request):
        plural, name, subresource = route(request)
        body = request.body and from_json(request.body)
        if plural == "version":
            return {"major": "1", "minor": "29" if self.old else "31"}
        if request.method == "GET":
            if name:
                return self._get(plural, name)
            items = [each for each in self.all(plural) if selects(request.params, each)]
            return {"metadata": {"resourceVersion": str(self.revision)}, "items": items}
        if request.method == "POST":
            if plural == "events" or "dryRun" in request.params:
                if b"misspelt" in request.body:
                    raise ApiError(400, 'unknown field "spec.misspelt"', "BadRequest")
                return body
            return self.create(plural, body)
        if request.method == "DELETE":
            meta = self._get(plural, name)["metadata"]
            if any(meta[key] != value for key, value in body.get("preconditions", {}).items()):
                raise ApiError(409, "the precondition failed", "Conflict")
            return self.delete(plural, name)
        if "apply-patch" in request.content_type:
            return self._apply(plural, body)
        old = self._get(plural, name)
        new = _patched(old, body, request.content_type)
        if subresource:
            # A custom resource gets its old metadata back before the uid is validated.
            keys = ("resourceVersion", *["uid"] * (not plural.startswith("periodicjob")))
            preconditions = {key: new["metadata"][key] for key in keys}
            new = old | {"metadata": old["metadata"] | preconditions, "status": new["status"]}
        elif new.get("status") != old.get("status"):
            new = new | {"status": old.get("status", {})}
        return self.replace(plural, old, new)

    def _apply(self, plural, body):
        if old := self.find(plural, name_of(body)):
            new = old | body | {"metadata": old["metadata"] | body["metadata"]}
            return self.replace(plural, old, new)
        return self.create(plural, body)


def _patched(old, patch, content_type):
    if "json-patch" in content_type:
        for step in patch:
            keys = [key.replace("~1", "/").replace("~0", "~") for key in step["path"].split("/")]
            old = _stepped(old, keys[1:], step)
        return old
    if "strategic" in content_type and "schedulingGates" in patch.get("spec", {}):
        lifted = [gate["name"] for gate in patch["spec"]["schedulingGates"]]
        gates = [g for g in old["spec"].get("schedulingGates", ()) if g["name"] not in lifted]
        patch = patch | {"spec": {"schedulingGates": gates or None}}
    return merged(old, patch)


def _stepped(body, keys, step):
    """Return a copy of `body` after one step of a JSON patch. Lists can only be replaced whole."""
    (key, *deeper), operation = keys, step["op"]
    if deeper:
        if key in body:
            return body | {key: _stepped(body[key], deeper, step)}
    elif operation == "test":
        if body.get(key) == step["value"]:
            return body
    elif operation == "add" or (operation == "replace" and key in body):
        return body | {key: step["value"]}
    elif operation == "remove" and key in body:
        return {other: value for other, value in body.items() if other != key}
    raise ApiError(422, "the server rejected our request due to an error in our request", "Invalid")
