"""Parsers for the settings that people write in several ways: lists, keys, hosts and origins."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic_core import PydanticUseDefault
from pydantic_settings import NoDecode

ADDRESS = re.compile(
    r"((?P<scheme>[a-z][\w+.-]*)://)?(?P<host>[\w.-]+|\[[0-9a-f:.]+\])(?P<port>:\d+)?/*"
)
DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def unquote(text: str) -> str:
    """Docker's `--env-file` and Compose's lists pass quotes on, where a shell would remove them."""
    quoted = re.fullmatch(r""""([^"]*)"|'([^']*)'""", text := text.strip())
    return quoted[0][1:-1].strip() if quoted else text


def split_commas(value: Any) -> Any:
    """Also takes a list as JSON or YAML writes it, and one item a line."""
    if not isinstance(value, str):
        return value
    text = unquote(value)
    if text.startswith("[") and text.endswith("]") and not re.match(r"\[[0-9a-f]*:", text):
        text = text[1:-1]  # the brackets of a list, and not those of an IPv6 address
    items = list(filter(None, map(unquote, re.split(r"[,\n]", text))))
    if any(item.startswith(('"', "'")) for item in items):
        raise ValueError("a quote is not closed. Write the list as first,second")
    return items


def split_keys(value: Any) -> Any:
    if not (keys := split_commas(value)) and isinstance(value, str):
        raise ValueError("it holds no key. Give one, or unset it")
    return keys


def parse_named_keys(value: Any) -> Any:
    """Parses NAME=KEY,... into a dict from each key to its name."""
    if not isinstance(value, str):
        return value
    names: dict[str, str] = {}
    for entry in split_keys(value):
        name, _, key = map(unquote, entry.partition("="))
        if not (re.fullmatch(r"[\w.@+-]{1,64}", name) and key.strip("=")):
            raise ValueError(
                "write each as NAME=KEY, with up to 64 letters, digits and ._@+- as NAME"
            )
        if names.setdefault(key, name) != name:
            raise ValueError(f"{names[key]} and {name} have the same key. Give each their own")
    return names


def check_webhook_secret(text: str) -> str:
    encoded = (secret := unquote(text)).removeprefix("whsec_").rstrip("=")
    if secret and not (re.fullmatch(r"[A-Za-z0-9+/]+", encoded) and len(encoded) % 4 != 1):
        raise ValueError(
            "it has to be base64. Make one with: echo whsec_$(openssl rand -base64 32)"
        )
    return secret


def parse_address(text: str) -> re.Match[str] | None:
    """Matches the address as browsers send it: in lower case, and with IDNA host names."""
    return ADDRESS.fullmatch(
        re.sub(r"[\w-]+", lambda x: x[0].encode("idna").decode(), text.lower())
    )


def as_host_name(text: str) -> str:
    if address := parse_address(text):
        return address["host"]
    if text == "*" or re.fullmatch(r"[0-9a-fA-F]*(:[0-9a-fA-F]*){2,}", text):
        return text
    raise ValueError(f"{text!r} is not a host name. Write each in full, as in example.com, or *")


def as_host_and_port(text: str) -> str:
    if not (address := parse_address(text)):
        raise ValueError(
            f"{text!r} is not a host. Write each as in example.com or example.com:8443"
        )
    return address["host"] + (address["port"] or "")


def as_origin(text: str) -> str:
    if text in ("*", "null"):
        return text
    if not (address := parse_address(text)) or not (scheme := address["scheme"]):
        raise ValueError(
            f"{text!r} is not an origin. Write each in full and with no path, as in "
            "https://example.com, or *"
        )
    port = (address["port"] or "") if address["port"] != DEFAULT_PORTS.get(scheme) else ""
    return f"{scheme}://{address['host']}{port}"


def is_service_link(value: Any) -> bool:
    """Kubernetes gives every pod NAME_PORT=tcp://... for each Service that is called NAME."""
    return isinstance(value, str) and value.startswith("tcp://")


def ignore_service_link(value: Any) -> Any:
    if is_service_link(value):
        raise PydanticUseDefault
    return value


def check_no_port(host: str) -> str:
    if host.count(":") == 1:
        raise ValueError("give the address alone. The port is MIXERGAN_PORT or --port")
    return host


COMMAS = BeforeValidator(split_commas)

CommaList = Annotated[list[str], NoDecode, COMMAS]
Keys = Annotated[list[str], NoDecode, BeforeValidator(split_keys)]
NamedKeys = Annotated[dict[str, str], NoDecode, BeforeValidator(parse_named_keys)]
WebhookSecret = Annotated[str, AfterValidator(check_webhook_secret)]
Hosts = Annotated[list[Annotated[str, AfterValidator(as_host_and_port)]], NoDecode, COMMAS]
HostNames = Annotated[list[Annotated[str, AfterValidator(as_host_name)]], NoDecode, COMMAS]
Origins = Annotated[list[Annotated[str, AfterValidator(as_origin)]], NoDecode, COMMAS]
ListeningAddress = Annotated[str, AfterValidator(check_no_port)]
Port = Annotated[int, Field(ge=0, le=65535), BeforeValidator(ignore_service_link)]
