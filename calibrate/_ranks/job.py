"""What this process knows about the job that it is a rank of. Imports nothing heavy."""

from __future__ import annotations

from typing import TYPE_CHECKING

from calibrate._model.errors import CALIBRATION_FAILURE_STATUS, worst_status

if TYPE_CHECKING:
    from calibrate._ranks.channel import Channel

channels: list[Channel] = []  # closed; one for each group that a check has used
deserted: list[Channel] = []  # the channels in which some rank has already ended its test run

_STRAGGLER_SECONDS = 3600  # the others may have tests left to run


def agree_on_exit_status(status: int) -> int:
    """This rank's exit status, with 75 turned into 1 if any rank had a real failure.

    Launchers combine statuses in their own ways: MPICH ORs them, and 1 | 75 is 75.
    """
    statuses = [status]
    # Twice, so that a failure also crosses from one group to another that overlaps it.
    for channel in channels * min(len(channels), 2):
        if channel in deserted or not channel.is_usable():
            continue
        try:
            channel.open(_STRAGGLER_SECONDS)
            answers = channel.exchange({"exit": worst_status(statuses)}, _STRAGGLER_SECONDS)
        except TimeoutError:
            answers = [{}]
        finally:
            channel.close()
        if not all("exit" in answer for answer in answers):
            deserted.append(channel)
        statuses += [answer.get("exit", 1) for answer in answers]
    channels.clear()
    deserted.clear()
    return worst_status(statuses) if status == CALIBRATION_FAILURE_STATUS else status
