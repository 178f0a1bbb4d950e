import subprocess
import sys

import pytest

from mixergan.errors import OptionError
from mixergan.settings import check_spelling, load_settings


def test_settings_import_no_imaging_library():
    code = "import sys, mixergan.settings as s; s.Settings().cores; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "mixergan.settings" in modules and not {"cv2", "numpy", "PIL"} & set(modules)


@pytest.mark.parametrize(
    "text",
    ["a1,b2", " a1 , b2, ", '"a1,b2"', "'a1', 'b2'", '["a1", "b2"]', "[a1, b2]", "a1\r\nb2\r\n"],
)
def test_a_list_is_read_as_it_was_meant(text, monkeypatch):
    monkeypatch.setenv("MIXERGAN_API_KEYS", text)
    assert load_settings().api_keys == ["a1", "b2"]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("cors_origins", "https://App.example/,*", ["https://app.example", "*"]),
        ("cors_origins", "https://a.example:443", ["https://a.example"]),
        ("cors_origins", "http://[::1]:5173/", ["http://[::1]:5173"]),
        ("cors_origins", "https://bücher.example", ["https://xn--bcher-kva.example"]),
        ("cors_origins", "capacitor://localhost", ["capacitor://localhost"]),
        ("allowed_hosts", "Zoo.example:8443,https://b.example/", ["zoo.example", "b.example"]),
        ("allowed_hosts", "[::1],::1,*", ["[::1]", "::1", "*"]),
        ("preload", " ", []),
    ],
)
def test_addresses_take_the_form_that_requests_have(name, text, expected, monkeypatch):
    monkeypatch.setenv(f"MIXERGAN_{name.upper()}", text)
    assert getattr(load_settings(), name) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("API_KEYS", " , "),
        ("API_KEYS", '""'),
        ("API_KEYS", '"hush,b2'),
        ("NAMED_KEYS", " , "),
        ("NAMED_KEYS", "hush=="),
        ("NAMED_KEYS", "ann=hush,bob=hush"),
        ("WEBHOOK_HOSTS", "*"),
        ("WEBHOOK_SECRET", "hush, hush"),
        ("CORS_ORIGINS", "app.example"),
        ("CORS_ORIGINS", "https://app.example/page"),
        ("CORS_ORIGINS", "https://*.example"),
        ("ALLOWED_HOSTS", "*.example"),
        ("ALLOWED_HOSTS", "a.example b.example"),
        ("HOST", "127.0.0.1:8000"),
        ("PORT", "eighty"),
    ],
)
def test_what_could_never_work_is_refused_by_the_name_of_its_variable(name, text, monkeypatch):
    monkeypatch.setenv(f"MIXERGAN_{name}", text)
    with pytest.raises(OptionError, match=f"^MIXERGAN_{name}: ") as refusal:
        load_settings()
    assert "hush" not in str(refusal.value)


@pytest.mark.parametrize("service", ["MIXERGAN", "MIXERGAN_API", "MIXERGAN_2"])
def test_the_variables_of_a_kubernetes_service_are_ignored(service, monkeypatch):
    before, link = load_settings(), "tcp://10.96.0.7:80"
    injected = {"SERVICE_HOST": "10.96.0.7", "SERVICE_PORT": "80", "SERVICE_PORT_HTTP": "80"}
    injected |= {"PORT": link, "PORT_80_TCP": link, "PORT_80_TCP_PROTO": "tcp"}
    injected |= {"PORT_80_TCP_PORT": "80", "PORT_80_TCP_ADDR": "10.96.0.7"}
    for name, value in injected.items():
        monkeypatch.setenv(f"{service}_{name}", value)
    check_spelling()
    assert load_settings() == before and load_settings(port=9000).port == 9000
