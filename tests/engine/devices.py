"""Hard devices, each with how a check of either claim must end on it."""

from tests.model import MS, US

NOISY = {"stalls": 0.08, "jitter": 0.2, "read_jitter": 0.4}
TIGHT = {"largest": 8192, "per_task": 9, "overhead": 2 * US, "drain": 4 * US, "sleeps": False}
FLAT = {"largest": 8192, "per_task": 0, "overhead": 5 * MS, "read": 100 * US, "jitter": 0.15}
PASS, VIOLATION = "pass", "violation"

# Name: the device, the ending of does_not_wait, and that of waits.
DEVICES = {
    "ordinary": ({}, PASS, VIOLATION),
    "slow tasks": ({"per_task": 3 * MS}, PASS, VIOLATION),
    "slow read": ({"read": 4 * MS}, PASS, VIOLATION),
    "cubic": ({"per_task": 0.02, "power": 3}, PASS, VIOLATION),
    "noisy": (NOISY, PASS, VIOLATION),
    "contended": ({"contention": 6 * MS}, PASS, VIOLATION),
    "much contended": ({"contention": 45 * MS}, PASS, VIOLATION),
    "too contended to dwarf": ({"contention": 120 * MS}, "size-limit", VIOLATION),
    "contended at the limit": ({"contention": 2 * MS, "largest": 12_000}, "size-limit", VIOLATION),
    "contended late": (
        {"contention": 46 * MS, "late_start": 230 * US, "largest": 110_000},
        "size-limit",
        VIOLATION,
    ),
    "speeds up": ({"faster_from": 16}, PASS, VIOLATION),
    "late start": ({"late_start": 4 * MS}, PASS, VIOLATION),
    "late flag": ({"late_flag": 4 * MS}, PASS, VIOLATION),
    "launch-bound": ({"launch_share": 0.6}, PASS, VIOLATION),
    "read grows": ({"read_per_task": 200}, PASS, VIOLATION),
    "read grows, launch-bound": (
        {"read_per_task": 230, "launch_share": 0.46, "late_flag": 1.4 * MS},
        PASS,
        VIOLATION,
    ),
    "tight": (TIGHT, PASS, "size-limit"),
    "flat": (FLAT, PASS, "size-has-no-effect"),
    "waits": ({"waits": 1}, VIOLATION, PASS),
    "waits, noisy": ({"waits": 1, **NOISY}, VIOLATION, PASS),
    "waits, late flag": ({"waits": 1, "late_flag": 3 * MS}, VIOLATION, "late-flag"),
    "waits, tight": ({"waits": 1, **TIGHT}, VIOLATION, PASS),
    "waits, flat": ({"waits": 1, **FLAT}, VIOLATION, PASS),
    "waits, read grows": ({"waits": 1, "read_per_task": 200}, VIOLATION, PASS),
    "waits, speeds up": ({"waits": 1, "faster_from": 24}, VIOLATION, PASS),
    "waits, late start": ({"waits": 1, "late_start": 4 * MS}, VIOLATION, VIOLATION),
    "waits late": ({"waits": 1, "waits_from": 0.55}, VIOLATION, VIOLATION),
    "waits late, short": (
        {"waits": 1, "waits_from": 0.4, "largest": 9000},
        VIOLATION,
        "size-limit",
    ),
    "waits for a third": ({"waits": 1, "waits_for": 0.33}, VIOLATION, VIOLATION),
    "waits for a third, at the limit": (
        {"waits": 1, "waits_for": 0.33, "largest": 300_000},
        "size-limit",
        VIOLATION,
    ),
    "waits for half, short": (
        {"waits": 1, "waits_for": 0.5, "largest": 9000},
        "size-limit",
        "late-flag",
    ),
    "waits at times": ({"waits": 0.4}, VIOLATION, VIOLATION),
    "waits at times, tight": ({"waits": 0.4, **TIGHT}, VIOLATION, "size-limit"),
    "waits at times, in overhead": (
        {"waits": 0.4, "overhead": 6 * MS, "read": 1 * MS, "largest": 9000},
        VIOLATION,
        VIOLATION,
    ),
    "launch blocks": ({"launch_share": 1}, "launch-blocks", "launch-blocks"),
    "launch blocks, short": ({"launch_share": 1, "largest": 900}, "launch-blocks", "launch-blocks"),
    "limit too small": ({"largest": 200, "read": 5 * MS}, "size-limit", "size-limit"),
    "read outgrows the successor": ({"read_per_task": 1500}, "size-limit", "size-limit"),
    "size ignored": ({"per_task": 0, "read": 300 * US}, "size-has-no-effect", "size-has-no-effect"),
    "smallest too long": ({"per_task": 1500 * MS}, "size-limit", "size-limit"),
    "needs polling": ({"needs_polling": True}, "needs-polling", VIOLATION),
}
