"""Every figure that a decision turns on, with its reason. Times are nanoseconds."""

US, MS, S = 1_000, 1_000_000, 1_000_000_000

# --- Measuring the baseline
WARM_UP_TRIALS = 2  # lazy loading and cold caches spoil the first calls
IDLE_TRIALS = 5  # the median and upper quartile then survive one stall
IDLE_TRIALS_AT_LIMIT = 12  # with no window to spare, the idle read's spread matters too
MEDIAN_OF = 3  # the fewest samples that outvote a stall
RECENT = 7  # a window is the median of this many trials, so that it follows a clock ramp
USUAL_READ = 2  # a read within this factor of the idle read has not been held up
USUAL_READ_AT_MOST = 4  # however widely idle reads are spread
CACHED_WINDOWS = 5  # times `trials` of a profile's window must fit in the time limit
PROFILE_AGREES = 3  # single samples differ this much on an unchanged device
PROFILE_DRIFT = 2  # a window further than this factor from the profile's has changed

# --- Choosing the window
SHORTEST_WINDOW = 500 * US  # a sleep cannot place a read in much less
SHORTEST_WINDOW_FOR_WAITS = 20 * MS  # in less, a lost time slice passes for a wait
OVERHEAD_MULTIPLE = 8  # late starts and late flags hide in the overhead
SMALLEST_MULTIPLE = 3  # shows that the size has an effect, without trusting a fit
SHORTEST_TRIALS = 0.1  # the share of the trials that shows how long the work alone takes
QUEUEING_SHARE = 0.4  # of the window; jitter alone seldom makes those that much shorter
LEAST_AIM = 4  # a smaller margin leaves no room to spread the reads
LEAST_MARGIN = 2  # below this a read that waits and one that does not end together
HEADROOM = 1.5  # over margin * read, so that jitter does not cost the margin
NEAR_ENOUGH = 0.75  # of the target; with HEADROOM, the margin is still reached
OVERSHOOT = 3  # a window this many times the target is worth a trial to shrink
SIZE_STEP = 8  # the most that a size grows between two trials, without a profile
STEEPEST = 3  # until measured, assume that duration may grow as size ** 3
TRUSTED_STEP = 2.5  # times the step that allows, once the exponent has been measured
CEILING, LOWEST_CEILING = 0.85, 0.35  # of max_window, on a steady device and on a jittery one
WATCHDOG = 2  # times max_window, which a successor should stay under...
WATCHDOG_SIGMAS = 5.5  # ...by this much of its jitter, itself roughly known
JITTER_SHOWS = 10 * MS  # in shorter trials, stalls drown the device's own jitter
WORTHWHILE_GROWTH = 1.15  # a smaller step is lost in jitter
BLOCKED = 100 * MS  # no runtime runs this much work inline by choice
SEARCH_TRIALS = 25  # settings tried for one target, with several knobs

# --- Placing the reads
SPREAD = 0.75  # of the window, since some reads wait only late in it
SPREAD_IN_OVERHEAD = 0.9  # where a late start may fill most of the window
EARLIEST_SLEEP = 1 / 200  # of the window: at its start, yet after a sleep that can be timed
AT_ONCE_FOR_WAITS = 3  # every third synchronize follows the launch at once
ROOM_FOR_READS = 3  # read latencies left after the latest lead

# --- Weighing the reads
SHORT_READ = 10  # a clean read takes at most one part in this of the window, or in `margin`
TIME_TO_SPARE = 0.05  # of the window; less after a read may be only a late flag
LATE_FLAG = 2  # overheads that may be left after a read that did wait...
LATE_FLAG_AT_MOST = 0.25  # ...up to this share of the window
FORGIVENESS = 0.4  # extra clean reads for each suspect one, as a share of `trials`: 20, 28, 36
LONG_FORGIVENESS = 4  # times that, for a suspect read too long to be a time slice
OVERRUN = 1.5  # windows; a longer read did more than wait for the successor
STALL_TRIALS = 40  # idle reads that show whether reads stall that long by themselves
SUSPECTS = 3  # suspect reads that end a round
MISSES = 4  # reads that tell nothing, beyond one for each that tells something, end a round
MISSES_AT_LIMIT = 3  # for each read that tells something, where there is no larger window
HOPELESS = 5  # times `trials` still owed, when forgiving stops...
HOPELESS_SUSPECTS = 20  # ...and enough suspect reads for any pattern to have shown
LONG = 200 * MS  # well past scheduler time slices and CPU quota periods
LONG_HEADROOM = 1.25  # so that jitter does not leave the reads just short of LONG
LONG_READS_FOR_WAITS = 2  # reads that must last as long as a LONG window

# --- Accusing
TRIAL_AFTER_TRIAL = 10  # reads that must end with the successor, where windows are short...
NEARLY_ALL = 0.85  # ...and their share of the reads
SEVERAL_IDLE_READS = 3  # what each of those must cost
READS_ALIKE = 6  # reads that must have the same delay, or the same share of the time left...
ALIKE = 0.25  # ...within this fraction of it
STRETCHED = 1.5  # times its size's window: a trial that had a stall
FOLLOWS, PLATEAU = 0.85, 0.25  # d log(delay) / d log(time left): 1 for a wait, 0 for contention
AS_LONG = 0.6  # a control this close to the accusing reads speaks against them
ABOUT_AS_SLOW = 1 / 3  # a read this close to them beside a spinning thread is contention
TIME_SLICE = 10 * MS  # about the longest turn on a core, and two with the GIL
SHORTEST_SLEEP = 60 * US  # just over the timer slack, so that it is a real sleep
GIL_TURN = 4 * MS  # just under the interpreter's switch interval
CROWDED_TRIALS = 4  # a thread that shares our core loses every race for the GIL, so try again
DELAYED_SLEEP = 1 * MS  # far over timer slack, and under a time slice or a GIL turn
BY_CHANCE = 1e-3  # Fisher's exact test, accusing reads against controls
CONTROLS_PER_READ, MOST_CONTROLS = 6, 50  # beyond these, a read tells more than a control
CONTROL_ROUNDS = 80  # attempts to reach that
WITNESS_TRIALS = 12  # untimed attempts to catch the stack; a read may wait only sometimes
ADVANCES_BY_ITSELF = -0.8  # correlation of lead with time left, which noise does not reach
UNPOLLED_SLEEPS = (0, 2 * TIME_SLICE, BLOCKED)  # at least; they also last 2, 4 and 8 windows

# --- Gates
GATE_DEADLINES = (25 * MS, LONG, 300 * MS)  # a time slice, then twice well past one
GATE_DEADLINE_FOR_WAITS = 5 * MS  # paid in every trial; two LONG ones rule out time slices
GATE_PROOF = 3  # an unheld successor ends within this many of its own windows...
GATE_PROOF_SLACK = 200 * US  # ...and a thread's wake-up
