"""Someone who reads the pages with scripts turned off: follows links and sends forms."""

from hashlib import sha256

from selectolax.lexbor import LexborHTMLParser

from filter_service import Document


def story(name, words, telling="", **fields):
    """Documents with the same name tell one story; `telling` makes their ids differ."""
    filler = " ".join(sha256(f"{name} {n}".encode()).hexdigest()[:8] for n in range(40))
    text = f"{words} {filler}"
    return Document(id=f"{name}{telling}", title=f"{name} on {words}", text=text, **fields)


class Reader:
    def __init__(self, server, user="admin"):
        self.client = server.browser(user)
        self.client.follow_redirects = True

    def open(self, path, **query):
        return self._show(self.client.get(path, params=query or None))

    def follow(self, selector):
        return self.open(self.page.css_first(selector).attributes["href"])

    def press(self, selector, **typed):
        """Send a button's form as a browser would."""
        button = form = self.page.css_first(selector)
        while form.tag != "form":
            form = form.parent
        fields = {}
        for field in [*form.css("input, textarea"), button]:
            given = field.attributes
            ticked = given.get("type") not in ("radio", "checkbox") or "checked" in given
            if given.get("name") and ticked:
                value = field.text() if field.tag == "textarea" else given.get("value", "on")
                fields.setdefault(given["name"], []).append((value or "").replace("\n", "\r\n"))
        action = button.attributes.get("formaction") or form.attributes.get("action") or self.url
        return self._show(self.client.post(action, data=fields | typed))

    def texts(self, selector):
        return [" ".join(node.text().split()) for node in self.page.css(selector)]

    def text(self, selector="main"):
        return " ".join(self.texts(selector))

    def names(self, selector=".story"):
        """The first word of each title."""
        return [title.split()[0] for title in self.texts(f"{selector} h3")]

    def unread(self):
        counts = {link.css_first("bdi"): link.css_first(".count") for link in self.folders()}
        return {name.text(): count.text() for name, count in counts.items() if count}

    def folders(self):
        return self.page.css(".folders a:not(.aside)")

    def every_page(self):
        names = self.names()
        while self.page.css_first("[rel=next]"):
            names += self.follow("[rel=next]").names()
        return names

    def _show(self, response):
        assert response.status_code < 500
        self.status, self.url = response.status_code, response.url
        self.page = LexborHTMLParser(response.text)
        return self
