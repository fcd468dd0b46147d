#!/usr/bin/env bash
# Makes a small synthetic installation and backs it up as the file that is named. Add one whenever
# a released format changes, and never remake an old one. It works in /srv/sai-sample, so that the
# paths inside are nobody's own.
set -euo pipefail
target="$(realpath -m "$1")"
export HOME=/srv/sai-sample SAI_HOME=/srv/sai-sample/home SAI_PRIVATE=/srv/sai-sample/private
export SAI_EMBEDDINGS=off
mkdir "$HOME"
trap 'rm -r /srv/sai-sample' EXIT
cd "$HOME"

python -c '
from pathlib import Path
from sai.demo.mail import sample_messages, write_mbox
mail = sample_messages(200, labelled=True)
write_mbox(Path("sample.mbox"), (raw.replace(b",L1/", b",") for _, raw in mail))'
mkdir notes
echo "Synthetic note: the notice period is three months." >notes/lease.md

sai init --yes --mailbox sample.mbox
sai say "add rule: bank.example -> finance"
sai approve 1
sai run email-tagger
sai say "sample-0-5@synthetic.example should have been none"
sai approve 2
sai learn email-tagger --filed-by-me
sai approve 3
sai say "add rule: parcels.example -> updates"
sai memory add "I drink oat milk"
sai docs ingest notes
sai backup "$target"
