"""What caddian_node would have made of a recording."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dare_ros.caddian.grammar import read_back
from dare_ros.caddian.interpreter import Interpreter, InterpreterSettings
from dare_ros.caddian.reports import Command, Status
from dare_ros.signs.action import Action
from onboard_common.bags.own_messages import make_message, own_types
from onboard_common.bags.result_bag import ResultBag
from onboard_common.sources import Shot


@dataclass(frozen=True)
class Entry:
    seconds: float  # since the recording's start
    text: str

    def __str__(self) -> str:
        return f"{self.seconds:8.1f} s  {self.text}"


class DiveLog:
    """Lists the commands and refusals, and writes the node's topics to `results`."""

    def __init__(self, settings: InterpreterSettings, results: ResultBag | None) -> None:
        self._interpreter, self._results = Interpreter(settings), results
        self._shown: Status | None = None
        self.commands = 0
        self.entries: list[Entry] = []

    def add(self, shot: Shot, action: Action) -> Command | None:
        """Returns a command on the pair that ends it. Still pictures cannot be timed."""
        if shot.stamp is None or shot.elapsed is None:
            return None
        seconds = shot.elapsed
        score = float(np.float32(action.score))  # as DiverAction carries it
        command = self._interpreter.update(shot.stamp, action.label, score, action.accepted)
        if command:
            self.commands += 1
            text = f"{read_back(command.orders)} (confidence {command.confidence:.2f})"
            self.entries.append(Entry(seconds, f"command {self.commands}: {text}"))
            self._write("/diver/command", "DiverCommand", _command_fields(command, self.commands))
        status = self._interpreter.status
        if status != self._shown:
            if status.refusal and not (self._shown and self._shown.refusal == status.refusal):
                self.entries.append(Entry(seconds, status.text))
            self._shown = status
            self._write("/diver/status", "DiverStatus", _status_fields(status))
        return command

    def _write(self, topic: str, name: str, fields: dict[str, Any]) -> None:
        if self._results:
            self._results.write(topic, name, **fields)


def _command_fields(command: Command, number: int) -> dict[str, Any]:
    codes = own_types().types["onboard_vision/msg/DiverOrder"]
    orders = [
        make_message(
            "DiverOrder",
            action=getattr(codes, order.action.upper()),
            numbers=np.array(order.numbers, np.uint32),
            here=order.here,
            name=order.action,
        )
        for order in command.orders
    ]
    return {"id": number, "orders": orders, "confidence": command.confidence}


def _status_fields(status: Status) -> dict[str, Any]:
    return {
        "state": int(status.state),
        "refusal": int(status.refusal),
        "signs": list(status.signs),
        "read_back": status.read_back,
        "text": status.text,
        "message_id": 0,
    }
