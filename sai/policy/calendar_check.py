"""The live check of the calendar, for `connect` and `doctor`."""

from collections.abc import Callable, Iterator
from datetime import date

from sai.home import Home
from sai.mail import calendar
from sai.overlay.release import Release
from sai.policy.effects import Effect
from sai.policy.gate import Gate


def check_calendar(home: Home, release: Release) -> str:
    with Gate(home, release, "sai").permit(Effect("calendar.check", "primary")):
        events = calendar.events_on(home, release.files, date.today(), "primary")
    return f"{len(events)} today, over {calendar.transport(release.files).upper()}"


def checks(home: Home, release: Release) -> Iterator[tuple[str, Callable[[], str]]]:
    if calendar.is_connected(home):
        yield "calendar", lambda: check_calendar(home, release)
