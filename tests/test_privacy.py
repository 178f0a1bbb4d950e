from mixergan import Client
from tests.support import HORSE, needs, patched, serving


@needs("strace")
def test_serving_opens_no_outbound_connection(tmp_path, monkeypatch):
    for name in ("CI", "ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"):
        monkeypatch.delenv(name, raising=False)  # each would silence the reports that we look for
    trace, house = tmp_path / "trace", tmp_path / "house"
    house.mkdir()
    strace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=bind,connect,sendto,sendmsg,sendmmsg"]
    command = patched("import mixergan, onnxruntime")  # as a machine with a GPU would
    with serving(
        [*strace, "-o", trace, *command], MIXERGAN_HOME=house / "state", HOME=house
    ) as client:
        assert client.post("/translate/horse2zebra", content=HORSE.read_bytes()).is_success
        assert client.get("/models").is_success
        assert Client(client.url).submit("horse2zebra", HORSE).wait().succeeded == 1
    addressed = [line for line in trace.read_text().splitlines() if "AF_INET" in line]
    assert addressed and all("bind(" in line for line in addressed)
    assert not (house / "intel").exists()
