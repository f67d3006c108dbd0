#include <vector>

#include "cases.h"

template <typename T> struct Inbox {
    std::vector<T> items = std::vector<T>(4);
    void fill(int from);
};

int main(int argc, char **argv) {
    begin();

    // run: 1 3
    // says: rank 0 exited with status 3
    // never: destroyed
    CASE(exit_beside_an_object) {
        struct Loud {
            ~Loud() { fputs("destroyed\n", stderr); }
        } loud;
        void (*volatile leave)(int) = exit;
        leave(3); // FAULT
    }

    // run: 2 1
    // says: ranks 0, 1 wait in MPI_Recv
    // says: in main at
    CASE(through_a_method) {
        Inbox<int>().fill(next);
    }

    MPI_Finalize();
}

template <typename T> void Inbox<T>::fill(int from) {
    MPI_Recv(items.data(), items.size(), MPI_INT, from, 0, WORLD, IGNORE); // FAULT
}
