import asyncio

from ocrserve.pipeline.window import Lane, PageWindow


async def test_background_lanes_wait_and_cancelled_waiters_cost_no_slot():
    window, release, order = PageWindow(1), asyncio.Event(), []

    async def use(name, lane):
        async with window.slot(lane):
            order.append(name)
            await release.wait()

    job, request = Lane(background=True), Lane()
    queue = [("first", job), ("job", job), ("gone", request), ("request", request)]
    tasks = [asyncio.create_task(use(name, lane)) for name, lane in queue]
    await asyncio.sleep(0)
    tasks[2].cancel()
    release.set()
    await asyncio.gather(*tasks, return_exceptions=True)
    await use("last", request)
    assert order == ["first", "request", "job", "last"]


async def test_waiter_cancelled_just_as_its_turn_comes_gives_the_slot_back():
    window, lane = PageWindow(1), Lane()

    async def use():
        async with window.slot(lane):
            pass

    async with window.slot(lane):
        waiter = asyncio.create_task(use())
        await asyncio.sleep(0)
    waiter.cancel()
    await asyncio.gather(waiter, return_exceptions=True)
    await use()
    assert lane.running == 0


async def test_owners_take_turns_however_many_documents_they_have():
    window, order = PageWindow(1), []

    async def use(lane):
        async with window.slot(lane):
            order.append(lane.owner)
            await asyncio.sleep(0)

    requests = [Lane(owner="busy") for _ in range(6)]
    job = Lane(background=True, owner="new")
    await asyncio.gather(*map(use, [*requests, job, job]))
    assert order == ["busy", "busy", "new", "busy", "new", "busy", "busy", "busy"]
