// C++'s threads, futures and thread-local objects.
#include <atomic>
#include <condition_variable>
#include <future>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <vector>

#include "check.h"

static std::atomic<int> constructed, destroyed;

struct Counted {
    Counted() { constructed++; }
    ~Counted() { destroyed++; }
};

static void objects_live_once_or_once_a_thread() {
    auto shared = std::make_shared<int>(0);
    std::mutex mutex;
    std::vector<std::thread> threads;
    FOR(i, 3) threads.emplace_back([&mutex, shared] {
        static Counted once;
        thread_local Counted each;
        FOR(round, 2000) {
            auto copy = shared;
            std::lock_guard<std::mutex> lock(mutex);
            ++*copy;
        }
    });
    for (auto &thread : threads) thread.join();
    TRUE(*shared == 6000 && shared.use_count() == 1 && constructed == 4 && destroyed == 3);
}

static void futures_carry_values_and_exceptions() {
    EQ(std::async(std::launch::async, [] { return 42; }).get(), 42);
    try {
        std::async(std::launch::async, [] { throw std::runtime_error("passed on"); }).get();
        TRUE(false);
    } catch (const std::runtime_error &error) {
        TEXT(error.what(), "passed on");
    }
    std::promise<int> promise;
    TRUE(promise.get_future().wait_for(std::chrono::milliseconds(2)) == std::future_status::timeout);
}

int main() {
    EQ(GET(MPI_Init_thread, NULL, NULL, MPI_THREAD_SERIALIZED), MPI_THREAD_SERIALIZED);
    locate(WORLD);
    TRUE(std::thread::hardware_concurrency() >= 1);
    RUN(objects_live_once_or_once_a_thread());
    RUN(futures_carry_values_and_exceptions());
    int total = 1;
    std::thread([&] { MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_INT, MPI_SUM, WORLD); }).join();
    EQ(total, ranks);
    // It ends with the rank.
    std::thread([] { for (;;) std::this_thread::sleep_for(std::chrono::milliseconds(1)); }).detach();
    return end();
}
