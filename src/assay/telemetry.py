"""Nothing leaves the machine. The three frameworks read these when they are imported."""

import os

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
SWITCHES = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SKIP_PIP_REQUIREMENTS_CHECK": "true",
    "MLFLOW_UV_AUTO_DETECT": "false",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_RECORD_ENV_VARS_IN_MODEL_LOGGING": "false",
    "GX_ANALYTICS_ENABLED": "false",
}


def switch_off() -> None:
    os.environ.update(SWITCHES)
    _keep_loopback_from_proxies()


def _keep_loopback_from_proxies() -> None:
    """HTTP clients would send a local server's password to the proxy. They all honour `no_proxy`."""
    from urllib.request import getproxies

    proxies = getproxies()
    bypassed = [host.strip() for host in proxies.pop("no", "").split(",") if host.strip()]
    proxies = {scheme: proxies[scheme] for scheme in ("http", "https", "all") if scheme in proxies}
    if not proxies or "*" in bypassed:
        return
    # Once `no_proxy` is set, Python no longer asks macOS or Windows for the system's proxies.
    for scheme, address in proxies.items():
        # Desktops write socks:// for SOCKS 5, and httpx refuses to start with that spelling.
        os.environ[f"{scheme}_proxy"] = address.replace("socks://", "socks5://", 1)
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(dict.fromkeys([*bypassed, *_LOOPBACK]))
