"""Gives a parser the flags of a table in `jobs.flags`."""

import argparse
from collections.abc import Mapping

from ..jobs.flags import Flag


def add_flags(parser: argparse.ArgumentParser, flags: Mapping[str, Flag]) -> None:
    for name, flag in flags.items():
        if name == "in_place":  # It is among the flags of every output.
            continue
        option = "--" + name.replace("_", "-")
        if flag.kind is bool:
            parser.add_argument(option, action="store_true", help=flag.help)
        else:
            count = None if flag.count == 1 else flag.count
            parser.add_argument(option, type=flag.kind, nargs=count, metavar=flag.metavar, help=flag.help)
