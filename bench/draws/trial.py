"""Makes one draw, checks our result, and times it beside the peers."""

import itertools
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

import gpulane
from bench.draws import checks
from bench.draws.case import Case
from bench.draws.device import ON_HOST, Device
from bench.draws.dice import Dice, by
from bench.draws.families import FAMILIES
from bench.draws.options import Options
from bench.draws.request import Request

SAMPLES = 3
# One sample of work that takes so long is enough.
SLOW_MILLISECONDS = 200
# Peers may sum in float32, or round to 16 bits on the way.
PEERS_TOLERANCE = 1e-2
MAX_ATTEMPTS = 20


class Draw(NamedTuple):
    """All that decides a case, so that none depends on another."""

    seed: int
    number: int
    mib: tuple[float, float]

    @property
    def family(self) -> str:
        return str(np.random.default_rng([self.seed, self.number]).choice(list(FAMILIES)))

    def case(self, xp: Any, attempt: int = 1) -> Case:
        dice = Dice([self.seed, self.number, attempt], xp, self.mib)
        case = FAMILIES[self.family](dice)
        x = case.arrays[0]
        case.name += f"; {by(x.shape)} {x.dtype}, {dice.kind}"
        return case


def chosen_draws(options: Options, default_mib: tuple[float, float]) -> list[Draw]:
    if unknown := set(options.families or []) - set(FAMILIES):
        raise SystemExit(f"{', '.join(unknown)}: a family is one of {', '.join(FAMILIES)}")
    numbers = options.numbers or range(options.draw_count)
    draws = [Draw(options.seed, number, options.mib or default_mib) for number in numbers]
    if not (draws := [x for x in draws if x.family in (options.families or FAMILIES)]):
        raise SystemExit("these flags leave no draw")
    return draws


@dataclass
class Outcome:
    draw: Draw
    work: str = ""
    algorithm: str = ""
    milliseconds: float = 0
    # Their milliseconds.
    peers: dict[str, float] = field(default_factory=dict)
    target: float | None = None
    # Why ours is wrong, or could not be measured.
    failure: str = ""
    notes: list[str] = field(default_factory=list)

    @property
    def fastest(self) -> str:
        return min(self.peers, key=lambda name: self.peers[name])

    @property
    def ratio(self) -> float:
        return self.peers[self.fastest] / self.milliseconds


def try_draw(draw: Draw, device: Device, planner: gpulane.Client) -> Outcome:
    """An error goes in the outcome, so that it does not stop the other draws."""
    outcome = Outcome(draw)
    try:
        for attempt in itertools.count(1):
            Trial(draw.case(device.on.xp, attempt), device, planner, outcome).run()
            if outcome.peers or outcome.failure:
                break
            if attempt == MAX_ATTEMPTS:
                raise RuntimeError(f"no peer served any of {attempt} cases")
            outcome.notes.append(f"drawn again, since no peer serves {outcome.work}")
    except Exception as error:
        outcome.failure = summary_of(error)
    return outcome


class Trial:
    def __init__(
        self, case: Case, device: Device, planner: gpulane.Client, outcome: Outcome
    ) -> None:
        outcome.work, outcome.target = case.name, case.target
        self._case, self._device, self._outcome = case, device, outcome
        self._request = Request(case, planner)

    def run(self) -> None:
        expected = self._right_answer()
        self._time_peers(expected)
        self._device.release()
        self._outcome.failure = self._fault(self._time_ours(), expected)

    def _right_answer(self) -> list[Any]:
        on = self._device.on
        try:
            return checks.right_answer(self._case, on, self._case.arrays, self._request.dtypes)
        except Exception:
            if on is ON_HOST:
                raise
        return self._answer_from_host()

    def _answer_from_host(self) -> list[Any]:
        arrays = [self._device.to_host(x) for x in self._case.arrays]
        answer = checks.right_answer(self._case, ON_HOST, arrays, self._request.dtypes)
        return [self._device.on.xp.asarray(x) for x in answer]

    def _fault(self, results: list[Any], expected: list[Any]) -> str:
        """Where we and CuPy disagree, NumPy and SciPy decide."""
        on = self._device.on
        if not (words := checks.fault(on.xp, self._case, results, expected)) or on is ON_HOST:
            return words
        self._outcome.notes.append(f"checked on the host, since beside CuPy's doubles {words}")
        return checks.fault(on.xp, self._case, results, self._answer_from_host())

    def _time_peers(self, expected: list[Any]) -> None:
        """One whose result differs still counts. To leave it out could only flatter us."""
        xp, notes = self._device.on.xp, self._outcome.notes
        for peer in self._device.peers(self._case, self._request.dtypes):
            try:
                milliseconds, results = self._device.time(peer)
                results = [peer.convert(x) for x in results]
            except Exception as error:
                notes.append(f"{peer.name} is skipped: {summary_of(error)}")
                continue
            self._outcome.peers[peer.name] = milliseconds
            if words := checks.fault(xp, self._case, results, expected, PEERS_TOLERANCE):
                notes.append(f"{peer.name} counts, though {words}")

    def _time_ours(self) -> list[Any]:
        outputs = self._request.outputs(self._device.on.xp)
        samples = [self._request.measure(outputs, self._device.repeats)]
        while len(samples) < SAMPLES and samples[0].milliseconds < SLOW_MILLISECONDS:
            samples.append(self._request.measure(outputs, self._device.repeats))
        median = sorted(samples)[len(samples) // 2]
        self._outcome.milliseconds, self._outcome.algorithm = median.milliseconds, median.algorithm
        return self._request.results(outputs, median)


def summary_of(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:160]}"
