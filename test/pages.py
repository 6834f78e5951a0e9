"""Read a review page's HTML back into plain values, for tests to compare."""

import re
from base64 import b64decode
from html import unescape

import cv2
import numpy as np


def _text(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


def cards(path):
    """Return each card's title, its whole text, and the labels of the frames that it blames."""
    found = []
    for card in re.findall(r"<article.*?</article>", path.read_text(), re.S):
        strip = re.search(r"caused it</h4>(.*?)</div>", card, re.S)
        blamed = re.findall("<b>(.*?)</b>", strip[1]) if strip else []
        found.append((_text(re.search("</time>(.*?)</h3>", card)[1]), _text(card), blamed))
    return found


def lanes(path):
    """Return the titles of the events in each lane of the timeline, by the lane's name."""
    page = path.read_text()
    names = re.findall(r'<div style="--rows:\d+">(.*?)</div>', page)
    rows = re.findall(r'<div class="lane".*?</div>', page, re.S)
    titles = [[unescape(each) for each in re.findall(">([^<]*)</a>", row)] for row in rows]
    return dict(zip(names, titles, strict=True))


def pictures(path):
    """Return every picture on the page, in BGR."""
    found = re.findall(r'src="data:image/jpeg;base64,(.*?)"', path.read_text())
    return [cv2.imdecode(np.frombuffer(b64decode(each), np.uint8), 1) for each in found]
