// One allocation can take nearly 4 GiB, and messages and files work anywhere in it.
#include <fcntl.h>
#include <stdint.h>
#include <unistd.h>

#include "check.h"

int main(void) {
    begin();
    // Only the pages that the buffers lie in are ever touched.
    size_t size = (4096UL - 32) << 20;
    char *all = malloc(size), name[32];
    TRUE(all);
    int count = LARGEST, bytes = count * sizeof(int);
    int *middle = (int *)(((uintptr_t)1 << 31) - 4096), *last = (int *)(all + size) - count;
    FOR(i, count) middle[i] = me + i;

    MPI_Sendrecv(middle, count, MPI_INT, next, 0, last, count, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    FOR(i, count) EQ(last[i], previous + i);
    MPI_Allreduce(last, middle, count, MPI_INT, MPI_MAX, WORLD);
    FOR(i, count) EQ(middle[i], ranks - 1 + i);

    MPI_Win window;
    MPI_Win_create(all, size, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(middle, count, MPI_INT, next, size - bytes, count, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    FOR(i, count) EQ(last[i], ranks - 1 + i);

    sprintf(name, "/tmp/%d", me);
    int fd = open(strcpy((char *)last - sizeof name, name), O_CREAT | O_RDWR, 0666);
    EQ(write(fd, last, bytes), bytes);
    EQ(pread(fd, memset(middle, 0, bytes), bytes, 0), bytes);
    EQ(memcmp(middle, last, bytes), 0);
    return end();
}
