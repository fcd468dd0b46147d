"""The only code that writes to the outside. Only the gate imports it."""

# By name, so that a connector's libraries load only when it has work.
CONNECTORS = {
    "notify.desktop": "sai.policy.connectors.desktop:DesktopConnector",
    "tool.write": "sai.assistant.connector:ToolConnector",
    "mail.draft": "sai.policy.connectors.replies:DraftConnector",
    "mail.send": "sai.policy.connectors.replies:SendConnector",
    "chat.post": "sai.channels.posting:chat_connector",
    "owner.tell": "sai.policy.connectors.owner:OwnerConnector",
    "mail.label": "sai.policy.connectors.labels:LabelConnector",
}
