"""The review page: its escaping, its size limit and its merged sightings."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pages import cards, lanes, pictures

from onboard_common.errors import InputError
from onboard_common.review import page as page_module
from onboard_common.review.events import Event, Lane, Tile, crop_jpeg
from onboard_common.review.page import Page
from onboard_common.review.presence import Presence

CARDS, GALLERY = Lane("Cards", "cards"), Lane("Gallery", "gallery")
NOISE = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8)


def new_page(path, title="dive"):
    page = Page(path, title)
    page.lanes = (CARDS, GALLERY)
    return page


def test_text_stays_text_and_nothing_is_fetched(tmp_path):
    text = '"></title></script><img src=x onerror=alert(1)>{{ 7*7 }}&amp;'
    with new_page(tmp_path / "a.html", text + "\udcff") as page:
        page.facts[text], page.remarks = text, [text]
        for lane in page.lanes:
            tiles = [Tile(None, text, text, strip=text)]
            page.add(Event(lane, 0, 1, text, notes=[text], tiles=tiles, group=text))
    html = (tmp_path / "a.html").read_text()
    assert "<img" not in html
    assert html.count("</script>") == 1
    assert not re.search(r"https?:|url\(", html)
    assert lanes(tmp_path / "a.html") == {"Cards": [text], "Gallery": [text]}


def test_a_full_page_keeps_every_event_and_important_pictures_from_every_part(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(page_module, "MAX_BYTES", 300_000)
    important, other = crop_jpeg(NOISE // 2, (0, 0, 90, 90)), crop_jpeg(NOISE, (0, 0, 90, 90))
    with new_page(tmp_path / "a.html") as page:
        for second in range(200):
            tiles = [Tile(other, "other", rank=2), Tile(important, "important", rank=0)]
            page.add(Event(CARDS, second, second + 1, str(second), tiles=tiles))
    html = (tmp_path / "a.html").read_text()
    assert 290_000 < len(html.encode()) <= 300_000
    assert len(cards(tmp_path / "a.html")) == 200
    shown = pictures(tmp_path / "a.html")
    assert all(picture.mean() < 80 for picture in shown)
    assert f"shows {len(shown)} of 400 pictures" in html
    with_picture = ["<img" in card for card in html.split("<article")[1:]]
    assert all(map(any, np.split(np.array(with_picture), 10)))


def test_a_page_never_replaces_a_file_and_an_error_leaves_nothing(tmp_path):
    def interrupted():
        with new_page(tmp_path / "a.html") as page:
            page.add(Event(CARDS, 0, 1, "up"))
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert not list(tmp_path.iterdir())
    new_page(tmp_path / "a.html").close()
    assert [path.name for path in tmp_path.iterdir()] == ["a.html"]
    with pytest.raises(InputError, match="exists"):
        new_page(tmp_path / "a.html")


def test_sightings_merge_across_a_short_gap_and_take_the_best_frames_title(tmp_path):
    with new_page(tmp_path / "a.html") as page:
        presence = Presence(page, max_gap=1)
        for second, score in ((0, 0.5), (0.9, 0.9), (1.5, 0.6), (4, 0.7)):
            presence.advance(second)
            presence.see(7, Event(GALLERY, second, second, str(score)), score, NOISE, (0, 0, 9, 9))
        presence.advance()
    assert lanes(tmp_path / "a.html")["Gallery"] == ["0.9", "0.7"]
    assert "0:00.0, 1.5 s" in (tmp_path / "a.html").read_text()


@given(st.tuples(*[st.floats(-500, 500)] * 4))
def test_any_box_has_a_crop(box):
    assert crop_jpeg(NOISE, box).startswith(b"\xff\xd8")


def test_a_long_title_is_whole_and_an_endless_one_is_marked_as_cut(tmp_path):
    mission = ", then ".join(["mosaic 12 m by 34 m"] * 32)
    with new_page(tmp_path / "a.html") as page:
        page.add(Event(CARDS, 0, 1, mission))
        page.add(Event(CARDS, 1, 2, "x" * 10**6))
    whole, endless = (title for title, _, _ in cards(tmp_path / "a.html"))
    assert (whole, endless.endswith("(cut short)"), len(endless) < 5000) == (mission, True, True)
