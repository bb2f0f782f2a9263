"""Measure the Temporal server at the given address, and print the figures as JSON. Runs in the peers' virtualenv."""

import asyncio
import json
import sys
import time
import uuid
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import Worker

import latency

JOBS = 300
IN_FLIGHT = 50
STEPS = 3
QUEUE = "jobs"


@activity.defn
async def step() -> float:
    return time.monotonic()


@workflow.defn
class Job:
    @workflow.run
    async def run(self) -> float:
        """Return when the first step started."""
        limit = timedelta(seconds=60)
        starts = [await workflow.execute_activity(step, start_to_close_timeout=limit) for _ in range(STEPS)]
        return starts[0]


async def run_job(client: Client) -> float:
    return await client.execute_workflow(Job.run, id=str(uuid.uuid4()), task_queue=QUEUE)


async def submit_to_start(client: Client, pause: float) -> float:
    await asyncio.sleep(pause)
    submitted = time.monotonic()
    return await run_job(client) - submitted


async def jobs_per_second(client: Client) -> float:
    slots = asyncio.Semaphore(IN_FLIGHT)

    async def run_in_slot() -> None:
        async with slots:
            await run_job(client)

    start = time.monotonic()
    await asyncio.gather(*(run_in_slot() for _ in range(JOBS)))
    return JOBS / (time.monotonic() - start)


async def main(address: str) -> None:
    client = await Client.connect(address)
    async with Worker(client, task_queue=QUEUE, workflows=[Job], activities=[step]):
        await run_job(client)  # Waits until the worker is polling.
        # Latency comes first, while the server has no backlog.
        figures = latency.summarise([await submit_to_start(client, pause) for pause in latency.pauses()])
        figures["jobs_per_second"] = await jobs_per_second(client)
    print(json.dumps(figures))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
