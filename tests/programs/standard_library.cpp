// C++ with containers, streams, lambdas and a `try` that never has to catch.
#include <algorithm>
#include <complex.h>
#include <map>
#include <numeric>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "check.h"

static std::vector<std::string> gather_words(const std::string &word) {
    std::vector<int> lengths(ranks), starts(ranks);
    int length = word.size();
    MPI_Allgather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, WORLD);
    std::partial_sum(lengths.begin(), lengths.end() - 1, starts.begin() + 1);
    std::string all(starts.back() + lengths.back(), ' ');
    MPI_Allgatherv(word.data(), length, MPI_CHAR, &all[0], lengths.data(), starts.data(), MPI_CHAR, WORLD);
    std::vector<std::string> words;
    FOR(rank, ranks) words.push_back(all.substr(starts.at(rank), lengths.at(rank)));
    return words;
}

int main() {
    begin();
    try {
        std::ostringstream word;
        word << me * 37;
        std::map<int, int> rank_of;
        for (const auto &each : gather_words(word.str())) rank_of.emplace(std::stoi(each), rank_of.size());
        if (rank_of.empty()) throw std::runtime_error("no words");
        EQ(rank_of.at(previous * 37), previous);
    } catch (const std::exception &error) {
        TEXT(error.what(), "no exception");
    }

    std::complex<double> mine(1, me), sum;
    MPI_Allreduce(&mine, &sum, 1, MPI_CXX_DOUBLE_COMPLEX, MPI_SUM, WORLD);
    TRUE(sum == std::complex<double>(ranks, ranks * (ranks - 1) / 2));
    // As with gcc, that header has C's complex numbers too.
    TRUE(creal(conj(3 + 4 * I)) == 3 && cimagf(conjf(3 + 4 * I)) == -4 && cabsl(3 + 4 * I) == 5);

    MPI_Op larger;
    MPI_Op_create([](void *in, void *inout, int *count, MPI_Datatype *) {
        auto a = static_cast<int *>(in), b = static_cast<int *>(inout);
        std::transform(a, a + *count, b, b, [](int x, int y) { return std::max(x, y); });
    }, 1, &larger);
    int highest = me;
    MPI_Allreduce(MPI_IN_PLACE, &highest, 1, MPI_INT, larger, WORLD);
    EQ(highest, ranks - 1);
    MPI_Op_free(&larger);
    return end();
}
