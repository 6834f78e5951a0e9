"""Read a YAML file that a user wrote, and report its mistakes by line."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from onboard_common.errors import InputError

MAX_BYTES = 2**18
MAX_VALUES = 20000  # aliases can make a small file stand for a huge one

Place = tuple[str | int, ...]  # the keys and list indices that lead to a value


class YamlFile:
    """A parsed YAML file that remembers the line of each value.

    Attributes:
        content: Nested dicts, lists and strings. Nothing is converted to a number or a boolean, so
            a name such as `no` or `01` stays as it was written.
    """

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
            raise InputError(f"{path}, {_describe_syntax_error(error)}") from None
        except yaml.reader.ReaderError as error:
            line = text[: error.position].count(b"\n") + 1
            raise InputError(f"{path}, line {line}: not UTF-8 text ({error.reason})") from None

    def _convert(self, node: yaml.Node, place: Place) -> Any:
        """Turn a YAML node into dicts, lists and strings, and record the line of each part."""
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
        """Return an error that names the line of `place`, or of its nearest parent in the file."""
        while place not in self._lines:
            place = place[:-1]
        keys = [each for each in place if isinstance(each, str)]
        where = f"{'.'.join(keys)}: " if keys else ""
        return InputError(f"{self._path}, line {self._lines[place]}: {where}{cause}")

    def first_problem(self, error: ValidationError) -> InputError:
        """Return pydantic's first complaint about `content`, in plain words and with its line."""
        # A misspelt key is both unknown and missing. The unknown one has a line to point to.
        problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        causes = {
            "extra_forbidden": "no such key",
            "missing": f"{problem['loc'][-1]} is missing",
            "string_pattern_mismatch": "a name is one word",
            "dict_type": "expected `name: value` pairs, or {}",
            "model_type": "expected `name: value` pairs, or {}",
            "tuple_type": "expected a list, as [a, b]",
        }
        return self.error(problem["loc"], causes.get(problem["type"], problem["msg"]))


def _describe_syntax_error(error: yaml.MarkedYAMLError) -> str:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    first_line = error.context_mark.line + 1 if error.context_mark else line
    context = f" ({error.context} from line {first_line})" if first_line != line else ""
    return f"line {line}: {error.problem}{context}"
