"""The manifests and the Dockerfile agree with each other and with the daemon."""

import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml

import gpulane
from tests.fleet.hosts import Guard
from tests.harness.callers import token_of
from tests.harness.calls import eventually
from tests.harness.daemon import CPU, Daemon


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    # Kustomize refuses the links that Bazel makes of the files.
    base = shutil.copytree("deploy/kubernetes", tmp_path_factory.mktemp("copy") / "base")
    built = subprocess.check_output(["kustomize", "build", base])
    return {each["kind"]: each for each in yaml.safe_load_all(built)}


@pytest.fixture
def pod(objects):
    return objects["Deployment"]["spec"]["template"]


@pytest.fixture
def container(pod):
    (only,) = pod["spec"]["containers"]
    return only


def flags_of(container):
    return dict(each.partition("=")[::2] for each in container["args"])


def mount(folder, files):
    """As the kubelet does: links into a folder of data, which it swaps for another."""
    data = Path(tempfile.mkdtemp(dir=folder))
    (folder / "..next").symlink_to(data)
    for name, content in files.items():
        (data / name).write_text(content)
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")
    (folder / "..next").rename(folder / "..data")


def test_the_arguments_start_a_daemon_that_follows_its_secrets(objects, container, tmp_path):
    guard = Guard(tmp_path)
    tls, tokens = (tmp_path / each["mountPath"][1:] for each in container["volumeMounts"][:2])
    for folder in tls, tokens:
        folder.mkdir(parents=True)
    pair = [(tmp_path / name).read_text() for name in ["server.pem", "server.key"]]
    mount(tls, dict(zip(["tls.crt", "tls.key"], pair, strict=True)))
    mount(tokens, {"tokens": f"ada {token_of('ada')}\n"})
    arguments = [
        re.sub(r"0\.0\.0\.0:\d+", "127.0.0.1:0", each.replace("=/etc", f"={tmp_path}/etc"))
        for each in container["args"]
    ]
    (metric,) = objects["HorizontalPodAutoscaler"]["spec"]["metrics"]
    with Daemon(*arguments, *CPU) as daemon, gpulane.connect(daemon.health_address) as probe:
        assert probe.healthy()
        assert daemon.metric(metric["pods"]["metric"]["name"].removeprefix("gpulane_")) == 0
        with gpulane.connect(daemon.address, **guard.settings) as gpu:
            assert gpu.sort([2, 1]).tolist() == [1, 2]
        mount(tokens, {"tokens": f"bo {token_of('bo')}\n"})

        def reloaded():
            assert daemon.events(event="tokens_reloaded")

        eventually(reloaded)
        with gpulane.connect(daemon.address, **guard.settings | {"token": token_of("bo")}) as gpu:
            assert gpu.sort([2, 1]).tolist() == [1, 2]


def test_ports_and_selectors_match(objects, pod, container):
    flags = flags_of(container)
    ports = {each["name"]: each["containerPort"] for each in container["ports"]}
    listening = {"grpc": "--listen", "metrics": "--metrics-listen", "health": "--health-listen"}
    assert ports == {name: int(flags[flag].split(":")[-1]) for name, flag in listening.items()}
    for probe in ["startupProbe", "readinessProbe", "livenessProbe"]:
        assert container[probe]["grpc"]["port"] == ports["health"]
    assert pod["metadata"]["annotations"]["prometheus.io/port"] == str(ports["metrics"])

    service, labels = objects["Service"]["spec"], pod["metadata"]["labels"]
    assert (service["clusterIP"], service["selector"]) == ("None", labels)
    # A headless Service maps no ports.
    assert [(each["port"], each["targetPort"]) for each in service["ports"]] == [
        (ports["grpc"], "grpc")
    ]
    assert objects["PodDisruptionBudget"]["spec"]["selector"] == {"matchLabels": labels}


def test_the_grace_period_and_the_memory_limit_fit_the_flags(pod, container):
    flags = flags_of(container)
    drain = int(flags["--drain-timeout"].removesuffix("s"))
    assert pod["spec"]["terminationGracePeriodSeconds"] >= drain + 5
    pools = ["--network-memory", "--reply-memory"]
    gib = sum(int(flags[each].removesuffix("GiB")) for each in pools)
    gib += int(flags["--max-streams"]) * 16 / 1024 + int(flags["--region-memory"]) + 0.5
    assert int(container["resources"]["limits"]["memory"].removesuffix("Gi")) >= gib + 2


def test_the_image_suits_the_pod(pod, container):
    text = Path("deploy/Dockerfile").read_text()
    context = pod["spec"]["securityContext"]
    assert f"\nUSER {context['runAsUser']}:{context['runAsGroup']}\n" in text
    assert json.loads(text.split("ENTRYPOINT")[1])[1:] == ["--backend=cuda"]
    assert f"CUDA_CACHE_PATH={container['volumeMounts'][2]['mountPath']}\n" in text
    assert "-t gpulane:VERSION " in text
    assert container["image"] == f"gpulane:{gpulane.__version__}"
