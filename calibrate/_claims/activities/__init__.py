"""`runs_concurrently`, in its three forms.

Trial.together   `pairs`
Trial.at_once    `runs_concurrently`, which builds on `pairs`, and has the claim's row
Trial.call       `fan_out`, which uses the instrument of `timed_calls`
"""
