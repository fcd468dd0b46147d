#!/bin/sh
# Provides $SAI_TEST_SERVERS/chromium, a link to the system's Chromium or Chrome.
set -eu
servers=${SAI_TEST_SERVERS:-.servers}
mac="/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"

find_browser() {
    command -v chromium || command -v chromium-browser || command -v google-chrome ||
        { [ -x "$mac" ] && echo "$mac"; }
}

if ! find_browser >/dev/null; then
    if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
        echo "Chromium is missing. Install it, for example: sudo apt-get install chromium" >&2
        exit 1
    fi
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends chromium >/dev/null
fi
mkdir -p "$servers"
ln -sf "$(find_browser)" "$servers/chromium"
