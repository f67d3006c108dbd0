// RANDOM_NUMBER and its seeds, in place of flang's. Flang's generator gives every rank the same numbers unless it is
// seeded, and related ones if it is seeded with the rank. This one is gfortran's: Blackman and Vigna's xoshiro256**.
#include "flang/Runtime/random.h"

#include <sys/random.h>

#include <cstdint>
#include <cstring>

#include "flang-rt/runtime/descriptor.h"
#include "flang-rt/runtime/lock.h"
#include "flang-rt/runtime/terminator.h"

using namespace Fortran::runtime;

namespace {

// A seed is the state mixed with these, so that a small one gives good numbers at once.
constexpr uint64_t KEYS[4] = {0xbd0c5b6e50c2df49, 0xd46061cd46e1df38, 0xbb4f4d4ed6103544, 0x114a583d0756ad39};

Lock lock;
uint64_t state[4];
bool is_seeded;

void seed_by_chance() { is_seeded = getrandom(state, sizeof state, 0) == sizeof state; }

void seed_with(const uint64_t (&seed)[4]) {
    for (int at = 0; at < 4; at++) state[at] = seed[at] ^ KEYS[at];
    is_seeded = true;
}

uint64_t next() {
    if (!is_seeded) seed_by_chance();
    uint64_t result = __builtin_rotateleft64(state[1] * 5, 7) * 9, shifted = state[1] << 17;
    state[2] ^= state[0], state[3] ^= state[1], state[1] ^= state[2], state[0] ^= state[3];
    state[2] ^= shifted, state[3] = __builtin_rotateleft64(state[3], 45);
    return result;
}

bool is_present(const Descriptor *argument) { return argument && argument->raw().base_addr; }

// Calls `copy` with each integer of a PUT or GET argument and its part of the seed, which is in the opposite order.
template <class Copy> void for_each_part(const Descriptor &integers, uint64_t (&seed)[4], Terminator terminator, Copy copy) {
    size_t bytes = integers.ElementBytes(), count = sizeof seed / bytes;
    if (integers.Elements() < count)
        terminator.Crash("RANDOM_SEED needs an array of %zu integers, and this one has %zu", count, integers.Elements());
    for (size_t at = 0; at < count; at++)
        copy(integers.ZeroBasedIndexedElement<char>(count - 1 - at), reinterpret_cast<char *>(seed) + at * bytes, bytes);
}

} // namespace

extern "C" {

void RTNAME(RandomNumber)(const Descriptor &harvest, const char *source, int line) {
    size_t bytes = harvest.ElementBytes();
    if (!harvest.type().IsReal() || (bytes != 4 && bytes != 8)) Terminator{source, line}.Crash("RANDOM_NUMBER takes REAL(4) or REAL(8)");
    SubscriptValue at[maxRank];
    harvest.GetLowerBounds(at);
    CriticalSection critical{lock};
    for (size_t left = harvest.Elements(); left > 0; left--, harvest.IncrementSubscripts(at)) {
        if (bytes == 4)
            *harvest.Element<float>(at) = static_cast<int32_t>(next() >> 40) * 0x1p-24f;
        else
            *harvest.Element<double>(at) = static_cast<int64_t>(next() >> 11) * 0x1p-53;
    }
}

void RTNAME(RandomInit)(bool is_repeatable, bool) {
    CriticalSection critical{lock};
    is_repeatable ? seed_with({}) : seed_by_chance();
}

void RTNAME(RandomSeedDefaultPut)() { RTNAME(RandomInit)(false, false); }

void RTNAME(RandomSeed)(const Descriptor *size, const Descriptor *put, const Descriptor *get, const char *source, int line) {
    CriticalSection critical{lock};
    uint64_t seed[4];
    if (is_present(size)) {
        uint64_t count = sizeof seed / size->ElementBytes();
        std::memcpy(size->OffsetElement(), &count, size->ElementBytes());
    } else if (is_present(put)) {
        for_each_part(*put, seed, Terminator{source, line}, [](char *integer, char *part, size_t bytes) { std::memcpy(part, integer, bytes); });
        seed_with(seed);
    } else if (is_present(get)) {
        if (!is_seeded) seed_by_chance();
        for (int at = 0; at < 4; at++) seed[at] = state[at] ^ KEYS[at];
        for_each_part(*get, seed, Terminator{source, line}, [](char *integer, char *part, size_t bytes) { std::memcpy(integer, part, bytes); });
    } else {
        seed_by_chance();
    }
}

void RTNAME(RandomSeedSize)(const Descriptor *size, const char *source, int line) { RTNAME(RandomSeed)(size, nullptr, nullptr, source, line); }
void RTNAME(RandomSeedPut)(const Descriptor *put, const char *source, int line) { RTNAME(RandomSeed)(nullptr, put, nullptr, source, line); }
void RTNAME(RandomSeedGet)(const Descriptor *get, const char *source, int line) { RTNAME(RandomSeed)(nullptr, nullptr, get, source, line); }
}
