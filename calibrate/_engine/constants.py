"""Every figure that a decision turns on, with its reason. docs/method.md derives the rates."""

from calibrate._model.units import MS, US

# --- The sequential rule
FOLLOW_UP = 0.5  # times `trials`: the further clean reads that slow ones call for, at each step
FALSE_VIOLATION = 1e-3  # the most that chance convicts, however the host stalls
HELD_RATES = (0.97, 0.5, 0.15)  # the faults that the rule bets on: always, often, now and then
CONTROL_RATES = (0.0, 0.02, 0.1)  # and the hosts: quiet, stalling rarely, stalling often
READS = 60  # repeated in one window...
MOST_CLEAN = 4  # ...count as this many single ones, since only the first is sure to be fresh

# --- What is innocent
LONG = 200 * MS  # well past scheduler time slices and CPU quota periods
TIME_SLICE = 20 * MS  # an innocent delay of d comes at most (TIME_SLICE / d) ** 2 of the time...
MOSTLY = 2 / 3  # ...and never more often than this
OVERRUN = 1.5  # windows; a longer delay did more than wait for the end
USUAL_READ = 2  # a read within this factor of the idle read has not been held up
ALIKE = 1.25  # figures within this factor are the same, given jitter
GIL_TURN = 4 * MS  # just under the interpreter's switch interval
ADVANCES = -0.8  # a correlation of lead with time left that noise does not reach

# --- Estimates
MEDIAN_OF = 3  # the fewest samples that outvote a stall
RECENT = 7  # a window is the median of this many trials, so that it follows a clock ramp

# --- Choosing the window
SHORTEST_WINDOW = 375 * US  # a sleep cannot place a read in much less
OVERHEAD_MULTIPLE = 5  # late starts, late flags and queueing for a core hide in the overhead
QUEUEING_SHARE = 0.5  # of a window; jitter alone seldom makes trials that much shorter
HEADROOM = 4 / 3  # over the least window, so that jitter does not cost it
SPREAD = 0.75  # of the window, over which single reads are placed
SIZE_STEP = 8  # the most that a size grows between two trials, without a profile
STEEPEST = 3  # until measured, assume that duration may grow as size ** 3
CEILING = 0.85  # of max_window, for the longest recent trial
PATIENCE = 40  # slow reads at one size, or settings searched, after which more will not help
CONTROLS_PER_READ = 5  # beyond these, another read tells more than another control
