# Not built or tested by this project's CI, which has no Docker engine. See docs/self-hosting.md.
# All three use the host's network, so that Ollama counts as local and the page stays on loopback.
x-sai: &sai
  build: .
  network_mode: host
  restart: unless-stopped
  volumes: [sai:/data]

services:
  ollama:
    image: ollama/ollama
    network_mode: host
    restart: unless-stopped
    environment: {OLLAMA_HOST: "127.0.0.1:11434", OLLAMA_NO_CLOUD: "1"}
    volumes: [ollama:/root/.ollama]

  sai:
    <<: *sai
    command: [serve]

  # A container has no systemd, so a loop stands in for the timers.
  jobs:
    <<: *sai
    entrypoint: [sh, -c]
    command:
      - |
        while true; do
          for tick in $$(seq 672); do sai schedule job run email-tagger; sleep 900; done
          sai schedule job weekly
        done

volumes:
  ollama:
  sai:
