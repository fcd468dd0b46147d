"""The real embedder and cross-encoder. The first run downloads them."""

import pytest

from sai.embeddings import local_embedder
from sai.search.rerank import local_reranker

pytestmark = pytest.mark.real


@pytest.fixture(autouse=True)
def extra(monkeypatch):
    monkeypatch.delenv("SAI_EMBEDDINGS")
    if not local_embedder():
        pytest.skip("the embeddings extra is not installed")


def test_a_vector_does_not_depend_on_its_company():
    embed = local_embedder().embed
    assert (embed(["a car"])[0] == embed(["", "a car", "bread " * 900, "\ud800"])[1]).all()


def test_the_cross_encoder_gives_the_scores_that_its_makers_publish():
    passages = [
        "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 "
        "square kilometers.",
        "Berlin is well known for its museums.",
    ]
    scores = local_reranker().scores("How many people live in Berlin?", passages)
    assert scores == pytest.approx([8.607, -4.320], abs=0.02)


def test_a_document_is_found_without_a_shared_word(sai, tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/a.txt").write_text("The physician prescribed antibiotics.")
    (tmp_path / "docs/b.txt").write_text("Quarterly revenue rose by four percent.")
    sai("docs", "ingest", tmp_path / "docs")
    ran = sai("docs", "search", "medicine from my doctor", "--json")
    assert ran.json["hits"][0]["source"].endswith("a.txt") and not ran.err
