"""Our own messages from a bag that holds no camera, whichever release wrote them."""

from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from onboard_common.bags.migration import migrate
from onboard_common.bags.own_messages import PACKAGE, own_types
from onboard_common.bags.reader import Bag, is_bag
from onboard_common.errors import BadFrameError, InputError
from onboard_common.sources import DropCounter


def result_topics(
    path: Path, names: Collection[str], wanted: str | None, option: str
) -> dict[str, str]:
    """The topic of each of the named messages that a bag without a camera holds; else nothing.

    Of several vehicles or cameras, those in the namespace of the topic `wanted` count.
    """
    if not is_bag(path):
        return {}
    with closing(Bag(path, lambda _: None)) as bag:
        if any("debug_image" not in topic for topic in bag.image_topics):
            return {}
        found = {name: bag.topics_of(f"{PACKAGE}/msg/{name}") for name in names}
    every = sorted(topic for topics in found.values() for topic in topics)
    if wanted and every:
        if f"/{wanted.lstrip('/')}" not in every:
            raise InputError(f"{path}: set {option} to one of: {', '.join(every)}")
        for name, topics in found.items():
            beside = [topic for topic in topics if _namespace(topic) == _namespace(wanted)]
            found[name] = [
                each for each in beside if each.strip("/") == wanted.strip("/")
            ] or beside
    if several := next((topics for topics in found.values() if len(topics) > 1), None):
        raise InputError(f"{path}: set {option} to one of: {', '.join(several)}")
    return {name: topics[0] for name, topics in found.items() if topics}


def _namespace(topic: str) -> str:
    return topic.strip("/").rpartition("/")[0]


def read_results(
    path: Path, topics: dict[str, str], drops: DropCounter
) -> Iterator[tuple[float, str, Any]]:
    """Seconds since the bag's first message, the message's name, and the message as it is today."""
    names = {topic: name for name, topic in topics.items()}
    with closing(Bag(path)) as bag:
        for recorded in bag.read(names):
            seconds = (recorded.time - bag.start_time) / 1e9
            try:
                data = migrate(bag.topics[recorded.topic], recorded.cdr())
            except BadFrameError as error:
                drops.add(f"{recorded.topic} at {seconds:.3f} s: {error}")
                continue
            message = own_types().deserialize_cdr(data, recorded.type_name)
            yield seconds, names[recorded.topic], message
