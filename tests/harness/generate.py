"""The files that are made from the models and the chart."""

import json

import yaml

from harness.programs import KUBERNETES, program
from harness.references import name_references
from harness.release import CHART
from harness.shell import ROOT, run
from periodicjob.api import crd

_HEADER = "# Written by `make generate`. Do not edit.\n"
_OLDEST_KUBERNETES = "1.29"


def generated_files():
    """Paths with their text. The chart's CRDs have to be written before the chart is rendered."""
    for resource in crd.RESOURCES:
        definition = _HEADER + _dump([crd.custom_resource_definition(resource)])
        for folder in ROOT, CHART / "files":
            yield folder / f"crds/{resource.plural}.yaml", definition
        schema = json.dumps(crd.json_schema(resource), indent=2) + "\n"
        yield ROOT / f"deploy/schemas/periodicjob.io/{resource.kind.lower()}_v1.json", schema
    yield ROOT / "deploy/kustomize/references.yaml", _HEADER + _dump([name_references()])
    objects = [_without_helm_labels(each) for each in render_chart(version=_OLDEST_KUBERNETES)]
    yield ROOT / "deploy/operator/operator.yaml", _HEADER + _dump(objects)


def render_chart(values=None, name="periodicjob", namespace="periodicjob", version=KUBERNETES):
    values = {"image": {"repository": "localhost/periodicjob"}, **(values or {})}
    rendered = run(
        *(program("helm", "kubernetes-helm"), "template", name, CHART, "--skip-tests"),
        *("--namespace", namespace, "--kube-version", version, "--values=-"),
        input=json.dumps(values),
    )
    objects = filter(None, yaml.safe_load_all(rendered.stdout))
    # Versions of Helm differ in their order.
    return sorted(objects, key=lambda each: (each["kind"], each["metadata"]["name"]))


def _without_helm_labels(manifest):
    for holder in manifest, manifest.get("spec", {}).get("template", {}):
        for label in "helm.sh/chart", "app.kubernetes.io/managed-by":
            holder.get("metadata", {}).get("labels", {}).pop(label, None)
    return manifest


def _dump(documents):
    # By way of JSON, or shared values would become YAML aliases.
    return yaml.safe_dump_all(json.loads(json.dumps(documents)), sort_keys=False, width=100)
