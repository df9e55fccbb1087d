"""How a check can end."""

PASS = "pass"
VIOLATION = "violation"
WRONG_RESULT = "wrong-result"
CALIBRATION_FAILURE = "calibration-failure"
INCOMPLETE = "incomplete"
CALIBRATED = "calibrated"
