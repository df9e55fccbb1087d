"""Times activities alone and side by side, for `Trial.together` and `Trial.at_once`."""
