"""A YAML file that a user wrote, with errors that name the line."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from onboard_common.errors import InputError

MAX_BYTES = 2**18
MAX_VALUES = 20000  # aliases can make a small file stand for a huge one

Place = tuple[str | int, ...]  # the keys and list indices that lead to a value


class YamlFile:
    """`content` is dicts, lists and strings only, so that a name like `no` or `01` stays itself."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: dict[Place, int] = {(): 1}
        try:
            with path.open("rb") as file:
                text = file.read(MAX_BYTES + 1)
            if len(text) > MAX_BYTES:
                raise InputError(f"{path}: larger than {MAX_BYTES // 1024} KiB")
            root = yaml.compose(text, yaml.BaseLoader)
            self.content: Any = self._convert(root, ()) if root else None
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except RecursionError:
            raise InputError(f"{path}: nested too deeply") from None
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            begun = error.context_mark.line + 1 if error.context_mark else line
            context = f" ({error.context} from line {begun})" if begun != line else ""
            raise InputError(f"{path}, line {line}: {error.problem}{context}") from None
        except yaml.reader.ReaderError as error:
            line = text[: error.position].count(b"\n") + 1
            raise InputError(f"{path}, line {line}: not UTF-8 text ({error.reason})") from None

    def _convert(self, node: yaml.Node, place: Place) -> Any:
        if len(self._lines) > MAX_VALUES:
            raise InputError(f"{self._path}: more than {MAX_VALUES} values")
        if isinstance(node, yaml.SequenceNode):
            items = {(*place, index): item for index, item in enumerate(node.value)}
            self._lines |= {inner: item.start_mark.line + 1 for inner, item in items.items()}
            return [self._convert(item, inner) for inner, item in items.items()]
        if not isinstance(node, yaml.MappingNode):
            return node.value
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.error(place, "a key must be a name")
            inner = (*place, key.value)
            self._lines[inner] = key.start_mark.line + 1
            if key.value in mapping:
                raise self.error(inner, "given twice")
            mapping[key.value] = self._convert(value, inner)
        return mapping

    def error(self, place: Place, cause: str) -> InputError:
        """An error at `place`, or at as much of it as the file has."""
        while place not in self._lines:
            place = place[:-1]
        keys = [each for each in place if isinstance(each, str)]
        where = f"{'.'.join(keys)}: " if keys else ""
        return InputError(f"{self._path}, line {self._lines[place]}: {where}{cause}")

    def first_problem(self, error: ValidationError) -> InputError:
        """Pydantic's complaint about `content`. A misspelt key comes before what it lacks."""
        problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        causes = {
            "extra_forbidden": "no such key",
            "missing": f"{problem['loc'][-1]} is missing",
            "string_pattern_mismatch": "a name is one word",
        }
        causes |= dict.fromkeys(("dict_type", "model_type"), "expected `name: value` pairs, or {}")
        causes["tuple_type"] = "expected a list, as [a, b]"
        return self.error(problem["loc"], causes.get(problem["type"], problem["msg"]))
