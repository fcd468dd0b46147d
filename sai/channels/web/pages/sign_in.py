"""Trading a one-time link for a cookie, and giving the cookie up."""

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from sai.channels.web.access import SESSION_SECONDS
from sai.channels.web.guard import cookie_name
from sai.channels.web.site import Done, Site

router = APIRouter()


@router.get("/sign-in", response_class=HTMLResponse, responses={303: {"description": "Signed in."}})
def sign_in(request: Request, site: Site, code: str = "") -> Response:
    response = RedirectResponse("/", 303)
    if cookie := site.keys.sign_in(code, site.token):
        response.set_cookie(cookie_name(request), cookie, SESSION_SECONDS, httponly=True)
    elif not getattr(request.state, "is_owner", False):
        raise HTTPException(401, "That link is used up or has expired. `sai open` makes a new one.")
    return response


@router.post("/page/sign-out")
def sign_out(request: Request, response: Response, site: Site) -> Done:
    site.keys.sign_out(request.cookies.get(cookie_name(request), ""), site.token)
    response.delete_cookie(cookie_name(request))
    return Done(message="You are signed out.")
