"""The senders and the wording of the synthetic mail. Senders are roles, never people."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Voice:
    weight: int
    senders: tuple[str, ...]
    """The most frequent first."""
    subjects: tuple[str, ...]
    sentences: tuple[str, ...]
    html_share: float
    conversational: bool = False


SHARED_SENDERS = ("office@harbour.example", "hello@coworking.example", "team@toolshed.example")
"""These write about anything, so that no sender rule settles their mail."""

SMALL_TALK = (
    "Let me know if you have any questions.",
    "The details are below.",
    "Could you take a look before {day}?",
    "Thanks for your patience.",
    "This is a follow-up to last week's message.",
    "There is nothing else to do for now.",
)

FILLERS = {
    "day": ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"),
    "month": ("January", "March", "April", "June", "September", "November"),
    "product": ("dashboard", "mobile app", "export tool", "booking widget", "API", "team plan"),
    "place": ("Zürich", "São Paulo", "Kraków", "Lisbon", "Malmö", "Kyoto (京都)"),
    "topic": ("pricing", "remote work", "databases", "typography", "hiring", "solar power"),
}

VOICES = {
    "customers": Voice(
        weight=20,
        senders=(
            *("purchasing@acme.example", "it@bluefin.example", "operations@cedar.example"),
            *("frontdesk@dunes.example", "admin@elmschool.example", "shop@fernway.example"),
        ),
        subjects=(
            "Problem with the {product}",
            "Question about order {number}",
            "Can we add more seats?",
            "The {product} is down for our team",
            "Quote for our {place} office",
            "Refund for order {number}",
        ),
        sentences=(
            "Since {day} our staff cannot log in to your {product}.",
            "We bought the {product} in {month} and would like to upgrade.",
            "Could you send us a quote for twenty more licences?",
            "Our order {number} arrived with one item missing.",
            "We get an error whenever we save, and need help from your support.",
            "Is there a discount if we renew our contract with you early?",
            "You seem to have charged us {amount} twice.",
        ),
        html_share=0.2,
        conversational=True,
    ),
    "partners": Voice(
        weight=12,
        senders=(
            *("alliances@northwind.example", "channel@orbit.example", "studio@pinewood.example"),
            *("bizdev@quarry.example", "events@riverside.example"),
        ),
        subjects=(
            "Joint webinar in {month}",
            "Reseller agreement, second draft",
            "Our integration with the {product}",
            "Sharing a stand in {place}",
            "Referrals this quarter",
        ),
        sentences=(
            "We propose a joint campaign on {topic} for both our audiences.",
            "Our lawyers have marked up the partnership agreement.",
            "We referred three leads to you in {month}.",
            "The integration is ready to be announced together on {day}.",
            "Shall we split the sponsorship of {amount} evenly?",
            "Our resellers in {place} are asking for co-branded material.",
        ),
        html_share=0.2,
        conversational=True,
    ),
    "personal": Voice(
        weight=12,
        senders=(
            *("family@home.example", "neighbour@postbox.example", "cousin@postbox.example"),
            *("choir@village.example", "flatmate@webmail.example"),
        ),
        subjects=(
            "Dinner on {day}?",
            "Photos from {place}",
            "Birthday plans 🎂",
            "Weekend hike",
            "Café after rehearsal?",
        ),
        sentences=(
            "Come over for dinner on {day}, and bring the kids.",
            "The holiday in {place} was lovely; we missed you.",
            "I still owe you {amount} for the concert tickets.",
            "Could you water the plants while we are away?",
            "We are planning a surprise party in {month}.",
            "If the weather holds, let's walk up to the lake.",
        ),
        html_share=0.1,
        conversational=True,
    ),
    "finance": Voice(
        weight=14,
        senders=(
            *("statements@bank.example", "billing@cloudhost.example", "receipts@paydesk.example"),
            *("accounts@ledger.example", "notices@taxoffice.example"),
        ),
        subjects=(
            "Invoice {number}",
            "Your {month} statement",
            "Receipt for {amount}",
            "Payment due on {day}",
            "Tax return reminder",
        ),
        sentences=(
            "Invoice {number} for {amount} is due within thirty days.",
            "We received your payment of {amount}.",
            "Your account statement for {month} shows the closing balance.",
            "The amount includes VAT and will be taken by direct debit.",
            "Keep this receipt for your tax records.",
            "A transfer of {amount} was credited on {day}.",
        ),
        html_share=0.5,
    ),
    "newsletters": Voice(
        weight=22,
        senders=(
            *("digest@weekly.example", "editor@longreads.example", "news@gadgets.example"),
            *("letter@founders.example", "offers@outfitters.example", "post@citylife.example"),
        ),
        subjects=(
            "This week in {topic}",
            "Issue {number}: {topic}",
            "Five things to read on {day}",
            "{month} offers inside ✨",
            "A letter from {place}",
        ),
        sentences=(
            "In this issue: what everyone gets wrong about {topic}.",
            "Our editors picked the best stories of {month}.",
            "Read the full interview on our site.",
            "Subscribers save {amount} until {day}.",
            "Forward this edition to a friend who likes {topic}.",
            "Our correspondent reports from {place}.",
        ),
        html_share=0.9,
    ),
    "updates": Voice(
        weight=20,
        senders=(
            *("tracking@parcels.example", "builds@codeforge.example", "alerts@cloudhost.example"),
            *("security@accounts.example", "no-reply@airline.example", "bot@calendar.example"),
        ),
        subjects=(
            "Your parcel {number} is on its way",
            "Build {number} passed",
            "New sign-in from {place}",
            "Maintenance on {day}",
            "We changed our terms",
        ),
        sentences=(
            "Your shipment {number} will be delivered on {day}.",
            "We noticed a sign-in from a new device in {place}.",
            "The {product} will be unavailable during scheduled maintenance.",
            "This notification was sent automatically; replies are not read.",
            "Your verification code is {number}.",
            "The status of your booking has changed to confirmed.",
        ),
        html_share=0.6,
    ),
}
