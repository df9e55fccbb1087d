// A native probe for `calibrate run`.
//
//   c++ -O2 -std=c++17 -pthread probe.cpp -o probe
//   calibrate run --size 1:1000000 -- ./probe            # a pass
//   calibrate run --size 1:1000000 -- ./probe --locked   # a violation

#include <atomic>
#include <chrono>
#include <cstdint>
#include <future>
#include <iostream>
#include <mutex>
#include <string>
#include <thread>

using Clock = std::chrono::steady_clock;

// The runtime under test: it stores a result, and runs tasks under a lock.
struct Runtime {
    std::mutex lock;
    std::atomic<long long> result{0};

    std::future<void> launch(long long tasks) {
        return std::async(std::launch::async, [this, tasks] {
            std::lock_guard<std::mutex> held(lock);
            volatile std::uint64_t state = 1;  // volatile, so that the loop is not folded away
            for (long long step = 0; step < tasks * 1000; ++step) state = state * 31 + 7;
        });
    }

    long long read(bool locked) {
        std::unique_lock<std::mutex> held(lock, std::defer_lock);
        if (locked) held.lock();
        return result;
    }
};

// What follows a key. Enough for this flat line; keys that we don't ask for are ignored.
static std::string field(const std::string& line, const std::string& key) {
    const auto colon = line.find(':', line.find('"' + key + '"'));
    return line.substr(line.find_first_not_of(' ', colon + 1));
}

static long long ns(Clock::time_point from, Clock::time_point to) {
    return std::chrono::duration_cast<std::chrono::nanoseconds>(to - from).count();
}

static bool pending(const std::future<void>& successor) {
    return successor.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
}

int main(int argc, char** argv) {
    const bool locked = argc > 1 && std::string(argv[1]) == "--locked";
    Runtime runtime;
    for (std::string line; std::getline(std::cin, line);) {
        const bool idle = field(line, "idle")[0] == 't';
        const std::chrono::nanoseconds lead(std::stoll(field(line, "lead_ns")));
        runtime.result = std::stoll(field(line, "token"));

        const auto start = Clock::now();
        const auto successor = runtime.launch(idle ? 0 : std::stoll(field(line, "size")));
        if (idle) successor.wait();
        const auto launched = Clock::now();
        std::this_thread::sleep_for(lead);
        const bool before = pending(successor);
        const auto began = Clock::now();
        const long long value = runtime.read(locked);
        const auto ended = Clock::now();
        const bool after = pending(successor);
        successor.wait();
        const auto drained = Clock::now();

        std::cout << std::boolalpha << "CALIBRATE {\"launch_ns\": " << ns(start, launched)
                  << ", \"lead_ns\": " << ns(launched, began)
                  << ", \"read_ns\": " << ns(began, ended)
                  << ", \"remaining_ns\": " << ns(ended, drained)
                  << ", \"pending_before\": " << before << ", \"pending_after\": " << after
                  << ", \"value\": " << value << "}" << std::endl;  // endl flushes
    }
}
