"""Read a bag of results: one that holds our nodes' messages, of any release, but no camera."""

from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from onboard_common.bags.migration import migrate
from onboard_common.bags.own_messages import PACKAGE, own_types
from onboard_common.bags.reader import Bag, ignore_damage, is_bag
from onboard_common.errors import BadFrameError, InputError
from onboard_common.sources import DropCounter


def result_topics(
    path: Path, names: Collection[str], wanted: str | None, option: str
) -> dict[str, str]:
    """Return the topic of each message type in `names`, if the path is a bag of results.

    For any other input, including a bag with camera images, the answer is empty.

    A bag may hold the results of several vehicles or cameras. Then `wanted` must be one of the
    topics, and the others are taken from its namespace. Without it, an InputError tells the user
    to set `option`.
    """
    if not is_bag(path):
        return {}
    with closing(Bag(path, ignore_damage)) as bag:
        if any("debug_image" not in topic for topic in bag.image_topics):
            return {}
        candidates = {name: bag.topics_of(f"{PACKAGE}/msg/{name}") for name in names}
    all_topics = sorted(topic for topics in candidates.values() for topic in topics)
    if wanted and all_topics:
        if f"/{wanted.lstrip('/')}" not in all_topics:
            raise InputError(f"{path}: set {option} to one of: {', '.join(all_topics)}")
        candidates = {name: _closest_to(wanted, topics) for name, topics in candidates.items()}
    for topics in candidates.values():
        if len(topics) > 1:
            raise InputError(f"{path}: set {option} to one of: {', '.join(topics)}")
    return {name: topics[0] for name, topics in candidates.items() if topics}


def _closest_to(wanted: str, topics: list[str]) -> list[str]:
    """Return the wanted topic if it is among `topics`, and otherwise those in its namespace."""
    same = [topic for topic in topics if topic.strip("/") == wanted.strip("/")]
    return same or [topic for topic in topics if _namespace(topic) == _namespace(wanted)]


def _namespace(topic: str) -> str:
    return topic.strip("/").rpartition("/")[0]


def first_result(path: Path, topic: str) -> Any | None:
    """Return a topic's first readable message in today's layout. Damage is not reported."""
    with closing(Bag(path, ignore_damage)) as bag:
        for recorded in bag.read([topic]):
            with suppress(BadFrameError):
                return _upgraded(bag, recorded)
    return None


def _upgraded(bag: Bag, recorded: Any) -> Any:
    data = migrate(bag.topics[recorded.topic], recorded.cdr())
    return own_types().deserialize_cdr(data, recorded.type_name)


def read_results(
    path: Path, topics: dict[str, str], drops: DropCounter
) -> Iterator[tuple[float, str, Any]]:
    """Yield the messages of the topics that `result_topics` returned, in today's layout.

    Each item is the seconds since the bag's start, the name of the message's type, and the message.
    """
    names = {topic: name for name, topic in topics.items()}
    with closing(Bag(path)) as bag:
        for recorded in bag.read(names):
            seconds = (recorded.time - bag.start_time) / 1e9
            try:
                message = _upgraded(bag, recorded)
            except BadFrameError as error:
                drops.add(f"{recorded.topic} at {seconds:.3f} s: {error}")
                continue
            yield seconds, names[recorded.topic], message
