import json

import pytest

from sai.overlay.history import active_release
from tests.assistant.steps import reply
from tests.fakes.models import Fault, label, registry
from tests.samples import EDGE_CASES, POLICY, audit_rows, jsonl

PROMPT = "skills/email-tagger/prompt.md"
LESSON = "Anything about a levy is finance."
BODY = "the quarterly levy for the north shed is due before the first frost"
CASES = [
    {
        "case_id": f"c{n}",
        "input": {"from": f"desk@host{n % 2}.example", "subject": f"item-{n}-", "text": BODY},
        "expected": "finance",
        "notes": "levies are money",
    }
    for n in range(16)
]


def is_reflection(request):
    return "You improve the instructions" in request.system


def scripted(rewrite):
    def respond(request):
        if is_reflection(request):
            return rewrite if isinstance(rewrite, Fault) else {"instructions": rewrite}
        return label("finance" if LESSON in request.system else "updates")

    return respond


@pytest.fixture
def server(sai, write, model_server):
    model_server.respond = scripted(LESSON)
    write("config/llm_registry.yaml", registry(cascade_local="ollama", reflection="ollama"))
    write(EDGE_CASES, jsonl(*CASES))
    sai("init", "--yes")
    return model_server


def test_a_reliable_gain_is_only_a_proposal(sai, home, server):
    ran = sai("reflect", "email-tagger", "--json")
    assert "on 8 cases that the optimiser never saw: 0 right, 8 wrong" in ran.err
    assert "8 right, 0 wrong" in ran.err and f"+{LESSON}" in ran.err
    assert PROMPT not in active_release(home).files

    shown = " ".join(request.last for request in server.requests if is_reflection(request))
    assert "levies are money" in shown
    assert 0 < sum(f"item-{n}-" in shown for n in range(16)) <= 8
    assert len(audit_rows(home, "model.call")) == len(server.requests)

    sai("approve", ran.json["proposal"])
    assert active_release(home).files[PROMPT].decode().strip() == LESSON


@pytest.mark.parametrize(
    "rewrite", ["Try harder.", f"{LESSON} Like: {BODY}", f"{LESSON} Mind desk@host0.example."]
)
def test_no_gain_or_quoted_mail_gives_no_proposal(sai, server, rewrite):
    server.respond = scripted(rewrite)
    ran = sai("reflect", "email-tagger", "--json")
    assert ran.json["proposal"] is None and "No reliable gain" in ran.err


def test_a_gain_only_on_seen_cases_is_no_gain(sai, server):
    seen = []

    def memorise(request):
        if is_reflection(request):
            seen.extend(case["input"].split()[0] for case in json.loads(request.last)["cases"])
            return {"instructions": f"Version {len(seen)}."}
        knows = "Version" in request.system and any(name in request.last for name in seen)
        return label("finance" if knows else "updates")

    server.respond = memorise
    assert "0 got better" in sai("reflect", "email-tagger").out
    assert seen


def test_an_outage_is_an_error_and_not_a_finding(sai, server):
    server.respond = scripted(Fault(500))
    assert "No reliable gain" not in sai("reflect", "email-tagger", code=1).err


def test_kept_local_mail_never_reaches_a_cloud_reader(sai, home, write, server):
    write("config/llm_registry.yaml", registry(cascade_local="ollama", reflection="anthropic"))
    policy = active_release(home).files[POLICY].decode()
    write(POLICY, policy.replace("domains: []", "domains: [host0.example]"))
    sai("apply", "--yes")
    sai("reflect", "email-tagger")
    sent = " ".join(it.text for it in server.requests if it.protocol == "anthropic")
    assert "host1.example" in sent and "host0.example" not in sent


def test_it_works_on_the_assistants_described_behaviour(sai, write, model_server):
    def respond(request):
        if is_reflection(request):
            return {"instructions": "Be kind."}
        if "You check one answer" in request.system:
            return {"reason": "scripted", "passes": "gladly" in request.last}
        return reply("gladly" if "Be kind." in request.system else "no")

    model_server.respond = respond
    roles = dict.fromkeys(["agent", "judge", "reflection"], "ollama")
    write("config/llm_registry.yaml", registry(**roles))
    cases = [{"case_id": n, "input": f"Help with {n}", "behaviour": "Is kind."} for n in range(8)]
    write("skills/assistant/edge_cases.jsonl", jsonl(*cases))
    sai("init", "--yes")
    assert "+Be kind." in sai("reflect", "assistant").out


def test_without_a_model_it_names_the_next_step(sai):
    sai("init", "--yes")
    assert "sai connect" in sai("reflect", "email-tagger", code=1).err
