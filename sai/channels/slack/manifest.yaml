# Paste this at https://api.slack.com/apps: Create New App, From a manifest.
display_information:
  name: SAI
  description: Takes your corrections and asks for your approval.
features:
  bot_user:
    display_name: sai
    always_online: false
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
oauth_config:
  scopes:
    bot:
      - channels:history
      - channels:read
      - chat:write
      - groups:history
      - groups:read
      - im:history
      - im:write
      - reactions:read
      - users:read
settings:
  socket_mode_enabled: true
  interactivity:
    is_enabled: true
  event_subscriptions:
    bot_events:
      - message.channels
      - message.groups
      - message.im
      - reaction_added
