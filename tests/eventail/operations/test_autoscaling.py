"""The manual's examples of autoscalers fit the Helm chart."""

import re

import kubernetes_validate
import yaml

from tests.eventail.operations.test_helm import S3, render, variables
from tests.support.site import ROOT


def test_the_autoscalers_own_the_number_of_the_charts_workers():
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/metrics.md").read_text(), re.DOTALL)
    _, values, keda, autoscaler = map(yaml.safe_load, examples)
    kubernetes_validate.validate(autoscaler, "1.32", strict=True)
    manifests = render(**S3, **values)
    for each in (keda, autoscaler):
        deployment = manifests[f"Deployment/{each['spec']['scaleTargetRef']['name']}"]
        assert "replicas" not in deployment["spec"]
    slots = variables(manifests, "worker")["WORKER_RUNTIME_CONCURRENCY"]
    assert keda["spec"]["triggers"][0]["metadata"]["threshold"] == slots
    assert autoscaler["spec"]["metrics"][0]["external"]["target"]["averageValue"] == slots


def test_zero_workers_is_still_a_number():
    manifests = render(**S3, worker={"replicaCount": 0})
    assert manifests["Deployment/eventail-worker"]["spec"]["replicas"] == 0
