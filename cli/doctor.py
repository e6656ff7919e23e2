"""Describe this installation and test its models, as text to paste into a bug report."""

import argparse
from typing import Any

from ..jobs.models import doctor
from ..options import COMPUTE
from .common import add_flags, with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, COMPUTE)


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    return with_progress(doctor.examine(vars(arguments)))


def describe(report: dict[str, Any]) -> str:
    return doctor.as_text(report)
