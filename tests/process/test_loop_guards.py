import asyncio

import pytest

from calibrate._process.patches import unseen_by_loop_guards


def test_a_decorated_function_that_calls_itself_and_fails_gives_the_loop_back():
    seen = []

    @unseen_by_loop_guards()
    def descend(depth):
        seen.append(asyncio.events._get_running_loop())
        return descend(depth - 1) if depth else 1 / depth

    async def main():
        loop = asyncio.get_running_loop()
        with pytest.raises(ZeroDivisionError):
            descend(1)
        assert asyncio.get_running_loop() is loop

    asyncio.run(main())
    assert seen == [None, None]
