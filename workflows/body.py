"""From a few settings, or a seed, to a rigged human."""

from ..bodies.human.design import Design
from ..options import Values
from ..progress import Job, Progress
from .base import Destination, Result, Workflow


class AddHuman(Workflow[Design]):
    def __init__(self, values: Values, to: Destination) -> None:
        """`values` are those of `options.BODY`."""
        super().__init__(to)
        self.design = Design.from_options(values)

    def run(self) -> Job[Design]:
        self.to.check_human()
        yield Progress("Shaping the body", 0, 0)
        return self.design

    def deliver(self, made: Design, to: Destination) -> Result:
        result = to.deliver_human(made)
        result.report |= made.facts()
        return result
