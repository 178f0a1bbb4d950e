"""The images' lock files, and the Kubernetes manifest."""

import tomllib

import kubernetes_validate
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import MIXERGAN, ROOT, free_port, running, status_of, wait_until

RESOURCES = list(yaml.safe_load_all((ROOT / "docker" / "kubernetes.yaml").read_text()))
PODS = [resource["spec"]["template"] for resource in RESOURCES if "template" in resource["spec"]]


@pytest.mark.parametrize(("image", "extra"), [("cpu", None), ("cuda", "gpu"), ("train", "train")])
def test_each_lock_file_meets_the_projects_requirements(image, extra):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = (ROOT / "docker" / "lock" / f"{image}.txt").read_text().splitlines()
    pins = [line.split()[0].split("==") for line in lines]
    for text in project["dependencies"] + project["optional-dependencies"].get(extra, []):
        wanted = Requirement(text)
        versions = [version for name, version in pins if name == canonicalize_name(wanted.name)]
        assert any(map(wanted.specifier.contains, versions)), f"Run scripts/lock, for {text}"


def test_the_manifest_meets_the_kubernetes_schema():
    version = kubernetes_validate.latest_version()
    for resource in RESOURCES:
        assert version.startswith(kubernetes_validate.validate(resource, version, strict=True))


@pytest.mark.parametrize("pod", PODS, ids=lambda pod: pod["metadata"]["labels"]["role"])
def test_each_container_passes_its_probes_beside_a_service_named_mixergan(pod, home):
    (container,), port = pod["spec"]["containers"], str(free_port())
    environment = {variable["name"]: variable["value"] for variable in container.get("env", [])}
    environment |= {"MIXERGAN_PORT": "tcp://127.0.0.1:1", "MIXERGAN_SERVICE_PORT": "1"}
    arguments = [port if word == "8000" else word for word in container["args"]]
    with running(
        [*MIXERGAN, *arguments, *([] if port in arguments else ["--port", port])], environment
    ):
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            url = f"http://127.0.0.1:{port}{container[probe]['httpGet']['path']}"
            wait_until(lambda url=url: status_of(url) == 200)
