"""The entry point."""

from dare_ros.cli.classify import classify
from dare_ros.cli.parse import parse
from onboard_common.command_line import new_app, run_app


def main() -> None:
    app = new_app("Read a diver's signs and commands.")
    for command in (classify, parse):
        app.command()(command)
    run_app(app)
