// A throw unwinds to its catch, from the program and from the standard library.
#include <exception>
#include <fstream>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <typeinfo>
#include <vector>

#include "check.h"

static int alive;

struct Counted {
    Counted() { alive++; }
    Counted(const Counted &) { alive++; }
    virtual ~Counted() { alive--; }
};

struct Code { int code = 5; };
struct Mixed : Counted, Code, std::runtime_error { Mixed() : std::runtime_error("mixed") {} };
struct Watcher { ~Watcher() { EQ(std::uncaught_exceptions(), 1); } };

[[gnu::noinline]] static void descend(int depth) {
    Counted counted;
    Watcher watcher;
    try {
        if (depth == 0) throw Mixed();
        descend(depth - 1);
    } catch (int) {
        failures++;
    } catch (const std::logic_error &) {
        failures++;
    }
}

template <class Error, class Action> static bool throws(Action action) {
    try {
        action();
    } catch (const Error &) {
        return true;
    } catch (...) {}
    return false;
}

static void own_throws() {
    FOR(round, 5000) try { descend(3); } catch (const Code &code) { EQ(code.code + alive, 6); }
    try { descend(1); } catch (const std::exception &error) { TEXT(error.what(), "mixed"); }
    try { descend(1); } catch (Counted copy) { EQ(alive, 2); }
    try { throw "text"; } catch (double) { failures++; } catch (const char *text) { TEXT(text, "text"); }
    try { throw new Mixed; } catch (Counted *pointer) { delete pointer; }
    EQ(throws<Mixed>([] { try { descend(0); } catch (...) { EQ(throws<int>([] { throw 1; }), 1); throw; } }), 1);
    EQ(throws<int>([] { try { descend(0); } catch (const Mixed &) { throw 2; } }), 1);

    std::exception_ptr kept;
    try { descend(0); } catch (...) { kept = std::current_exception(); }
    FOR(again, 2) EQ(throws<Mixed>([&] { std::rethrow_exception(kept); }) + alive, 2);
    kept = std::make_exception_ptr(3.5);
    EQ(throws<double>([&] { std::rethrow_exception(kept); }), 1);
    EQ(alive + std::uncaught_exceptions(), 0);
}

static void library_throws() {
    EQ(throws<std::invalid_argument>([] { (void)std::stoi("many"); }), 1);
    EQ(throws<std::out_of_range>([] { (void)std::stoi("99999999999"); }), 1);
    EQ(throws<std::out_of_range>([] { (void)std::string("ab").substr(me + 3); }), 1);
    EQ(throws<std::out_of_range>([] { (void)std::vector<int>(2).at(me + 2); }), 1);
    EQ(throws<std::out_of_range>([] { (void)std::map<int, int>().at(me); }), 1);
    EQ(throws<std::bad_alloc>([] { void *volatile block = operator new(SIZE_MAX / 2); (void)block; }), 1);
    void *volatile refused = operator new(SIZE_MAX / 2, std::nothrow);
    EQ(refused == nullptr, 1);
    EQ(throws<std::bad_cast>([] { auto plain = std::make_unique<Counted>(); (void)dynamic_cast<Mixed &>(*plain); }), 1);
    EQ(throws<std::ios::failure>([] { std::ifstream file; file.exceptions(std::ios::failbit), file.get(); }), 1);
    try {
        std::unique_lock<std::mutex>().lock();
        failures++;
    } catch (const std::system_error &error) {
        TRUE(error.code() == std::errc::operation_not_permitted && strstr(error.what(), "unique_lock"));
    }
}

int main(void) {
    begin();
    // The other rank runs meanwhile, with an exception of its own.
    try {
        throw me;
    } catch (int thrown) {
        MPI_Barrier(WORLD);
        EQ(thrown, me);
    }
    own_throws();
    library_throws();
    return end();
}
