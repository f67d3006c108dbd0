// flags: -fsanitize=address,undefined
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "cases.h"

static volatile int ten = 10, sink;
static int *volatile kept;

int main(int argc, char **argv) {
    begin();

    // run: 1 1
    // says: past the end of a block of 40 bytes
    CASE(past_a_vector) {
        std::vector<int> values(ten); // FAULT
        sink = values[ten]; // FAULT
    }

    // run: 2 1
    // says: past the last element of a std::vector; resize it first
    CASE(receive_into_reserved_room) {
        std::vector<int> values;
        values.reserve(ten);
        MPI_Recv(values.data(), 10, MPI_INT, next, 0, WORLD, IGNORE); // FAULT
    }

    // run: 2 1
    // says: bytes are freed while MPI may still be sending them
    CASE(vector_that_ends_before_its_send) {
        std::vector<int> values(ten);
        MPI_Isend(values.data(), 10, MPI_INT, next, 0, WORLD, &request); // FAULT
    }

    // run: 1 1
    // says: that has been freed
    CASE(after_delete) {
        kept = new int[ten]; // FAULT
        delete[] kept; // FAULT
        sink = kept[0]; // FAULT
    }

    // run: 1 1
    // says: past the end of a block of 40 bytes
    CASE(in_a_thread) {
        kept = new int[ten]; // FAULT
        std::thread([] {
            kept[ten] = 1; // FAULT
        }).join();
    }

    // run: 2 0 --check
    // never: rmpi-wasm
    CASE(exceptions_and_growth) {
        std::vector<std::string> words;
        MPI_Irecv(&x, 1, MPI_INT, next, 0, WORLD, &request);
        for (int round = 0; round < 100; round++) {
            try {
                words.push_back(std::string(round, 'a'));
                sink = std::stoi(words.back());
            } catch (const std::invalid_argument &) {
                words.insert(words.begin(), std::to_string(round));
            }
        }
        MPI_Send(&y, 1, MPI_INT, next, 0, WORLD), MPI_Wait(&request, IGNORE);
    }

    MPI_Finalize();
}
