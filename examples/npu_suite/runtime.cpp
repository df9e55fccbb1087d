// A stand-in for an NPU runtime. One call launches, reads and drains, and times each step, so
// that no Python runs inside the window.
//
// NPU_FAULT=read-waits makes the read wait for the successor, and NPU_FAULT=launch-blocks makes
// the launch do so.

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <future>
#include <string>
#include <thread>

namespace {

using Clock = std::chrono::steady_clock;

int runs_left = 128;  // the device gives a process no more than this
volatile std::int64_t device_memory = 0;

std::int64_t ns(Clock::time_point from, Clock::time_point to) {
    return std::chrono::nanoseconds(to - from).count();
}

}  // namespace

struct Timing {
    std::int64_t launch_ns, lead_ns, read_ns, remaining_ns, pending_before, pending_after, value;
};

// Returns false once the process has used up its runs.
extern "C" bool time_a_read(std::int64_t tasks, bool idle, std::int64_t lead_ns,
                            std::int64_t token, Timing* timing) {
    if (runs_left-- <= 0) return false;
    const char* variable = std::getenv("NPU_FAULT");
    const std::string fault = variable ? variable : "";
    device_memory = token;

    const auto start = Clock::now();
    // The device works without using the host's cores, at 10 us a task.
    const auto run = std::async(std::launch::async, [=] {
        std::this_thread::sleep_for(std::chrono::microseconds(idle ? 0 : 10 * tasks));
    });
    const auto pending = [&] {
        return run.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
    };
    if (idle || fault == "launch-blocks") run.wait();
    const auto launched = Clock::now();

    std::this_thread::sleep_for(std::chrono::nanoseconds(lead_ns));
    const bool before = pending();
    const auto began = Clock::now();
    if (fault == "read-waits") run.wait();
    const std::int64_t value = device_memory;
    const auto ended = Clock::now();
    const bool after = pending();
    run.wait();

    *timing = {ns(start, launched),     ns(launched, began), ns(began, ended),
               ns(ended, Clock::now()), before,              after,
               value};
    return true;
}
