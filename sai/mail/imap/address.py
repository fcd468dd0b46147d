"""`imaps://user@host:port/FOLDER`, taken apart."""

from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from sai.files.hosts import is_loopback

_FORM = "write it as imaps://user@host/FOLDER"


@dataclass(frozen=True, slots=True)
class ImapAddress:
    user: str
    host: str
    port: int
    folder: str
    tls: bool

    @classmethod
    def parse(cls, text: str) -> "ImapAddress":
        """A ValueError never repeats the text, which may hold a password."""
        scheme, _, rest = text.partition("://")
        server, _, folder = rest.partition("/")
        try:
            url = urlsplit(f"//{server}")
            port = url.port
        except ValueError:
            raise ValueError(f"its host or port is not valid; {_FORM}") from None
        if url.password is not None:
            raise ValueError("it holds a password; put that in SAI_IMAP_PASSWORD instead")
        if scheme.lower() not in ("imap", "imaps") or not url.username or not url.hostname:
            raise ValueError(_FORM)
        tls = scheme.lower() == "imaps"
        if not tls and not is_loopback(url.hostname):
            raise ValueError("imap:// would send the password unencrypted; use imaps://")
        user, folder = unquote(url.username), unquote(folder).strip("/")
        if not (user + folder).isprintable():
            raise ValueError(f"it holds a control character; {_FORM}")
        folder = "INBOX" if folder.upper() in ("", "INBOX") else folder
        return cls(user, url.hostname, port or (993 if tls else 143), folder, tls)

    @property
    def login(self) -> str:
        return f"{self.user}@{self.host}"

    @property
    def account(self) -> str:
        """What gives a UID its meaning."""
        return f"{self.login}/{self.folder}"
