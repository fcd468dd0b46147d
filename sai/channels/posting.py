"""Carries out `chat.post`, on whichever channel its target names. Only the gate loads this."""

import pkgutil

from sai.channels.settings import channel_name, read_channels
from sai.home import Home
from sai.overlay.release import Release
from sai.policy.effects import Connector

# By name, so that a service's libraries load only when it has work.
SLACK = "sai.channels.slack.connector:SlackConnector"
SIGNAL = "sai.channels.signal.connector:SignalConnector"
NOTICE = "sai.policy.connectors.owner:OwnerConnector"


def chat_connector(home: Home, release: Release, target: str) -> Connector:
    """`target` is `signal:NUMBER`, `slack:ID`, or the name of a Slack channel.

    Where no such Slack channel is connected, the words reach the owner as a notice.
    """
    name = SIGNAL if target.startswith("signal:") else NOTICE
    if name != SIGNAL and (slack := read_channels(release.files).slack):
        named = slack.channels.get(channel_name(target))
        id = named.id if named else target.removeprefix("slack:")
        if slack.name_of(id) or (target.startswith("slack:D") and slack.direct_messages):
            name, target = SLACK, id
    connector: Connector = pkgutil.resolve_name(name)(home, release, target)
    return connector
