"""Describe this installation and test its models, as text to paste into a bug report."""

import argparse
from typing import Any

from ..jobs.models import doctor
from .common import add_compute_arguments, compute_of, with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_compute_arguments(parser)


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    return with_progress(doctor.examine(compute_of(arguments)))


def describe(report: dict[str, Any]) -> str:
    return doctor.as_text(report)
