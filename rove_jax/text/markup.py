"""The edits that leave only what a reader would see of HTML and Markdown.

People also write `a < b`, `List<String>` and `2 * 3`, which a parser of either would mangle. No
pattern here reads past the next place where it could start again, so time stays linear.
"""

import re

from rove_jax.text.edits import Edit


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


# These may stand inside a word. Every other element parts words.
_INLINE = _names("""a abbr b bdi bdo big cite code data del dfn em font i ins kbd mark nobr s samp
    small span strike strong sub time tt u var wbr""")
_VOID = _names("area base br col embed hr img input link meta param source track wbr")
_UNSEEN = _names("script style")
_BLOCK = _names("""address article aside audio blockquote body button canvas caption center colgroup
    datalist dd details dialog div dl dt fieldset figcaption figure footer form frame frameset h1 h2
    h3 h4 h5 h6 head header hgroup html iframe label legend li main map marquee menu meter nav
    noscript object ol optgroup option output p path picture pre progress q rp rt ruby search
    section select slot summary sup svg table tbody td template textarea tfoot th thead title tr ul
    video o:p""")
_ELEMENTS = _INLINE | _VOID | _UNSEEN | _BLOCK
# These need neither attributes nor a closing tag.
_STANDALONE = _names("br dd dt hr li p td th tr wbr")
_BARE_ATTRIBUTES = _names("""/ allowfullscreen async autofocus autoplay checked controls defer
    disabled download hidden loop multiple muted noshade nowrap open readonly required selected""")

# The two long patterns are compiled on first use, since most text has no markup.
_HTML = r"""(?aix)
        <(?P<slash>/?)(?P<name>[a-z][a-z0-9:]*+)
        (?P<attributes>(?:[\s/](?:"[^"<]*+"|'[^'<]*+'|[^<>"'])*+)?)>
      | <(?:!doctype|\?xml)[^<>]*+>
      | <!--
      | &(?:amp;){0,3}(?P<entity>\#\d{1,7};|\#x[0-9a-f]{1,6};|[a-z][a-z0-9]{1,31}+;|nbsp)"""
_CLOSING_TAG = re.compile(r"</([a-z][a-z0-9:]*+)\s*+>", re.IGNORECASE | re.ASCII)
_OPENING = re.compile("<[^/]")
_ATTRIBUTE = re.compile(r"""(?<![\w:-])[\w:-]++\s*+=\s*+(?:"[^"]*+"|'[^']*+'|\S*+)""")
_QUOTED_VALUE = re.compile(r"""=\s*+["']""")
_ADDRESS_SIGN = re.compile("[/.:#]")

_MARKDOWN = r"""(?mx)
        (?P<line>^[ \t]*+(?:
            (?P<fence>```++|~~~++)[\w+-]*+[ \t\r]*+$
          | (?:---++|===++|\*\*\*++)[ \t\r]*+$
          | (?:(?:\#{1,6}+|[-*+•]|>++(?![ ]\d))[ \t]++(?=\S))++(?:\[[ xX]\][ ])?))
      | (?P<open>!?\[)
      | (?P<close>\](?P<target>\((?:[^()\s]|\([^()\s]*+\))*+(?:[ ]"[^"\n]*+")?\))?)
      | \*++ | ~~++ | `++"""


def _are_attributes(attributes: str, is_closed: bool) -> bool:
    """False for the middle of `a<b and c>d`, and of `a<b x=1 or c>d`."""
    if _BARE_ATTRIBUTES.issuperset(_ATTRIBUTE.sub("", attributes).lower().split()):
        return True
    starts_well = bool(_ATTRIBUTE.match(attributes.lstrip()))
    has_quotes = bool(_QUOTED_VALUE.search(attributes))
    return (starts_well and has_quotes) or (is_closed and (starts_well or has_quotes))


def _is_tag(tag: re.Match[str], is_closed: bool, any_is_closed: bool) -> bool:
    name, attributes = tag["name"], tag["attributes"]
    if name.lower() not in _ELEMENTS or not _are_attributes(attributes, is_closed):
        return False
    if tag["slash"] or is_closed or "=" in attributes or "/" in attributes:
        return True
    start, end = tag.span()
    before, after = tag.string[start - 1 : start], tag.string[end : end + 1]
    # Not so `List<Object>` and `Box<P>`.
    if not (name.islower() or name.isupper()):
        return False
    if name.isupper() and before.isalnum():
        return name != "P" and name.lower() in _STANDALONE
    if any_is_closed or name.lower() in _STANDALONE:
        return True
    # HTML that was cut short, but not `Option<time>` or `centre a <div> here`.
    return before == ">" or after == "<" or (after.isalnum() and not before.isalnum())


def _decoded(entity: str) -> str | None:
    # Its table of 2,000 names is not worth loading for text that has no entity.
    import html.entities

    is_known = entity[0] == "#" or entity in html.entities.html5
    return html.unescape("&" + entity) if is_known else None


def html_edits(text: str) -> list[Edit]:
    """Drops tags, comments, scripts and styles, and decodes entities."""
    if "<" not in text and "&" not in text:
        return []
    last_closed = {tag[1].lower(): tag.start() for tag in _CLOSING_TAG.finditer(text)}
    last_comment_end = text.rfind("-->")
    search = re.compile(_HTML).search
    edits, end = [], 0
    while found := search(text, end):
        start, end = found.span()
        if found["entity"]:
            if (decoded := _decoded(found["entity"])) is not None:
                edits.append((start, end, decoded))
        elif found["name"]:
            name = found["name"].lower()
            is_closed = last_closed.get(name, -1) >= end
            if not _is_tag(found, is_closed, any_is_closed=bool(last_closed)):
                continue
            if name in _UNSEEN and is_closed and not found["slash"]:
                closings = _CLOSING_TAG.finditer(text, end)
                end = next(tag.end() for tag in closings if tag[1].lower() == name)
            # Style sheets commonly set neighbours such as `</a><a>` apart.
            has_neighbour = found["slash"] and _OPENING.match(text, end)
            edits.append((start, end, "" if name in _INLINE and not has_neighbour else " "))
        elif found[0] != "<!--":
            edits.append((start, end, " "))
        elif last_comment_end > start:
            # From the start, since `<!-->` is a whole comment.
            end = text.index("-->", start) + len("-->")
            edits.append((start, end, ""))
    return edits


def _is_spaced_script(character: str) -> bool:
    """True for digits and for letters with case; Chinese has emphasis with no space around it."""
    return character.isdigit() or character.islower() or character.isupper()


def markdown_edits(text: str) -> list[Edit]:
    """Drops paired emphasis and code marks, link targets, and the marks that start a line."""
    edits = []
    brackets: list[Edit] = []
    unpaired: dict[str, list[Edit]] = {"*": [], "~": [], "`": []}
    last_fence = max(text.rfind("```"), text.rfind("~~~"))
    for found in re.finditer(_MARKDOWN, text):
        start, end = found.span()
        edit = (start, end, " ")
        before, after = text[start - 1 : start] or " ", text[end : end + 1] or " "
        if found["fence"] and last_fence < end:
            # With no block to open, a word after it is not the name of a language.
            edits.append((start, found.end("fence"), " "))
        elif found["line"]:
            edits.append(edit)
        elif found["open"]:
            # A bracket straight after a name is an index, as in `calls[0](x)`.
            if found[0] != "[" or not _is_spaced_script(before):
                brackets.append((end - 1 if _is_spaced_script(before) else start, end, " "))
        elif found["close"]:
            opening = brackets.pop() if brackets else None
            # Not so the remark in `[sic](twice)`.
            target = found["target"] or ""
            if opening and (target == "()" or _ADDRESS_SIGN.search(target)):
                edits += [opening, edit]
        elif not (_is_spaced_script(before) and _is_spaced_script(after)):
            openings = unpaired[text[start]]
            if openings and not before.isspace():
                edits.append(edit)
                width = end - start
                while openings and width > 0:
                    edits.append(openings.pop())
                    width -= edits[-1][1] - edits[-1][0]
            elif not after.isspace() and not _is_spaced_script(before):
                openings.append(edit)
    return sorted(edits)


def may_have_markup(text: str) -> bool:
    """A quick test that most plain text fails. One search for each character beats a pattern."""
    return (
        "<" in text
        or "&" in text
        or "*" in text
        or "`" in text
        or "]" in text
        or "~" in text
        or "\n" in text
        or text[:1] in " \t#-+•>="
    )
