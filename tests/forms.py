"""Reading the new-experiment page as a browser does, without one."""

import re
from html.parser import HTMLParser
from urllib.parse import urlencode

from starlette.datastructures import FormData

_VOID = ("input", "meta", "link", "img")


class Page(HTMLParser):
    """`pairs` is what the page's form would send. `problems` has each refusal, by the place that holds it."""

    def __init__(self, text):
        super().__init__()
        self.pairs, self.problems, self._open = [], {}, []
        self.feed(text)

    def _inside(self, tag):
        return next((attributes for name, attributes in reversed(self._open) if name == tag), None)

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        if tag not in _VOID:
            self._open.append((tag, attributes))
        if self._inside("template") is not None:
            return
        if tag == "input" and "name" in attributes:
            is_box = attributes.get("type") in ("radio", "checkbox")
            if not is_box or "checked" in attributes:
                self.pairs.append([attributes["name"], attributes.get("value", "on" if is_box else "")])
        elif tag in ("select", "textarea"):
            self.pairs.append([attributes["name"], None if tag == "select" else ""])
        elif tag == "option" and ("selected" in attributes or self.pairs[-1][1] is None):
            self.pairs[-1][1] = attributes.get("value", "")

    def handle_endtag(self, tag):
        self._open.pop()

    def handle_data(self, data):
        if not self._open or self._inside("template") is not None:
            return
        tag, attributes = self._open[-1]
        if tag == "textarea":
            self.pairs[-1][1] += re.sub("\r?\n", "\r\n", data.removeprefix("\n"))
        elif tag == "option" and "selected" in attributes and "value" not in attributes:
            self.pairs[-1][1] += data
        elif tag == "p" and self._open[-2][1].get("class") == "problem":
            self.problems.setdefault(self._open[-3][1]["data-place"], []).append(data)

    @property
    def data(self):
        return FormData([tuple(pair) for pair in self.pairs])

    def send(self, client, changes=None, address="/experiments/new"):
        """Posts the form. Each change replaces every value of its name."""
        changes = changes or {}
        pairs = [tuple(pair) for pair in self.pairs if pair[0] not in changes] + list(changes.items())
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        return client.post(address, content=urlencode(pairs, doseq=True), headers=headers)
