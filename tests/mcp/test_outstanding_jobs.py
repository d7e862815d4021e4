import asyncio

import pytest

from terret.mcp.tools import ToolFailedError, Tools


def test_outstanding_jobs_are_bounded_and_stay_so_until_a_result_arrives():
    async def cut_off(_):
        return 1, "The command was cut off."

    jobs = [f"{number:08x}" for number in range(32)]
    tools = Tools(cut_off, None, "agent", list, unreported=list(jobs))
    for action, message in [("wait", "cut off"), ("cancel", "cut off"), ("start", "32 jobs are outstanding")]:
        with pytest.raises(ToolFailedError, match=message):
            asyncio.run(tools.job(action, command="true", id=jobs[0]))
    assert tools.unreported == jobs
