"""Turns the user's choice of device, precision and threads into back ends."""

from dataclasses import dataclass

from ..options import COMPUTE, Values, fields_from
from .cpu import native
from .cpu.cores import physical_cores, processors
from .cpu.native_backend import NativeBackend
from .cpu.numpy_backend import NumpyBackend
from .ops import Backend

WORTH_A_GPU = 1000  # GFLOP: a clip by Kimodo or a photo by SAM 3D Body, and far more than a clip by the starter.
_gpu_failures: set[str] = set()


@dataclass(frozen=True)
class Compute:
    """Where and how networks run. The constructor checks the choices."""

    device: str = "auto"
    precision: str = "auto"
    threads: int | None = None

    @classmethod
    def from_options(cls, values: Values) -> "Compute":
        return cls(**fields_from(COMPUTE, values, cls))

    def __post_init__(self) -> None:
        for name, option in COMPUTE.items():
            option.check(getattr(self, name))
        if self.device == "cpu":
            native.library()

    def warnings(self) -> list[str]:
        """Call before and after a job. Each GPU failure is reported once."""
        problem = native.problem() if self.device in ("auto", "gpu") else None
        failures = [f"The GPU could not be used ({cause}), so the CPU ran instead." for cause in list(_gpu_failures)]
        _gpu_failures.clear()
        return ([f"{problem} numpy runs instead, which is slower."] if problem else []) + failures

    def backend(self, fast: bool, gigaflop: float = 0, streamed: float = 0) -> Backend:
        """A back end with no quicker arithmetic than F32 is exact even when `fast` is asked for.

        `gigaflop` is the size of the work, and `streamed` the gigabytes of weights that it uses only once. On `auto`,
        small work is done before a GPU would have started.
        """
        if self.device == "gpu" or (self.device == "auto" and gigaflop >= WORTH_A_GPU):
            from .gpu import shared

            cpu, work = self._cpu(fast=False), (gigaflop, streamed) if self.device == "auto" else None
            if gpu := shared.backend(fast, cpu, _gpu_failures.add, work):
                return gpu
        return self._cpu(fast)

    def native_threads(self) -> int:
        """0 if numpy runs instead. More threads than processors would only wait for each other."""
        if self.device == "numpy" or native.problem():
            return 0
        return min(self.threads or min(physical_cores(), 32), processors())

    def _cpu(self, fast: bool) -> Backend:
        return NativeBackend(threads, fast) if (threads := self.native_threads()) else NumpyBackend()
