#!/bin/sh
# Provides $SAI_TEST_SERVERS/dovecot, a link to the system's Dovecot 2.3 IMAP server.
set -eu
servers=${SAI_TEST_SERVERS:-.servers}
PATH=$PATH:/usr/sbin:/usr/local/sbin

if ! command -v dovecot >/dev/null; then
    if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
        echo "Dovecot is missing. Install it, for example: sudo apt-get install dovecot-imapd" >&2
        exit 1
    fi
    apt-get update -qq
    # RUNLEVEL keeps the package from starting a system-wide server.
    RUNLEVEL=1 DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends dovecot-imapd >/dev/null
fi
mkdir -p "$servers"
ln -sf "$(command -v dovecot)" "$servers/dovecot"
