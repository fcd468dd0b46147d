"""Questions and approvals, and every verdict that a page can give."""

from collections.abc import Mapping
from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field

from sai.channels.web.rendering import page
from sai.channels.web.site import WEB, Done, Installation, RowId, Site, Text, Undo
from sai.errors import SaiError
from sai.feedback import approval, asks, lessons, verdicts
from sai.feedback.proposal_store import open_proposals
from sai.feedback.proposals import take_offer
from sai.feedback.suggestions import suggest
from sai.feedback.waiting_effects import effect_lines
from sai.overlay.history import active_release, current_activation
from sai.policy import outbox
from sai.skills.loader import load_skill
from sai.store.asks import waiting
from sai.store.items import stored_items
from sai.wording import counted

MOST_SHOWN = 10

router = APIRouter()


class Answer(BaseModel):
    question: RowId
    label: Text


class Answers(BaseModel):
    labels: Annotated[dict[RowId, Text], Field(min_length=1, max_length=asks.PAGE)]


class Correction(BaseModel):
    skill: Text
    item: RowId
    label: Text


class Approval(BaseModel):
    id: Text
    accepted: list[Text] = []


class Offer(BaseModel):
    id: Text
    name: Text


class Act(BaseModel):
    at: float


@router.get("/review", response_class=HTMLResponse)
def review(request: Request, site: Site) -> Response:
    active_release(site.home)
    proposals, effects = open_proposals(site.home), outbox.needing_the_owner(site.db, MOST_SHOWN)
    return page(
        request,
        "review.html",
        proposals=proposals[::-1][:MOST_SHOWN],
        more_proposals=max(0, len(proposals) - MOST_SHOWN),
        effects=[(entry, effect_lines(site.db, entry)) for entry in effects],
        questions=asks.questions(site.home, MOST_SHOWN),
        waiting=waiting(site.db),
    )


@router.get("/review/sample", response_class=HTMLResponse)
def sample(request: Request, site: Site) -> Response:
    active_release(site.home)
    return page(request, "sample.html", questions=asks.random_page(site.home))


@router.post("/page/answer")
def answer(body: Answer, site: Site) -> Done:
    return _answered(site, {body.question: body.label})


@router.post("/page/answers")
def answer_all(body: Answers, site: Site) -> Done:
    done = _answered(site, body.labels)
    return Done(message=f"Thank you: {counted(len(body.labels), 'spot check')}.", undo=done.undo)


@router.post("/page/correct")
def correct(body: Correction, site: Site) -> Done:
    skill = load_skill(active_release(site.home), body.skill)
    decided = "id = ? AND EXISTS (SELECT 1 FROM decisions WHERE item = id AND skill = ?)"
    for item in stored_items(site.db, decided, body.item, skill.id):
        bucket = skill.taxonomy.resolve(body.label)
        said, lesson = lessons.correct(site.home, skill, item, bucket, WEB)
        if suggest(site.home) or lesson:
            said += " A proposal waits in Review."
        return Done(message=said, undo=_taking_back(site))
    raise SaiError(f"{skill.id} has no decision on that item. It may have been purged.")


@router.post("/page/take-back")
def take_back(act: Act, site: Site) -> Done:
    """It names the act, so that a verdict given since on another channel is safe."""
    if verdicts.last_act_at(site.db) != act.at:
        raise SaiError("You have given another verdict since. Correct this one under Decisions.")
    return Done(message=verdicts.take_back(site.home, WEB))


@router.post("/page/approve")
def approve(body: Approval, site: Site) -> Done:
    before = current_activation(site.home)
    said = approval.approve(site.home, body.id, WEB, body.accepted)
    active = current_activation(site.home)
    is_new = active.id != before.id and active.reason == f"proposal {body.id}"
    undo = Undo(url="/page/rollback", body={"activation": active.id})
    return Done(message=said, undo=undo if is_new else None)


@router.post("/page/reject")
def reject(body: Approval, site: Site) -> Done:
    return Done(message=approval.reject(site.home, body.id, WEB))


@router.post("/page/offer")
def amend(body: Offer, site: Site) -> Done:
    proposal = take_offer(site.home, body.id, body.name)
    return Done(message=f"{proposal.heading}. It waits in Review.", show=f"proposal-{proposal.id}")


def _answered(site: Installation, answers: Mapping[int, str]) -> Done:
    before = verdicts.last_act_at(site.db)
    said = asks.answer(site.home, answers, WEB)
    undo = _taking_back(site) if verdicts.last_act_at(site.db) != before else None
    return Done(message=said + " A new proposal waits above." * bool(suggest(site.home)), undo=undo)


def _taking_back(site: Installation) -> Undo:
    return Undo(url="/page/take-back", body={"at": verdicts.last_act_at(site.db)})
