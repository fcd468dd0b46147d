"""What connecting and disconnecting have in common for Slack and Signal."""

from collections.abc import Callable
from typing import Any

from sai.apply.plan import Change, plan_change
from sai.channels.settings import CHANNELS, read_channels
from sai.cli.plans import approve_plan
from sai.files.yaml_edit import edit_yaml
from sai.home import Home
from sai.overlay.history import active_release
from sai.policy.alerts import clear_alert, open_alerts


def channels_change(home: Home, edit: Callable[[Any], None]) -> Change:
    return Change({CHANNELS: edit_yaml(active_release(home).files.get(CHANNELS, b""), edit)})


def remove_channel(home: Home, name: str, yes: bool) -> None:
    """Take it out of the settings, and clear its alerts."""
    if getattr(read_channels(active_release(home).files), name):
        change = channels_change(home, lambda document: document.pop(name, None))
        plan = plan_change(home, change, evaluate=False)
        approve_plan(home, plan, yes=yes, reason=f"disconnect {name}")
    for alert in open_alerts(home.db):
        if alert.key.startswith((f"{name}-", f"serve:{name}")):
            clear_alert(home.db, alert.key)
