"""How submit-to-start is sampled and summarised, alike for every peer."""

import math
import random

SAMPLES = 100


def pauses() -> list[float]:
    """Seconds of idleness before each job. They vary, so that submits do not fall in step with a polling worker."""
    generator = random.Random(0)
    return [generator.uniform(0, 0.1) for _ in range(SAMPLES)]


def summarise(seconds: list[float]) -> dict[str, float]:
    ordered = sorted(seconds)
    return {f"start_p{rank}_ms": 1000 * ordered[math.ceil(len(ordered) * rank / 100) - 1] for rank in [50, 99]}
